"""Moving arrays between contexts and drivers."""

import contextlib
import dataclasses

import numpy as np
import pyopencl as cl
import pytest
import targets
from rank_launchers import own_context

import pyfuse_cl as pf
from pyfuse_cl.runtime import queue_of, with_target

HOST = np.arange(21, dtype=np.float32).reshape(7, 3)


@contextlib.contextmanager
def held_up(device):
    """The device runs nothing more until the block ends."""
    commands = queue_of(device).commands
    release = cl.UserEvent(commands.context)
    commands.enqueue(cl.enqueue_barrier, wait_for=[release])
    try:
        yield
    finally:
        release.set_status(cl.command_execution_status.COMPLETE)


def test_every_kind_of_array_reaches_every_device_and_comes_back():
    x = pf.asarray(HOST)
    cases = [
        (x + 1, HOST + 1),
        (x.T, HOST.T),
        (x[::-2, 1:], HOST[::-2, 1:]),
        (x[2:], HOST[2:]),
        (x[:0], HOST[:0]),
        (x[3, 1], HOST[3, 1]),
        (pf.broadcast_to(x[0], (2, 3)), np.broadcast_to(HOST[0], (2, 3))),
        (pf.asarray(HOST * 1j + 2)[1:].T, (HOST * 1j + 2)[1:].T),
    ]
    for device in [own_context(1), *pf.devices()[1:]]:
        for array, wanted in cases:
            moved = array.to_device(device)
            assert moved.device is device
            np.testing.assert_array_equal(np.asarray(moved), wanted, strict=True)
            np.testing.assert_array_equal(np.asarray(moved.to_device(x.device)), wanted)
    moved = x.T.to_device(own_context(1))
    assert moved.strides == HOST.T.strides
    np.testing.assert_array_equal(np.asarray(moved), HOST.T)  # No move outlasts the test.
    assert x.to_device(x.device) is x


def test_a_large_move_through_pinned_memory_is_a_snapshot():
    native = own_context(0)
    as_gpu = dataclasses.replace(queue_of(native).target, kind="gpu")
    pinning = with_target(native, as_gpu, own_context=True)
    host = np.arange(2_300_001, dtype=np.float32)
    x = pf.asarray(host)
    with pf.profile() as profile:
        moved = x.to_device(pinning)
        x += 1
        pf.flush(x)
        back = moved.to_device(native)
        pf.synchronize()
    assert profile.bytes_to_host == profile.bytes_to_device == 2 * host.nbytes
    np.testing.assert_array_equal(np.asarray(back), host)


@pytest.mark.timeout(60, method="thread")  # A failure is a wait inside the driver.
@pytest.mark.parametrize("busy", [0, 1])
def test_a_move_waits_for_neither_device(busy):
    targets.skip_on_llvmpipe("is waited for at each launch, to learn whether it cut a loop short")
    x = pf.asarray(HOST)
    np.asarray((x + 1).to_device(own_context(1)) + 1)
    with held_up(own_context(busy)):
        result = (x + 1).to_device(own_context(1)) + 1
        if busy == 1:
            pf.flush(result)
    np.testing.assert_array_equal(np.asarray(result), HOST + 2)


def test_a_bad_index_fails_the_moved_array_only():
    x = pf.asarray(HOST[0])
    moved = x[pf.asarray(np.int32([0, 3]))].to_device(own_context(1)) + 1
    with pytest.raises(IndexError):
        np.asarray(moved)
    pf.synchronize()
    np.testing.assert_array_equal(np.asarray(x.to_device(own_context(1)) + 1), HOST[0] + 1)


def test_mixing_devices_in_one_op_is_refused():
    x = pf.asarray(HOST)
    with pytest.raises(ValueError, match=r"different devices.*to_device"):
        x + x.to_device(own_context(1))
