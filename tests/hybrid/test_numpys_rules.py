"""Where `pyfuse_cl` has rules of its own, the drop-in has NumPy's. These need only NumPy."""

import dataclasses
import inspect
import sys
import warnings

import numpy
import pytest
import targets

import pyfuse_cl as pf
import pyfuse_cl.numpy as np
from pyfuse_cl.handle.fallback import outputs_of
from pyfuse_cl.hybrid import policy, storage
from pyfuse_cl.runtime import find_device

SIZE = 2**15


@pytest.fixture(autouse=True)
def break_even():
    policy.reset(2**14)
    yield
    policy.reset()


def on_device(x):
    return isinstance(x, storage.Proxy) and x._storage.on_device and not x._storage.on_host


def both(make):
    """An array that only the device has, and NumPy's equal."""
    x = np.array(make) * 1
    assert on_device(x)
    return x, make.copy()


@pytest.mark.parametrize(
    "line",
    ["x[i] = 1", "x[i] += 1", "x[i]", "xp.add.at(x, i, 1)", "x.take(i)", "x[-i - 2]", "i **= -i"],
)
def test_an_error_that_depends_on_values_comes_at_its_line_and_leaves_the_arrays_whole(line):
    arrays = both(numpy.ones(SIZE, "f4")), both(numpy.arange(SIZE) + 1)
    messages = []
    for xp, (x, i) in zip((np, numpy), zip(*arrays, strict=True), strict=True):
        with pytest.raises((IndexError, ValueError)) as caught:
            exec(line, {"xp": xp, "x": x, "i": i})
        messages.append(repr(caught.value))
    assert messages[0] == messages[1]
    for ours, theirs in arrays:
        numpy.testing.assert_array_equal(ours + 1, theirs + 1)


def test_indices_that_have_passed_are_not_waited_for_again():
    (x, host), (i, places) = both(numpy.arange(SIZE, dtype="f4")), both(numpy.arange(SIZE)[::-1])
    x = x[i]
    with pf.profile() as profile:
        x = x[i][i]
    assert on_device(x) and profile.launches == 0
    numpy.testing.assert_array_equal(x, host[places])


@pytest.mark.parametrize(
    "named",
    [
        {},
        {"category": RuntimeWarning},
        {"message": "divide by zero encountered in log"},
        {"message": ".*by zero"},
    ],
)
def test_a_warning_that_is_turned_into_an_error_raises(named):
    x, _ = both(numpy.zeros(SIZE, "f4"))
    with warnings.catch_warnings(), pytest.raises(RuntimeWarning, match="divide by zero"):
        warnings.filterwarnings("error", **named)
        np.log(x)
    assert on_device(np.log(x))


def test_a_program_that_asks_for_every_warning_gets_them():
    x, _ = both(numpy.full((2, SIZE), numpy.nan, "f4"))
    with pytest.warns(RuntimeWarning, match="All-NaN slice"):
        np.nanmax(x, 0)


def test_filters_of_other_warnings_leave_work_on_the_device():
    x, _ = both(numpy.zeros(SIZE, "f4"))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=DeprecationWarning)
        warnings.filterwarnings("error", message="something else")
        assert on_device(np.log(x))
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", RuntimeWarning)
        assert on_device(np.log(x))


@pytest.mark.parametrize("is_resident", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        "xp.dot(a, a, out)",
        "a.dot(a, out)",
        "xp.concatenate([a[:9], a[9:]], 0, out)",
        "a.clip(1, 3, out)",
        "a.cumsum(0, None, out)",
        "a.round(0, out)",
        "a.take(range(200), 0, out)",
        "a.sum(0, None, out[1])",
        "a.max(0, out[1])",
        "a.any(0, *[None] * (xp.__version__ < '2.6'), out[1])",
        "xp.any(a, 0, out[1])",
        "xp.outer(a[0], a[1], out)",
        "xp.add(a, a, out)",
        "xp.add.accumulate(a, 0, None, out)",
    ],
)
def test_an_output_that_is_passed_by_position_is_written(line, is_resident):
    a, host = both(numpy.arange(40_000, dtype="f4").reshape(200, 200) % 7)
    out, expected = np.zeros((200, 200), "f4"), numpy.zeros((200, 200), "f4")
    with numpy.errstate(all="warn" if is_resident else "raise"):
        exec(line, {"xp": np, "a": a, "out": out})
    exec(line, {"xp": numpy, "a": host, "out": expected})
    assert out.tolist() == (out + 0).tolist() == expected.tolist()


