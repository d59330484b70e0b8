"""Programs that every rank runs and checks for itself. As a script, it runs them under MPI."""

import collections
import os
import random
import sys
import time

import numpy as np
import pytest
from jit_programs import counted
from precision import fitted
from rank_launchers import own_context

import pyfuse_cl as pf
from pyfuse_cl.collective import CollectiveError

PROGRAMS = {}
NUMPY = {"sum": np.sum, "mean": np.mean, "prod": np.prod, "min": np.min, "max": np.max}


def on_sizes(*sizes):
    def register(program):
        PROGRAMS[program.__name__] = program, sizes
        return program

    return register


def same(got, wanted):
    assert isinstance(got, pf.Array)
    np.testing.assert_array_equal(np.asarray(got), wanted, strict=True)


def data(rank, shape, dtype=np.float32):
    """Small whole numbers, so that every order of summing gives the same result."""
    return np.random.default_rng(rank).integers(-4, 5, shape).astype(dtype)


def everyones(comm, shape, dtype=np.float32):
    return [data(rank, shape, dtype) for rank in range(comm.size)]


def stored(host):
    return pf.asarray(host)


def pending(host):
    return pf.asarray(host - 1) + 1


def strided(host):
    return pf.asarray(np.ascontiguousarray(np.repeat(host[::-1], 2, 1).T)).T[::-1, ::2]


def offset(host):
    return pf.asarray(np.concatenate([np.ones((1, *host.shape[1:]), host.dtype), host]))[1:]


# Seven rows divide among none of 2, 3 and 4 ranks, and two rows leave some with none.
INPUTS = [
    (stored, (7, 3)),
    (pending, (7, 3)),
    (strided, (7, 3)),
    (offset, (2, 3)),
    (stored, (0, 3)),
    (stored, (7, 0)),
]


@on_sizes(1, 2, 3, 4)
def reductions(comm):
    last = comm.size - 1
    for make, shape in INPUTS:
        hosts = everyones(comm, shape)
        for op in NUMPY if make is pending else ["sum"]:
            wanted = NUMPY[op](hosts, axis=0)
            same(comm.allreduce(make(hosts[comm.rank]), op), wanted)
            own = comm.reduce(make(hosts[comm.rank]), op, root=last)
            assert (own is not None) == (comm.rank == last)
            if own is not None:
                same(own, wanted)
            share = np.array_split(wanted, comm.size)[comm.rank]
            same(comm.reduce_scatter(make(hosts[comm.rank]), op), share)


@on_sizes(1, 2, 3, 4)
def from_a_root(comm):
    for number, (make, shape) in enumerate(INPUTS):
        root = number % comm.size
        host = data(root, shape)
        for others in (None, pf.empty(shape, pf.float32)):
            x = make(host) if comm.rank == root else others
            same(comm.bcast(x, root), host)
            same(comm.scatter(x, root=root), np.array_split(host, comm.size)[comm.rank])


@on_sizes(1, 2, 3, 4)
def joins(comm):
    for number, (make, (rows, columns)) in enumerate(INPUTS):
        lengths = [rows, 0, 5, 2] if rows else [0] * 4
        hosts = [data(rank, (lengths[rank], columns)) for rank in range(comm.size)]
        x, root = make(hosts[comm.rank]), number % comm.size
        same(comm.allgather(x), np.concatenate(hosts))
        own = comm.gather(x, root)
        assert (own is not None) == (comm.rank == root)
        if own is not None:
            same(own, np.concatenate(hosts))
        shares = [np.array_split(host, comm.size)[comm.rank] for host in hosts]
        same(comm.alltoall(x), np.concatenate(shares))


@on_sizes(1, 2, 3, 4)
def point_to_point(comm):
    after, before = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    for make, shape in INPUTS:
        x = make(data(comm.rank, shape))
        comm.send(x, after, tag=5)
        comm.send(pf.asarray(np.int32([comm.rank])), after)
        comm.send(pf.asarray(np.int32([7, 8])), after, tag=5)
        same(comm.sendrecv(x, before, after), data(after, shape))
        same(comm.recv(before), np.int32([before]))
        same(comm.recv(before, tag=5), data(before, shape))
        same(comm.recv(before, tag=5), np.int32([7, 8]))


