"""What `jit` does with moves and collectives. rank_programs.py has the cases for each transport."""

import contextlib
import gc
import weakref

import numpy as np
import pytest
from interrupted_programs import at_chance
from jit_programs import counted
from numpy.testing import assert_array_equal
from rank_launchers import on_threads, own_context

import pyfuse_cl as pf

HOST = np.arange(40, dtype=np.float32)


def test_moves_are_replayed_in_order_with_the_writes_around_them():
    here, there = own_context(0), own_context(1)
    kept = pf.zeros(20, pf.float32, device=there)

    def body(x):
        earlier = x.to_device(there)
        x += 1
        kept[...] += earlier * x.to_device(there)
        return (kept[::-1] - 1).to_device(here) * 2, earlier

    step, runs = counted(body)
    table, host, total = pf.asarray(HOST), HOST.copy(), np.zeros(20, np.float32)
    for start in (0, 0, 0, 7, 7, 20):
        back, earlier = step(table[start : start + 20])
        part = host[start : start + 20]
        assert_array_equal(np.asarray(earlier), part)
        total += part * (part + 1)
        part += 1
        assert_array_equal(np.asarray(back), (total[::-1] - 1) * 2)
        assert (back.device, earlier.device) == (here, there)
    assert_array_equal(np.asarray(table), host)
    assert runs["python"] == 1


def test_a_replay_launches_and_stores_what_the_traced_call_did():
    there = own_context(1)
    step, runs = counted(lambda x: (((x * 2 + 1) * x).to_device(there) * 3 - 1) * 2)
    x, profiles = pf.asarray(HOST), []
    for _ in range(3):
        with pf.profile() as profile:
            assert_array_equal(np.asarray(step(x)), ((HOST * 2 + 1) * HOST * 3 - 1) * 2)
        profiles.append(profile)
    assert [own.launches for own in profiles] == [2, 2, 2]
    assert [own.searches for own in profiles[1:]] == [0, 0]
    assert runs["python"] == 1


def test_arguments_on_two_devices_draws_and_complex_numbers():
    there = own_context(1)

    def body(x, y, rng):
        z = (x[1:] * 1j + rng.random(39, dtype=pf.float32)).to_device(there)
        return z, y + pf.sum(x).to_device(there), x + 1

    step, runs = counted(body)
    jitted, plain = pf.random.default_rng(5), pf.random.default_rng(5)
    for turn in range(4):
        x, y = pf.asarray(HOST) + turn, pf.asarray(HOST, device=there) - turn
        for got, wanted in zip(step(x, y, jitted), body(x, y, plain), strict=True):
            assert_array_equal(np.asarray(got), np.asarray(wanted), strict=True)
    assert runs["python"] == 1


def test_a_bad_index_fails_only_the_replay_that_moved_it():
    there = own_context(1)
    step, runs = counted(lambda x, at: x[at].to_device(there))
    x = pf.asarray(HOST)
    for last in (3, 4, 400, 5):
        with pytest.raises(IndexError) if last == 400 else contextlib.nullcontext():
            assert step(x, pf.asarray([0, last])).tolist() == [0, last]
    assert runs["python"] == 1


def test_a_replay_keeps_no_input_alive():
    there = own_context(1)
    step = pf.jit(lambda x: x.to_device(there) + 1)
    for _ in range(3):
        x = pf.asarray(HOST)
        buffer = weakref.ref(x._cell.value.buffer)
        np.asarray(step(x))
        del x
        gc.collect()
        assert buffer() is None


def test_an_interrupted_replay_leaves_arrays_as_after_a_whole_statement():
    there = own_context(1)

    @pf.jit
    def step(x, y):
        x += 1
        y += x.to_device(there)

    states = [[HOST, HOST], [HOST + 1, HOST], [HOST + 1, 2 * HOST + 1]]
    interrupted = 0
    for chance in (-1, -1, *range(0, 900, 7)):
        arrays, made = [pf.asarray(HOST), pf.asarray(HOST, device=there)], []
        with contextlib.suppress(KeyboardInterrupt), at_chance(chance)(made):
            step(*arrays)
            assert not made
        pf.synchronize()
        got = [np.asarray(x) for x in arrays]
        assert any(np.array_equal(got, state) for state in (states if made else states[-1:])), made
        interrupted += bool(made)
    assert interrupted > 1


@pytest.mark.parametrize("transport", ["contexts", "one-device"])
def test_ranks_that_share_a_function_replay_their_own_calls(transport):
    def body(x):
        comm = pf.collective.world()
        return comm.allreduce(x * comm.rank) + comm.rank

    step, runs = counted(body)

    def program(comm):
        return [np.asarray(step(pf.asarray(HOST + turn))) - comm.rank for turn in range(4)]

    for _ in range(2):
        wanted = [[3 * (HOST + turn) for turn in range(4)]] * 3
        assert_array_equal(on_threads(program, 3, transport), wanted)
    assert runs["python"] == 2 * 3


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda comm, x: comm.allgather(x), "`allgather` is up to another rank"),
        (lambda comm, x: comm.alltoall(x), "`alltoall` is up to another rank"),
        (lambda comm, x: comm.sendrecv(x, 1 - comm.rank, 1 - comm.rank), "`sendrecv` is up to"),
        (lambda comm, x: comm.sendrecv(x, comm.rank, comm.rank), "sends to itself"),
        (lambda comm, x: comm.split(0).allreduce(x), "splits a communicator"),
    ],
)
def test_a_profile_says_why_a_call_was_not_replayed(body, reason):
    def program(comm):
        step, runs = counted(body)
        for _ in range(3):
            step(comm, pf.asarray(HOST))
        return runs["python"]

    with pf.profile() as profile:
        assert on_threads(program, 2) == [3, 3]
    assert reason in str(profile)


def test_a_call_that_caught_an_error_is_not_replayed_without_its_collective():
    def program(comm):
        def meet(x):
            with contextlib.suppress(pf.collective.CollectiveError):
                comm.barrier()
            return x + 1

        step, runs = counted(meet)
        x = pf.asarray(HOST)
        if comm.rank == 0:
            step(x), step(x), step(x)
            return runs["python"]
        with pytest.raises(pf.collective.CollectiveError, match="different calls"):
            np.asarray(comm.allreduce(x))
        comm.barrier(), comm.barrier()

    assert on_threads(program, 2) == [2, None]