def test_the_place_of_each_output_is_known():
    x = numpy.ones(1)
    for owner, ours in ((numpy, pf), (numpy.ndarray, pf.Array)):
        for name in set(dir(ours)) & set(vars(owner)):
            if not callable(function := getattr(owner, name)) or isinstance(
                function, numpy.ufunc | type
            ):
                continue
            try:
                parameters = inspect.signature(function).parameters
            except ValueError:
                continue
            out = parameters.get("out")
            if out and out.kind <= out.POSITIONAL_OR_KEYWORD:
                theirs = getattr(function, "_implementation", function)
                given = [x if own == "out" else None for own in parameters]
                assert outputs_of(theirs, given, {})[0] is x, name


@pytest.mark.parametrize(
    ("line", "stays"),
    [
        ("(t.astype(float) + 1) - t", False),
        ("t.astype(complex)", False),
        ("xp.asarray(t, dtype=float)", False),
        ("t.sum(dtype=float)", False),
        ("xp.zeros_like(t, dtype=float)", False),
        ("xp.append(t, 1 / 3)", False),
        ("t.reshape(-1, 2) * (0.1, 0.2)", False),
        ("xp.clip(t, a_min=[0.1], a_max=[1e9 + 1])", False),
        ("xp.float_power(t, 2)", False),
        ("t > xp.float64(1.7e9 + 1)", False),
        ("t.astype(int) / 3", False),
        ("t.astype(int) + 1 > 1.7e9 + 0.5", False),
        ("t[t > 0].astype(int).mean()", False),
        ("xp.linspace(0, 1, len(t), dtype='f4')", False),
        ("t * 0.5 + 1", True),
        ("xp.zeros(len(t), 'f4') + 1", True),
        ("t.astype(int) // 3", True),
        ("xp.fft.fft(t * 0)", True),
    ],
)
def test_with_no_float64_the_device_takes_only_what_needs_none(line, stays):
    narrow = dataclasses.replace(targets.target_of(find_device(None)), float64=False)
    with pf.Stream(targets.imposed(narrow)):
        t, host = both(numpy.full(SIZE, 1.7e9, "f4"))
        found = eval(line, {"xp": np, "t": t})
        assert on_device(found) == stays
        wanted = eval(line, {"xp": numpy, "t": host})
        numpy.testing.assert_array_equal(numpy.array(found), wanted, strict=True)
        assert (pf.ones(3, "i4") / 2).dtype == "f4"


def test_a_broadcast_that_numpy_cannot_hold_is_refused_at_once():
    """It is beyond any address space, since some systems promise whatever is within theirs."""
    (x, host), shape = both(numpy.ones(SIZE, "f4")), (2**20, 2**20, SIZE)
    with pytest.raises(MemoryError) as theirs:
        numpy.broadcast_to(host, shape) * 2
    with pytest.raises(MemoryError) as ours:
        np.broadcast_to(x, shape) * 2
    assert str(ours.value) == str(theirs.value)


def test_a_write_through_a_part_that_the_device_holds_read_only_is_kept():
    for x in both(numpy.ones(8 * SIZE, "f4")):
        part = x[:SIZE]
        part.flags.writeable = False
        other = part.view("i4")
        other.flags.writeable = True
        other[0] = 0
        del other
        assert (x + 1)[:2].tolist() == [1, 2]


def test_an_array_with_no_views_can_be_resized():
    x = np.ones(SIZE, "f4") * 2
    x.resize(SIZE + 1)
    assert x[-2:].tolist() == [2, 0]


def test_an_empty_array_reads_the_same_from_either_side():
    for x in (np.empty(SIZE, "f4"), np.empty_like(np.ones(SIZE, "f4"))):
        x[1:] = 1
        assert (x.sum(), x.tolist()[0]) == (SIZE - 1, 0)


def test_a_bytearray_has_the_arrays_bytes_or_is_refused():
    x, host = both(numpy.arange(SIZE, dtype="u2") % 200)
    assert bytes(x) == host.tobytes()
    if sys.version_info >= (3, 12):
        assert bytearray(x) == host.tobytes()
    else:
        with pytest.raises(TypeError):
            bytearray(x)