@on_sizes(1, 2, 3, 4)
def halos(comm):
    for make, width, axis, periodic in [
        (pending, 1, 0, False),
        (strided, 2, 1, True),
        (stored, 1, 0, True),
    ]:
        shapes = [(6 + rank % 2, 5) if axis == 0 else (5, 6 + rank % 2) for rank in range(4)]
        hosts = [data(rank, shapes[rank]) for rank in range(comm.size)]
        x = make(hosts[comm.rank])
        assert comm.exchange_halos(x, width, axis, periodic) is x
        rows = [np.moveaxis(host, axis, 0) for host in hosts]
        wanted = rows[comm.rank].copy()
        if periodic or comm.rank > 0:
            wanted[:width] = rows[comm.rank - 1][-2 * width : -width]
        if periodic or comm.rank < comm.size - 1:
            wanted[-width:] = rows[(comm.rank + 1) % comm.size][width : 2 * width]
        same(x, np.moveaxis(wanted, 0, axis))


@on_sizes(1, 2, 3, 4)
def groups(comm):
    comm.barrier()
    half = comm.split(comm.rank % 2, key=-comm.rank)
    members = list(range(comm.size))[comm.rank % 2 :: 2][::-1]
    assert (half.rank, half.size, half.device) == (
        members.index(comm.rank),
        len(members),
        comm.device,
    )
    wanted = np.concatenate([data(rank, (7, 3)) for rank in members])
    same(half.allgather(data(comm.rank, (7, 3))), wanted)
    first = half.split(0 if half.rank == 0 else None)
    assert first.size == 1 if half.rank == 0 else first is None
    assert pf.collective.world() is comm
    assert pf.ones(1).device is comm.device


