"""How collectives sit in the stream: what is flushed, launched and transferred, and when."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from rank_launchers import ROOT, on_threads, own_context

import pyfuse_cl as pf
from pyfuse_cl.collective import CollectiveError
from pyfuse_cl.collective.transport import ThreadTransport
from pyfuse_cl.runtime import device as device_module

HOST = np.arange(21, dtype=np.float32)
PATIENCE = 20


def is_submitted(x):
    return x._cell.value.operation is None


def comes_true(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.002)
    return condition()


@pytest.mark.parametrize("blocking_call", ["set-up", "split", "set-up of a split"])
def test_unrelated_work_is_submitted_before_a_rank_blocks(blocking_call):
    """Rank 1 joins only after it has seen the work submitted, which only rank 0 can have done."""
    unrelated, ready = [], threading.Event()

    def record_elsewhere():
        unrelated.append(pf.asarray(HOST, device=own_context(2)) + 1)

    def program(comm):
        if blocking_call == "split":
            comm.barrier()
        elif blocking_call == "set-up of a split":
            comm = comm.split(0)
        seen = True
        if comm.rank == 0:
            assert ready.wait(PATIENCE)
            other_thread = threading.Thread(target=record_elsewhere)
            other_thread.start()
            other_thread.join()
            unrelated.append(pf.asarray(HOST) + 1)
        else:
            ready.set()
            seen = comes_true(lambda: len(unrelated) == 2 and all(map(is_submitted, unrelated)))
        comm.split(0) if blocking_call == "split" else comm.allreduce(HOST)
        return seen

    assert on_threads(program, 2) == [True, True]


def test_set_up_happens_once_for_each_group_and_only_when_needed(monkeypatch):
    connected = []
    monkeypatch.setattr(
        ThreadTransport, "connect", lambda own, members: connected.append((own.rank, *members))
    )

    def program(comm):
        assert not any(rank == comm.rank for rank, *_ in connected)
        reversed_group, _unused = comm.split(0, -comm.rank), comm.split(0)
        for group in (comm, reversed_group) * 3:
            group.allreduce(HOST)
        unrelated = pf.asarray(HOST) + 1
        comm.allreduce(HOST)
        return is_submitted(unrelated)

    assert on_threads(program, 2) == [False, False]
    assert sorted(connected) == [(0, 0, 1), (0, 1, 0), (1, 0, 1), (1, 1, 0)]


@pytest.mark.parametrize("transport", ["contexts", "one-device"])
def test_independent_work_is_submitted_before_a_read_waits(transport):
    arrays, ready = [], threading.Event()

    def program(comm):
        comm.barrier()
        if comm.rank == 1:
            ready.set()
            assert comes_true(lambda: arrays and is_submitted(arrays[0]))
            assert not is_submitted(arrays[1])
            return np.asarray(comm.allreduce(HOST) + 1)
        assert ready.wait(PATIENCE)
        dependent = comm.allreduce(HOST) + 1
        arrays.extend([pf.asarray(HOST) + 1, dependent])
        return np.asarray(dependent)

    np.testing.assert_array_equal(on_threads(program, 2, transport), [2 * HOST + 1] * 2)


def test_a_rank_does_not_wait_for_what_another_on_its_device_awaits():
    recorded = threading.Event()

    def program(comm):
        comm.barrier()
        if comm.rank == 1:
            assert recorded.wait(PATIENCE)
            pf.synchronize()
        result = comm.allreduce(HOST) + 1
        recorded.set()
        return np.asarray(result)

    np.testing.assert_array_equal(on_threads(program, 2, "one-device"), [2 * HOST + 1] * 2)


def profiled(step, size, transport):
    """What all the ranks together do for `step`, leaving out their set-up and inputs."""
    profile = pf.profile()
    records = []
    opening = threading.Barrier(size, lambda: records.append(profile.__enter__()), PATIENCE)
    closing = threading.Barrier(size, lambda: profile.__exit__(None, None, None), PATIENCE)

    def program(comm):
        comm.barrier()
        x = pf.asarray(HOST)
        pf.synchronize()
        opening.wait()
        result = step(comm, x)
        pf.flush(result)
        pf.synchronize()
        closing.wait()
        return np.asarray(result)

    return on_threads(program, size, transport), records[0]


def produce_reduce_consume(comm, x):
    return comm.allreduce((x * 2 + 1) * x, "mean") * 3 - 1


def test_the_producer_is_one_kernel_and_the_consumer_another():
    results, profile = profiled(produce_reduce_consume, 2, "contexts")
    np.testing.assert_array_equal(results, [(HOST * 2 + 1) * HOST * 3 - 1] * 2)
    assert profile.launches == 2 * 2
    assert profile.bytes_to_host == profile.bytes_to_device == 2 * HOST.nbytes
    assert profile.host_calls == 2


def test_ranks_on_one_device_need_no_host():
    results, profile = profiled(produce_reduce_consume, 2, "one-device")
    np.testing.assert_array_equal(results, [(HOST * 2 + 1) * HOST * 3 - 1] * 2)
    assert profile.launches == 2 * 3
    assert profile.bytes_to_host == profile.bytes_to_device == profile.host_calls == 0


def test_one_rank_costs_no_transfer_and_cuts_no_kernel():
    def step(comm, x):
        x = comm.gather(comm.reduce(comm.scatter(comm.bcast(x * 2))))
        x = comm.sendrecv(comm.alltoall(comm.reduce_scatter(comm.allgather(x))), 0, 0)
        return comm.allreduce(x) + 1

    results, profile = profiled(step, 1, "contexts")
    np.testing.assert_array_equal(results, [HOST * 2 + 1])
    assert profile.launches == 1
    assert profile.bytes_to_host == profile.bytes_to_device == profile.host_calls == 0


def test_small_arrays_in_a_list_travel_as_one():
    def step(comm, x):
        return comm.allreduce([x[number % 20 :] for number in range(200)])[-1]

    results, profile = profiled(step, 2, "contexts")
    np.testing.assert_array_equal(results, [2 * HOST[19:]] * 2)
    assert profile.host_calls == 2
    assert profile.launches == 0


@pytest.mark.parametrize("transport", ["contexts", "one-device"])
def test_a_rank_that_returns_straight_after_its_calls_stalls_nobody(transport):
    gone = threading.Event()

    def program(comm):
        comm.barrier()
        if comm.rank == 1:
            comm.allreduce(pf.asarray(HOST) + 1)
            comm.send(HOST, 0)
            return gone.set()
        assert gone.wait(PATIENCE)
        return np.asarray(comm.allreduce(HOST) + comm.recv(1))

    np.testing.assert_array_equal(on_threads(program, 2, transport)[0], 3 * HOST + 1)


def test_a_result_is_on_the_device_of_its_input():
    def program(comm):
        result = comm.allreduce(pf.asarray(HOST, device=own_context(2)))
        return result.device, result.tolist()

    for transport in ("contexts", "one-device"):
        assert on_threads(program, 2, transport) == [(own_context(2), (2 * HOST).tolist())] * 2


def test_a_rank_that_raises_ends_the_others_with_its_cause():
    seen = []

    def program(comm):
        if comm.rank == 1:
            raise KeyError("no such shard")
        try:
            comm.barrier() if comm.rank else comm.recv(2)
        except CollectiveError as error:
            seen.append(str(error))
            raise

    with pytest.raises(KeyError, match="rank 1 of 3"):
        on_threads(program, 3)
    assert len(seen) == 2
    assert all("rank 1 failed: KeyError: 'no such shard'" in text for text in seen)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda comm: comm.barrier(), "rank 1 ended without making the call"),
        (lambda comm: comm.recv(1), "rank 1 ended without sending"),
    ],
)
def test_a_rank_that_has_returned_is_not_waited_for(call, message):
    with pytest.raises(CollectiveError, match=message):
        on_threads(lambda comm: None if comm.rank else call(comm), 2)


def test_an_error_that_nobody_read_comes_out_of_run():
    def program(comm):
        comm.allreduce(HOST[comm.rank :])

    with pytest.raises(CollectiveError, match=r"rank 1: allreduce\(float32 \(20,\)"):
        on_threads(program, 2)


def test_set_up_has_a_time_limit_too(monkeypatch):
    monkeypatch.setenv("PYFUSE_COLLECTIVE_TIMEOUT", "0.1")
    gave_up = threading.Event()

    def program(comm):
        if comm.rank:
            return gave_up.wait(PATIENCE)
        with pytest.raises(CollectiveError, match=r"waited 0\.1 s for ranks 1, 2 in barrier"):
            comm.barrier()
        return gave_up.set()

    assert pf.collective.run(program, [own_context(0)] * 3) == [None, True, True]


def test_bad_arguments_are_refused_at_their_line(monkeypatch):
    comm, x = pf.collective.world(), pf.asarray(HOST)
    assert (comm.rank, comm.size) == (0, 1)
    for error, message, call in [
        (ValueError, "op must be", lambda: comm.allreduce(x, "xor")),
        (ValueError, "root=1", lambda: comm.bcast(x, root=1)),
        (ValueError, "needs an array at its root", lambda: comm.scatter(None)),
        (ValueError, "0-d", lambda: comm.alltoall(x[0])),
        (ValueError, "dest=-1", lambda: comm.send(x, -1)),
        (ValueError, "tag", lambda: comm.send(x, 0, tag=-1)),
        (ValueError, "width is 8", lambda: comm.exchange_halos(x, 8)),
        (TypeError, "ndarray", lambda: comm.exchange_halos(HOST)),
        (TypeError, "complex", lambda: comm.allreduce(np.complex64([1]), "max")),
        (CollectiveError, "sent itself nothing", lambda: comm.recv(0)),
        (ValueError, "timeout", lambda: setattr(comm, "timeout", 0)),
        (ValueError, "empty", lambda: pf.collective.run(print, [])),
        (TypeError, "a list", lambda: pf.collective.run(print, "cpu")),
    ]:
        with pytest.raises(error, match=message):
            call()
    monkeypatch.setenv("PYFUSE_COLLECTIVE_TIMEOUT", "soon")
    with pytest.raises(ValueError, match="PYFUSE_COLLECTIVE_TIMEOUT"):
        pf.collective.run(print, [comm.device])


def test_ranks_on_a_node_take_its_gpus_in_turn(monkeypatch):
    native = own_context(0)
    gpus = [device_module.with_target(native, native._target) for _ in range(3)]
    for gpu in gpus:
        gpu._kind = "gpu"
    taken = []
    try:
        with monkeypatch.context() as patch:
            patch.delenv("PYFUSE_DEVICE", raising=False)
            patch.setattr(device_module, "_devices", gpus)
            for turn in range(4):
                device_module.take_gpu_in_turn(turn)
                taken.append(device_module.find_device(None))
    finally:
        device_module.take_gpu_in_turn(0)
    assert taken == [*gpus, gpus[0]]


def test_mpi_is_not_touched_without_a_launcher():
    script = (
        "import sys, pyfuse_cl as pf; print(pf.collective.world().size, 'mpi4py' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, timeout=60)
    assert output.split() == [b"1", b"False"]
