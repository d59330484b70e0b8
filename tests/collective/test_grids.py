"""What a halo exchange moves and overlaps. rank_programs.py has its values on each transport."""

import threading

import numpy as np
import pytest
from rank_launchers import on_threads
from rank_programs import nine_points

import pyfuse_cl as pf
from pyfuse_cl.collective import Grid

PATIENCE = 30


@pytest.mark.parametrize("side", [10, 1000])
def test_only_the_edge_cells_move(side):
    """Each of four blocks has two sides and a corner to send, and the sides an outer end each."""

    def program(comm):
        return comm.grid((2, 2)).exchange_halos(pf.full((side + 2,) * 2, comm.rank, pf.float32))

    with pf.profile() as profile:
        blocks = on_threads(program, 4)
        pf.flush(*blocks)
    assert profile.bytes_to_host == profile.bytes_to_device == 4 * 4 * (2 * (side + 1) + 1)
    assert np.asarray(blocks[0])[-2:, -2:].tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("replayed", [False, True])
def test_the_interior_is_computed_before_a_neighbour_has_answered(replayed):
    """Rank 1 makes its call only once it has seen rank 0's device write a block's worth."""
    host, may_look = np.ones((300, 300), np.float32), threading.Barrier(2, timeout=PATIENCE)

    def written(profile):
        return sum(totals.bytes_moved for totals in profile.kernels.values())

    def program(comm):
        grid, u, weight = comm.grid((2, 1)), pf.asarray(host), pf.asarray(4 * host)

        def step(u):
            return grid.stencil(nine_points, u, weight)

        step = pf.jit(step) if replayed else step
        u = step(u)
        pf.synchronize()
        may_look.wait()
        if comm.rank == 0:
            may_look.wait()
            return np.asarray(step(u))
        with pf.profile() as profile:
            may_look.wait()
            for _ in range(PATIENCE * 100):
                if written(profile) > 2 * host.nbytes:
                    break
                threading.Event().wait(0.01)
        assert written(profile) > 2 * host.nbytes
        return np.asarray(step(u))

    np.testing.assert_array_equal(on_threads(program, 2), [host, host])


def test_a_replay_notices_a_change_in_what_the_stencil_uses():
    grid, scale = pf.collective.world().grid(1), [2]

    def scaled(u):
        return u[2:] * scale[0]

    step = pf.jit(lambda u: grid.stencil(scaled, u))
    for scale[0] in (2, 2, 2, 3):
        assert step(pf.arange(4)).tolist() == [0, 2 * scale[0], 3 * scale[0], 3]


@pytest.mark.parametrize(
    ("size", "given", "shape"),
    [
        (12, (-1, -1), (4, 3)),
        (7, (-1, -1), (7, 1)),
        (72, (-1, -1), (9, 8)),
        (64, (-1, -1, -1), (4, 4, 4)),
        (24, (-1, 2, -1), (4, 2, 3)),
        (5, -1, (5,)),
    ],
)
def test_free_axes_share_the_ranks_and_the_blocks_cover_an_array_once(size, given, shape):
    covered = np.zeros((11, 9, 5), int)
    for rank in range(size):
        grid = Grid(None, rank, size, given, False)
        assert (grid.shape, grid.coords) == (shape, np.unravel_index(rank, shape))
        covered[grid.block(covered.shape)] += 1
    assert (covered == 1).all()


def test_bad_arguments_are_refused_at_their_line():
    comm, x = pf.collective.world(), pf.zeros((5, 5), pf.float32)
    grid = comm.grid((1, 1))
    for error, message, call in [
        (ValueError, r"1 ranks do not make a grid of shape \(2, -1\)", lambda: comm.grid((2, -1))),
        (ValueError, "do not make a grid", lambda: comm.grid((0, -1))),
        (ValueError, "periodic has 3 entries", lambda: comm.grid((1, 1), [True] * 3)),
        (ValueError, "cannot divide", lambda: grid.block((5,))),
        (ValueError, "axis 1 has length 5", lambda: grid.exchange_halos(x, (1, 2))),
        (ValueError, "positive width", lambda: grid.exchange_halos(x, 0)),
        (ValueError, "axes has 1 entries", lambda: grid.exchange_halos(x, axes=1)),
        (ValueError, "repeated axis", lambda: grid.exchange_halos(x, axes=(0, -2))),
        (ValueError, "out of bounds", lambda: grid.exchange_halos(x[0])),
        (ValueError, "read-only", lambda: grid.exchange_halos(pf.broadcast_to(x[0], (5, 5)))),
        (TypeError, "ndarray", lambda: grid.exchange_halos({"u": np.zeros((5, 5))})),
        (ValueError, r"shape \(3, 3\), not \(5, 5\)", lambda: grid.stencil(abs, x)),
        (ValueError, "have shapes", lambda: grid.stencil(nine_points, x, x[1:])),
        (TypeError, "an mpi4py communicator", lambda: pf.collective.from_mpi4py(comm)),
    ]:
        with pytest.raises(error, match=message):
            call()