@on_sizes(1, 3)
def dtypes_and_lists(comm):
    dtypes = [np.float32, np.int8, np.float32, np.uint64, np.complex64, np.float32, np.float32]
    shapes = [(7, 3), (5,), (), (3,), (2, 3), (0,), (70_000,)]
    hosts = [everyones(comm, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    hosts[1] = [own * np.int8(31) for own in hosts[1]]  # so that the sum wraps
    hosts[4] = [own * np.complex64(1 + 2j) for own in hosts[4]]
    totals = comm.allreduce([pf.asarray(own[comm.rank]) for own in hosts])
    totals[0] += 1  # It may share storage with the others, which must not change.
    for number, (total, own) in enumerate(zip(totals, hosts, strict=True)):
        same(total, np.sum(own, axis=0, dtype=own[0].dtype) + (number == 0))
    assert comm.allreduce([]) == []
    transposed = [own.T for own in hosts[4]]
    same(comm.allgather(pf.asarray(hosts[4][comm.rank]).T), np.concatenate(transposed))
    for dtype, op in [(bool, "sum"), (bool, "min"), (np.float16, "mean"), (np.int32, "mean")]:
        own = everyones(comm, 21, dtype)
        same(comm.allreduce(own[comm.rank], op), fitted(NUMPY[op](own, axis=0)))
    same(comm.allgather(np.int32(comm.rank)), np.arange(comm.size, dtype=np.int32))


Layer = collections.namedtuple("Layer", ["weights", "bias"])


def nest_of(rank, make=pf.asarray):
    """Odd ranks fill it in another order, and the two arrays at its top have one shape."""
    first, second, third = (make(data(3 * rank + n, (4, 3) if n < 2 else 5)) for n in range(3))
    items = [("a", first), ("b...", second), (7, [Layer(third, first), {}])]
    return dict(items[:: -1 if rank % 2 else 1])


def same_nest(got, combine, size):
    """`combine` is given every rank's leaf."""
    assert set(got) == {"a", "b...", 7} and got[7][1] == {}
    for pick in (lambda n: n["a"], lambda n: n["b..."], lambda n: n[7][0][0], lambda n: n[7][0][1]):
        same(pick(got), combine([pick(nest_of(rank, np.asarray)) for rank in range(size)]))


@on_sizes(1, 3)
def nested_dicts_and_lists(comm):
    rank, size, own = comm.rank, comm.size, nest_of(comm.rank)

    def share(host):
        return np.array_split(host, size)[rank]

    total = comm.allreduce(own)
    assert list(total) == list(own) and type(total[7][0]) is Layer
    same_nest(total, sum, size)
    same_nest(comm.reduce_scatter(own), lambda hosts: share(sum(hosts)), size)
    same_nest(comm.allgather(own), np.concatenate, size)
    same_nest(comm.alltoall(own), lambda hosts: np.concatenate([*map(share, hosts)]), size)
    for method, combine in ((comm.reduce, sum), (comm.gather, np.concatenate)):
        at_root = method(own, root=size - 1)
        assert (at_root is None) == (rank < size - 1)
        if at_root is not None:
            same_nest(at_root, combine, size)
    given = None if rank == 1 else own
    same_nest(comm.bcast(given), lambda hosts: hosts[0], size)
    same_nest(comm.scatter(given), lambda hosts: share(hosts[0]), size)
    passed_on = comm.sendrecv(own, (rank + 1) % size, (rank - 1) % size)
    same_nest(passed_on, lambda hosts: hosts[rank - 1], size)
    # Numbers and elements in a list are still the data of one array.
    same(comm.allgather([pf.asarray(np.int32([rank]))[0]]), np.arange(size, dtype=np.int32))
    same(comm.allreduce([[1, 2]])[0], np.array([size, 2 * size]))


@on_sizes(2)
def faults_in_a_nest_leave_the_ranks_in_step(comm):
    x = pf.asarray(np.float32([1, 2, 3]))
    for method in (comm.allreduce, comm.allgather, comm.bcast):
        with pytest.raises(CollectiveError, match=r"rank 1: \w+\(\{'a': \.\.\., 'c': "):
            np.asarray(method({"a": x, "bc"[comm.rank]: x})["a"])
    with pytest.raises(TypeError, match="must be str or int"):
        comm.allreduce({1.5: x})
    faulty = [x[pf.asarray(np.int32([0, 1, 2 + comm.rank]))], x + 10]
    if comm.rank == 0:
        for receive in (lambda: comm.gather(faulty), lambda: comm.recv(1)):
            with pytest.raises(CollectiveError, match="no input from rank 1: IndexError"):
                receive()
        same(comm.recv(1), np.float32([1, 2, 3]))
        same(comm.gather(x), np.float32([1, 2, 3] * 2))
    else:
        comm.gather(faulty), comm.send(faulty, 0), comm.send(x, 0), comm.gather(x)
        with pytest.raises(CollectiveError, match="IndexError"):
            pf.synchronize()


def wrapped(whole, widths, periodic):
    """With the outer cells of each periodic axis as its other end has them."""
    for axis, (width, wraps) in enumerate(zip(widths, periodic, strict=True)):
        if wraps and width:
            inner = np.moveaxis(whole, axis, 0)[width:-width]
            whole = np.moveaxis(np.concatenate([inner[-width:], inner, inner[:width]]), 0, axis)
    return whole


@on_sizes(1, 4)
def halos_on_a_grid(comm):
    for shape, widths, periodic, dtype in [
        ((-1, -1), (1, 1), (False, False), np.float32),
        ((-1, -1), (2, 1), (True, True), np.complex64),
        ((1, -1), (0, 2), (False, True), np.float32),
        ((-1, 1, -1), (1, 1, 1), (False, True, False), np.float32),
    ]:
        grid = comm.grid(shape, periodic)
        whole = wrapped(np.arange(9 * 13 * 6).astype(dtype).reshape(9, 13, 6), widths, periodic)
        wanted = whole[grid.block(whole.shape, widths)]
        spoilt = wanted.copy()
        for axis, (width, at, ranks) in enumerate(
            zip(widths, grid.coords, grid.shape, strict=True)
        ):
            rows = np.moveaxis(spoilt, axis, 0)
            rows[: width * (periodic[axis] or at > 0)] = -1
            rows[len(rows) - width * (periodic[axis] or at < ranks - 1) :] = -1
        x = pf.asarray(spoilt)
        assert grid.exchange_halos(x, widths) is x
        same(x, wanted)
        if not any(periodic):
            fields = {"u": pf.asarray(spoilt[..., 0]), "v": pf.asarray(spoilt).transpose(2, 0, 1)}
            grid.exchange_halos(fields, axes=(-2, -1))
            same(fields["u"], wanted[..., 0])
            same(fields["v"], wanted.transpose(2, 0, 1))


def nine_points(u, weight):
    corners = u[:-2, :-2] + u[:-2, 2:] + u[2:, :-2] + u[2:, 2:]
    sides = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return (u[1:-1, 1:-1] * weight[1:-1, 1:-1] + 2 * sides + corners) * 0.0625


@on_sizes(1, 2, 4)
def a_jitted_halo_step_is_traced_once(comm):
    for shape, periodic in [((21, 18), (False, True)), ((5, 7), (False, False))]:
        grid = comm.grid((-1, -1), periodic)
        whole, weight = data(0, shape), data(1, shape)
        own = grid.block(shape, 1)
        u, own_weight = pf.asarray(whole[own]), pf.asarray(weight[own])
        step, runs = counted(lambda u, weight, grid=grid: grid.stencil(nine_points, u, weight))
        for _ in range(5):
            u = step(u, own_weight)
            whole[1:-1, 1:-1] = nine_points(wrapped(whole, (1, 1), periodic), weight)
        same(u[1:-1, 1:-1], whole[own][1:-1, 1:-1])
        assert runs["python"] == 1


def descend(xp, total, model, x, y):
    """A step of a network with one hidden layer, on 24 examples in all."""
    (first, second), bias = model["layers"], model["bias"]
    hidden = xp.tanh(x @ first)
    error = (hidden @ second + bias - y) / 24
    back = error @ second.T * (1 - hidden * hidden)
    slopes = total({"layers": [x.T @ back, hidden.T @ error], "bias": error.sum(0)})
    for own, slope in zip([first, second, bias], [*slopes["layers"], slopes["bias"]], strict=True):
        own -= 0.1 * slope


@on_sizes(1, 2, 4)
def a_jitted_training_step_is_traced_once(comm):
    x, y = data(0, (24, 5)) / 4, data(1, (24, 2)) / 4
    wanted = {"layers": [data(2, (5, 7)) / 8, data(3, (7, 2)) / 8], "bias": data(4, 2)}
    model = {"layers": [*map(pf.asarray, wanted["layers"])], "bias": pf.asarray(wanted["bias"])}
    model = comm.bcast(None if comm.rank else model)
    step, runs = counted(lambda *given: descend(pf, comm.allreduce, *given))
    shares = [pf.asarray(own[comm.rank :: comm.size]) for own in (x, y)]
    for _ in range(10):
        step(model, *shares)
        descend(np, dict, wanted, x, y)
    for key in (0, 1):
        np.testing.assert_allclose(model["layers"][key], wanted["layers"][key], 0, 1e-6)
    np.testing.assert_allclose(model["bias"], wanted["bias"], 0, 1e-6)
    assert runs["python"] == 1


@on_sizes(4)
def blocks_that_do_not_line_up_are_refused(comm):
    grid = comm.grid((2, 2))
    with pytest.raises(CollectiveError, match=r"ranks 1 and 3 lie side by side.* axis 1"):
        np.asarray(grid.exchange_halos(pf.zeros((4, 5 + (comm.rank == 3)), pf.float32)))
    with pytest.raises(CollectiveError, match=r"different calls(.|\n)*grid=\(4, 1\)"):
        other = comm.grid((4, 1)) if comm.rank else grid
        np.asarray(other.exchange_halos(pf.zeros((4, 5), pf.float32)))
    same(comm.allreduce(np.int32(1)), np.int32(4))


@on_sizes(3, 4)
def same_bits_and_nans(comm):
    hosts = [np.random.default_rng(r).standard_normal(5000, np.float32) for r in range(comm.size)]
    for rank, host in enumerate(hosts):
        host[rank], host[10] = np.nan, -0.0 if rank % 2 else 0.0
    for op in ("sum", "min", "max"):
        total = np.asarray(comm.allreduce(hosts[comm.rank], op))
        np.testing.assert_allclose(total, NUMPY[op](hosts, axis=0), rtol=0, atol=2e-6)
        bits = np.asarray(comm.allgather(total.view(np.uint32)[None]))
        assert (bits == bits[0]).all()


@on_sizes(3)
def many_chunks(comm):
    """Under MPI the limit on a message is lowered, to take the paths of those above 2 GB."""
    hosts = everyones(comm, (2_300_001,))
    x, total = pf.asarray(hosts[comm.rank]), np.sum(hosts, axis=0)
    same(comm.allreduce(x), total)
    same(comm.reduce_scatter(x), np.array_split(total, 3)[comm.rank])
    same(comm.bcast(x, 1), hosts[1])
    same(comm.allgather(x), np.concatenate(hosts))
    same(comm.sendrecv(x, (comm.rank + 1) % 3, (comm.rank - 1) % 3), hosts[comm.rank - 1])


@on_sizes(1, 2)
def later_writes_do_not_reach_the_call(comm):
    hosts = everyones(comm, (300_000,))
    x = pf.asarray(hosts[comm.rank])
    time.sleep(0.05 * comm.rank)
    total, copy = comm.allreduce(x), comm.bcast(x)
    comm.send(x, comm.size - 1 - comm.rank)
    x += 1
    pf.flush(x)
    copy += 1
    same(copy, hosts[0] + 1)
    same(total, np.sum(hosts, axis=0))
    same(comm.recv(comm.size - 1 - comm.rank), hosts[-1 - comm.rank])
    same(x, hosts[comm.rank] + 1)


@on_sizes(1, 2)
def inside_and_around_jit(comm):
    inside, around = pf.jit(lambda x: comm.allreduce(x + 1) + 1), pf.jit(lambda x: x + 1)
    for step in range(4):
        x = pf.asarray(np.full(21, step, np.float32))
        same(around(comm.allreduce(x)), np.full(21, step * comm.size + 1, np.float32))
        same(inside(x), np.full(21, (step + 1) * comm.size + 1, np.float32))


@on_sizes(1, 2, 3)
def jit_replays_calls_whose_shapes_are_known(comm):
    rank, size = comm.rank, comm.size
    weights = pf.zeros((6, 3), pf.float32)

    def body(x):
        total, top = comm.allreduce([x + 1, pf.max(x)])
        weights[...] -= total
        comm.barrier()
        grid = comm.exchange_halos(x * 2, periodic=True)
        shares = comm.reduce_scatter(comm.bcast(total * top)), comm.scatter(x, size - 1)
        return grid, *shares, comm.allreduce(x * 1j), comm.reduce(x, "max"), comm.allreduce(x[:0])

    (step, runs), subtracted = counted(body), np.zeros((6, 3), np.float32)
    table = pf.asarray(data(rank, (12, 3)))
    for turn in (0, 0, 0, 1, 5, 5):  # New offsets are replayed too.
        hosts = [own[turn : turn + 6] for own in everyones(comm, (12, 3))]
        grid, summed, dealt, imaginary, highest, nothing = step(table[turn : turn + 6])
        total, top = np.sum(hosts, axis=0) + size, np.sum([own.max() for own in hosts])
        subtracted -= total
        rows = [hosts[rank - 1][-2:-1], hosts[rank][1:-1], hosts[(rank + 1) % size][1:2]]
        same(grid, 2 * np.concatenate(rows))
        same(summed, np.array_split(total * top * size, size)[rank])
        same(dealt, np.array_split(hosts[-1], size)[rank])
        same(imaginary, np.sum(hosts, axis=0) * 1j)
        same(nothing, hosts[0][:0])
        assert (highest is None) == (rank > 0)
        if rank == 0:
            same(highest, np.max(hosts, axis=0))
    same(weights, subtracted)
    assert runs["python"] == 1


@on_sizes(2, 3)
def one_rank_replays_while_another_traces(comm):
    """Rank 0 replays, rank 1 finds a changed number on each call, and rank 2 has no decorator."""
    after, before = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    half, added = comm.split(comm.rank % 2), [0]

    def body(x):
        total = comm.allreduce(x + added[0])
        comm.send(total + comm.rank, after)
        half.allreduce(x)  # Nobody reads it.
        return comm.allreduce(total * 2, "max")

    step, runs = counted(body)
    for turn in range(12):
        added[0] = turn * (comm.rank == 1)
        result = (body if comm.rank == 2 else step)(pf.asarray(data(comm.rank + turn, 21)))
        total = sum(data(rank + turn, 21) for rank in range(comm.size)) + turn
        same(comm.recv(before), total + before)
        same(result, 2 * total)
    assert runs["python"] == [1, 12, 0][comm.rank]


@on_sizes(2)
def jit_runs_calls_whose_shapes_come_from_other_ranks(comm):
    step, runs = counted(lambda x: comm.allgather(x) + 1)
    for turn in range(4):  # Rank 0 has the same signature on each turn.
        hosts = [data(0, (2, 3)), data(1, (turn, 3))]
        same(step(pf.asarray(hosts[comm.rank])), np.concatenate(hosts) + 1)
    assert runs["python"] == 4


@on_sizes(2)
def a_fault_in_a_replay_fails_only_that_call(comm):
    step, runs = counted(lambda x, at: comm.allreduce(x[at]))
    x = pf.asarray(np.float32([1, 2, 3]))
    for turn, last in enumerate((1, 2, 2 + comm.rank, 0)):
        at = pf.asarray(np.int32([0, last]))
        if turn == 2:
            with pytest.raises(CollectiveError, match="no input from rank 1: IndexError"):
                np.asarray(step(x, at))
        else:
            same(step(x, at), np.float32([2, 2 + 2 * last]))
    with pytest.raises(CollectiveError, match="different calls"):
        np.asarray(comm.allreduce(x) if comm.rank else step(x, at))
    same(step(x, at), np.float32([2, 2]))
    assert runs["python"] == 1


@on_sizes(3)
def disagreements_name_every_call(comm):
    x, odd = pf.asarray(data(0, (7, 3))), comm.rank == 1
    usual = "allreduce(float32 (7, 3), op='sum')"
    for make, calls in [
        (lambda: comm.allreduce(x, "max" if odd else "sum"), (usual, usual.replace("sum", "max"))),
        (lambda: comm.allreduce(x[0] if odd else x), (usual, usual.replace("7, 3", "3,"))),
        (
            lambda: comm.allreduce(data(0, (7, 3), np.int32) if odd else x),
            (usual, usual.replace("float", "int")),
        ),
        (lambda: comm.barrier() if odd else comm.allreduce(x), (usual, "barrier()")),
        (
            lambda: comm.bcast(x, root=int(odd)),
            ("bcast(float32 (7, 3), root=0)", "bcast(float32 (7, 3), root=1)"),
        ),
        (
            lambda: comm.allgather(x.reshape(3, 7) if odd else x),
            ("allgather(float32 (7, 3))", "allgather(float32 (3, 7))"),
        ),
    ]:
        with pytest.raises(CollectiveError) as caught:
            np.asarray(make())
        lines = [f"  rank {rank}: {calls[rank % 2]}" for rank in range(3)]
        assert str(caught.value).splitlines()[1:] == lines
    pf.synchronize()  # Each error has been seen, and the group is still in step.
    same(comm.allreduce(x), 3 * data(0, (7, 3)))


@on_sizes(2)
def a_failure_reaches_only_its_dependents(comm):
    host = data(0, (7, 3))
    x = pf.asarray(host)
    failed = comm.allreduce(x[comm.rank :])
    dependent, independent = failed + 1, x + 1
    with pytest.raises(CollectiveError, match="different calls"):
        np.asarray(dependent)
    same(independent, host + 1)
    comm.reduce(x, root=comm.rank)
    with pytest.raises(CollectiveError, match="root=1"):
        pf.synchronize()
    pf.synchronize()


@on_sizes(2)
def a_bad_index_is_never_sent(comm):
    x = pf.asarray(np.float32([1, 2, 3]))
    picked = x[pf.asarray(np.int32([0, 2 + comm.rank]))]
    with pytest.raises(CollectiveError, match="no input from rank 1: IndexError"):
        np.asarray(comm.allreduce(picked))
    comm.send(picked, 1 - comm.rank)
    if comm.rank == 0:
        with pytest.raises(CollectiveError, match="no input from rank 1: IndexError"):
            comm.recv(1)
    else:
        same(comm.recv(0), np.float32([1, 3]))
        with pytest.raises(CollectiveError, match="IndexError"):
            pf.synchronize()


@on_sizes(3)
def a_time_limit_names_who_is_late(comm):
    group = comm.split(0)
    group.barrier()
    comm.barrier()
    group.timeout = 2 if comm.rank == 0 else 60
    x = pf.asarray(np.float32([1, 2]))
    late = r"rank 0 waited 2 s for rank 2 in allreduce\(float32 \(2,\), op='sum'\)"
    if comm.rank < 2:
        with pytest.raises(CollectiveError, match=late):
            np.asarray(group.allreduce(x))
    comm.barrier()
    with pytest.raises(CollectiveError, match=late):
        group.barrier()
    if comm.rank == 0:
        usual, comm.timeout = comm.timeout, 0.1
        with pytest.raises(CollectiveError, match=r"for rank 1 in recv\(source=1, tag=3\)"):
            comm.recv(1, tag=3)
        comm.timeout = usual
    same(comm.allreduce(x), np.float32([3, 6]))


@on_sizes(2)
def work_goes_on_while_a_result_is_awaited(comm):
    """Rank 1 makes the call only once rank 0 has done all this."""
    host = data(0, (7, 3))
    comm.barrier()
    x = pf.asarray(host)
    if comm.rank == 0:
        total = comm.allreduce(x)
        for _ in range(9000):  # more than the stream would let pend, if it could run them
            total = total + 1
        same(x + 1, host + 1)
        with open(rendezvous(), "x"):
            pass
        same(total, 2 * host + 9000)
    else:
        deadline = time.monotonic() + 30
        while not os.path.exists(rendezvous()):
            assert time.monotonic() < deadline, "rank 0 blocked"
            time.sleep(0.01)
        os.remove(rendezvous())
        comm.allreduce(x)


def rendezvous():
    return os.path.join(os.environ["RANK_FOLDER"], "recorded")


@on_sizes(4)
def a_thousand_rounds(comm):
    """Two overlapping groups, random delays, unread results and moves in both directions."""
    groups = [
        (comm.split(0 if comm.rank in members else None), sum(members))
        for members in ([0, 1, 2], [1, 2, 3])
    ]
    other = own_context(0 if comm.device is own_context(1) else 1)
    delays = random.Random(comm.rank)
    x = pf.asarray(np.full(21, comm.rank, np.float32))
    for step in range(1000):
        for group, ranks in groups[:: 1 if step % 2 else -1]:
            if delays.random() < 0.1:
                time.sleep(delays.random() * 0.002)
            if group is not None:
                given = x + step
                if step % 4 == 0:
                    given = given.to_device(other).to_device(comm.device)
                total = group.allreduce(given)
                if delays.random() < 0.3:
                    same(total, np.full(21, ranks + 3 * step, np.float32))


def main():
    from pyfuse_cl.collective import delivery, mpi  # Importing it starts MPI.

    comm = pf.collective.world()
    comm.timeout = 30
    delivery.MOST_VECTOR_BYTES = mpi.MOST_MESSAGE_BYTES = 2**21
    for name, (program, sizes) in PROGRAMS.items():
        if comm.size in sizes and name in (sys.argv[1:] or PROGRAMS):
            program(comm)
            pf.synchronize()
            os.write(1, f"[{name} passed on rank {comm.rank}]\n".encode())


if __name__ == "__main__":
    main()
