"""NumPy's own functions stay on the device where they can, and say so where they cannot."""

import inspect

import numpy as np
import pytest
import scipy.special
from expressions import check_values
from precision import fitted, held

import pyfuse_cl as pf


def test_numpys_functions_give_arrays_on_the_device():
    check_values("""
        numpy.sum(m, axis=1), numpy.concatenate([v, w]), numpy.where(v > 0, v, 0), numpy.ndim(v)
        numpy.add.reduce(m), numpy.add(v, 1, out=w), numpy.linalg.norm(m, 1), numpy.zeros_like(m)
        numpy.dot(numpy.ones(37, widest), m), numpy.clip(v, a_min=0, a_max=1), numpy.allclose(v, v)
        numpy.lib.stride_tricks.sliding_window_view(v, 2), numpy.reshape(m, -1), numpy.divmod(i, 3)
    """)


def test_numpys_and_scipys_ufuncs_run_nothing_until_read():
    x = pf.asarray(fitted(np.ones(5000)))
    with pf.profile() as p:
        total = np.sum(scipy.special.erf(np.sin(x)))
    assert (p.launches, p.host_calls, p.bytes_to_host) == (0, 0, 0)
    expected = 5000 * scipy.special.erf(np.sin(1))
    assert float(total) == pytest.approx(expected, rel=450 * float(np.finfo(x.dtype).eps))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("trim_zeros", np.trim_zeros),
        ("spacing", np.spacing),
        ("float_power.reduceat", lambda x: np.float_power.reduceat(x, [0, 2])),
        ("logspace", lambda x: np.logspace(x[0], 1, 3, base=[2, 3])),
    ],
)
def test_a_call_with_no_counterpart_warns_by_name_and_is_counted(name, call):
    host = fitted(np.array([0.0, 1, 2, 0]))
    with pf.profile() as p, pytest.warns(RuntimeWarning, match=f"numpy's {name} is not") as caught:
        result = call(pf.asarray(host))
    assert (p.host_calls, caught[0].filename) == (1, __file__)
    np.testing.assert_array_equal(result, call(host))


def test_a_fallback_loses_no_write():
    x, out = pf.asarray([1.0, 2.0]), pf.zeros(2)
    with pytest.warns(RuntimeWarning):
        assert np.spacing(x, out=out) is out
    assert out.tolist() == np.spacing(np.array([1, 2], held(float))).tolist()
    with pytest.warns(RuntimeWarning), pytest.raises(ValueError, match="read-only"):
        np.trim_zeros(x)[0] = 5


def test_a_mistake_is_an_error_and_not_a_fallback():
    with pf.profile() as p, pytest.raises(TypeError):
        np.sum(pf.ones(2), dtype="U3")
    assert p.host_calls == 0


def test_a_masked_array_is_not_stripped_of_its_mask():
    with pytest.raises(TypeError, match="no implementation"):
        np.concatenate([pf.ones(2), np.ma.masked_all(2)])


def test_a_missing_name_is_told_from_a_misspelt_one():
    with pytest.raises(AttributeError, match="NumPy's busday_count is not implemented"):
        _ = pf.busday_count
    with pytest.raises(AttributeError, match=r"no attribute 'summ'$"):
        _ = pf.summ


def _positional_names(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def test_no_parameter_stands_where_numpy_has_another():
    """Calls are passed on as they are, so a parameter out of place would take a wrong value."""
    misplaced = []
    for ours, theirs in ((pf, np), (pf.linalg, np.linalg), (pf.fft, np.fft)):
        for name in set(ours.__all__) & set(theirs.__all__):
            expected = _positional_names(getattr(theirs, name))
            for place, parameter in enumerate(_positional_names(getattr(ours, name))):
                if place and parameter in expected and expected.index(parameter) != place:
                    misplaced.append((name, parameter))
    assert not misplaced
