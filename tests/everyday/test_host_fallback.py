"""`numpy.f(x)` gives NumPy's answer, with a warning, for an option or a dtype that we lack."""

import collections
import dataclasses

import numpy as np
import pytest

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of, with_target

Pair = collections.namedtuple("Pair", "first second")


def scope(xp):
    x = xp.asarray([3, 1, 2, 2], "float32")
    z = xp.asarray([1j, 2, 1 - 1j, 0], "complex64")
    return {"np": np, "x": x, "z": z, "Pair": Pair, "deque": collections.deque}


@pytest.mark.parametrize(
    "text",
    [
        "np.pad(z, 1, 'maximum')",
        "np.multiply.reduceat(z, [0, 2])",
        "np.where(x > 1, 'high', 'low')",
        "np.where(x > 1, None, x)",
        "np.select([x > 2], ['big'], 'small')",
        "np.full_like(x, 'a', dtype='U1')",
        "np.sum(x, dtype=object)",
        "np.add(x, 1, dtype=np.longdouble)",
        "np.multiply(x, np.timedelta64(2, 's'))",
        "np.concatenate([x, np.array(['a'])])",
        "np.concatenate(Pair(x, x), dtype='U3')",
        "np.concatenate(deque([x, x]), dtype='U3')",
        "np.concatenate([x, [x[0], 1]], dtype=object)",
        "np.isin(x, [None, 2])",
        "np.max(z)",
        "np.less(z, 1)",
        "np.maximum.accumulate(z)",
        "np.polyadd(np.poly1d([2, 1]), x).coeffs",
    ],
)
def test_what_only_numpy_has_runs_there_once(text):
    given = scope(pf)
    with pf.profile() as p, pytest.warns(RuntimeWarning, match="runs on the host") as caught:
        result = eval(text, given)
    assert (p.host_calls, len(caught)) == (1, 1)
    expected = eval(text, scope(np))
    assert type(result) is type(expected)
    np.testing.assert_equal(result, expected)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(
    "text",
    [
        "np.maximum(z, 1, out=z)",
        "np.max(z.reshape(2, 2), 0, z[:2])",
        "np.maximum.at(z, [0, 0], 1)",
        "np.spacing.at(x, [1])",
        "np.copyto(x, z, 'unsafe')",
        "np.copyto(dst=x, src=z, casting='unsafe')",
    ],
)
def test_a_write_on_the_host_reaches_the_array(text):
    ours, theirs = scope(pf), scope(np)
    with pytest.warns(RuntimeWarning, match="runs on the host"):
        eval(text, ours)
    eval(text, theirs)
    for name in "xz":
        np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_an_array_that_cannot_be_copied_out_of_its_container_does_not_recurse():
    class Rows:
        def __len__(self):
            return 2

        def __getitem__(self, place):
            return [pf.arange(2), pf.arange(1)][place]

    with pytest.warns(RuntimeWarning, match="runs on the host"):
        assert np.concatenate(Rows(), dtype="U1", casting="unsafe").tolist() == ["0", "1", "0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("np.add(x, x[:3])", ValueError),
        ("np.sum(x, axis=1)", np.exceptions.AxisError),
        ("np.pad(x, 1, 'no such mode')", ValueError),
        ("np.sum(x, no_such_keyword=1)", TypeError),
        ("np.isnat(x)", TypeError),
    ],
)
def test_what_numpy_refuses_too_is_only_an_error(text, kind):
    with pf.profile() as p, pytest.raises(kind):
        eval(text, scope(pf))
    assert p.host_calls == 0


def test_a_callback_that_raises_is_not_called_again():
    calls = []

    def refuse(row):
        calls.append(row)
        raise ValueError("mine")

    with pytest.raises(ValueError, match="mine"):
        np.apply_along_axis(refuse, 0, pf.ones((2, 2)))
    assert len(calls) == 1


def test_float64_is_a_dtype_that_a_device_may_lack_but_two_devices_are_a_mistake():
    native = find_device(None)
    other = with_target(native, dataclasses.replace(queue_of(native).target, float64=False))
    x = pf.ones(2, "float32", device=other)
    with pytest.warns(RuntimeWarning, match="no float64"):
        assert np.sum(x, dtype="float64") == 2
    with pytest.raises(ValueError, match="different devices"):
        np.add(x, pf.ones(2, "float32"))
