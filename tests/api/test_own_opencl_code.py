"""Memory shared with PyOpenCL, and ops written in OpenCL C."""

import gc

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from numpy_checks import assert_matches, numbers

import pyfuse_cl as pf
from pyfuse_cl.errors import BuildError
from pyfuse_cl.runtime import driver_of, find_device, with_target

HOST = numbers((300, 400), low=-99, high=99)


@pytest.fixture(scope="module")
def queue():
    context = _context()  # Intel's CPU driver frees a context that only a queue holds
    yield cl.CommandQueue(context)


def test_every_kind_of_write_lands_in_the_shared_buffer(queue):
    def writes(x):
        x += 1
        yield
        x[:] = x[::-1]
        yield
        x[1:-1, 1:-1] = x[2:, 1:-1] + x[:-2, 1:-1]
        yield
        x[[3, 3, 7], 5] = [1, 2, 3]
        yield
        x[...] = 4
        yield

    theirs, expected = cla.to_device(queue, HOST), HOST.copy()
    x = pf.from_pyopencl(theirs)
    for _ in zip(writes(x), writes(expected), strict=True):
        np.testing.assert_array_equal(theirs.get(), expected)
        assert_matches((x, expected))


def test_sharing_and_working_in_place_copy_nothing(queue):
    theirs = cla.to_device(queue, HOST)
    with pf.profile() as profile:
        x = pf.from_pyopencl(theirs)
        x += 1
        back = pf.to_pyopencl(x)
    assert (profile.launches, profile.peak_bytes, profile.bytes_to_device) == (1, 0, 0)
    assert (back.base_data, back.queue) == (theirs.base_data, queue)


def test_no_result_takes_the_buffer_and_earlier_reads_see_earlier_values(queue):
    theirs = cla.to_device(queue, HOST)
    assert_matches((pf.from_pyopencl(theirs) * 2, HOST * 2))
    np.testing.assert_array_equal(theirs.get(), HOST)
    dropped = pf.from_pyopencl(theirs) - 3
    x = pf.from_pyopencl(theirs)
    doubled, stretched = x * 2, x + pf.zeros((9, 1, 1), dtype="f4", device=x.device)
    x[...] = 4
    x += 1
    assert_matches((dropped, HOST - 3), (doubled, HOST * 2), (stretched[8], HOST))
    np.testing.assert_array_equal(theirs.get(), np.full_like(HOST, 5))


def test_views_of_one_buffer_agree(queue):
    theirs, expected = cla.to_device(queue, HOST), HOST.copy()
    whole, part = pf.from_pyopencl(theirs), pf.from_pyopencl(theirs[5:, ::-2].T)
    before = whole + 0
    part[...] = expected[5:, ::-2].T[...] = 7
    assert_matches((before, HOST), (whole, expected))
    pairs = cla.to_device(queue, HOST[0] + 1j)
    pf.from_pyopencl(pairs)[::2] = 0
    np.testing.assert_array_equal(pairs.get(), np.where(np.arange(400) % 2, HOST[0] + 1j, 0))


def test_an_exported_array_is_shared_both_ways_and_outlives_ours():
    device = with_target(native := find_device(None), driver_of(native)[1])
    x = pf.asarray(HOST, device=device) * 2
    before = x + 1
    theirs = pf.to_pyopencl(x[1:])
    theirs.set(HOST[1:])
    x += 1
    assert_matches((before, HOST * 2 + 1), (x[1:], HOST[1:] + 1))
    del x
    gc.collect()
    others = [pf.asarray(HOST * 0, device=device) for _ in range(4)]
    np.testing.assert_array_equal(theirs.get(), HOST[1:] + 1)
    assert pf.from_pyopencl(theirs).device is others[0].device


def _context():
    return cl.Context([find_device(None)._hardware])


def test_a_jitted_function_writes_to_the_shared_buffer(queue):
    @pf.jit
    def step(x):
        before = x * 2
        x[:] = x[::-1] + 1
        return before

    theirs, expected = cla.to_device(queue, HOST), HOST
    x = pf.from_pyopencl(theirs)
    step(x.copy())
    for _ in range(3):
        assert_matches((step(x), expected * 2))
        expected = expected[::-1] + 1
        np.testing.assert_array_equal(theirs.get(), expected)


def test_what_cannot_be_shared_is_refused(queue):
    theirs = cla.to_device(queue, HOST)
    x, other = pf.from_pyopencl(theirs), _context()
    with pytest.raises(TypeError, match="already shared as float32"):
        pf.from_pyopencl(theirs.view("i4"))
    with pytest.raises(TypeError, match="not ndarray"):
        pf.from_pyopencl(HOST)
    with pytest.raises(ValueError, match="own context"):
        pf.from_pyopencl(theirs, queue=cl.CommandQueue(other))
    with pytest.raises(ValueError, match="inside its buffer"):
        pf.from_pyopencl(cla.Array(queue, HOST.size + 1, "f4", data=theirs.data))
    with pytest.raises(ValueError, match="read-only"):
        pf.from_pyopencl(cla.Array(queue, 9, "f4", data=theirs.data, strides=(0,)))[0] = 1
    with pytest.raises(IndexError):
        pf.to_pyopencl(x[pf.asarray([300], device=x.device)])


def test_a_defined_op_broadcasts_promotes_and_fuses(device):
    blend = pf.define_op("blend", "a, b, low, weight", "a < low ? low : a + (b - a) * weight")
    x = pf.asarray(HOST)
    with pf.profile() as profile:
        result = blend(x * 2, x[0], -5, 0.25) + 1
        pf.flush(result)
    assert profile.launches == 1
    assert_matches((result, np.where(HOST * 2 < -5, -5, HOST * 1.5 + HOST[0] / 4) + 1))


def test_ops_of_one_name_stay_apart_and_take_their_dtypes():
    x, host = pf.asarray(HOST[0]), HOST[0]
    ones = pf.define_op("bits", "n", "popcount(n)", dtype="u1", returns="i4")
    large = pf.define_op("bits", "n", "n / (T)256 // not 0 or 1", returns=bool)
    assert_matches(
        (
            ones(abs(x)) + large(x),
            np.bitwise_count(abs(host).astype("u1")).astype("i4") + (host != 0),
        )
    )


def test_a_mistake_in_an_op_shows_at_its_call():
    x = pf.asarray(HOST[0]) + 1
    with pytest.raises(BuildError, match="broken does not compile for float32"):
        pf.define_op("broken", "a", "a + missing")(x)
    for parameters, expression in [("a, a", "a"), ("T", "T"), ("a b", "a"), ("a", "a; a")]:
        with pytest.raises(ValueError, match="define_op"):
            pf.define_op("wrong", parameters, expression)
    with pytest.raises(TypeError, match="takes 1 arguments"):
        pf.define_op("same", "a", "a")(x, x)
    assert_matches((x, HOST[0] + 1))
