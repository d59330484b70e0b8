"""Small writes to one array share a launch exactly when they cannot meet."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyfuse_cl as pf


def numbers(*shape):
    return np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)


def test_joining_many_arrays_takes_few_launches(device):
    hosts = [numbers(1000 + i) for i in range(120)]
    pieces = [pf.asarray(host) for host in hosts]
    with pf.profile() as p:
        assert_array_equal(np.asarray(pf.concat(pieces)), np.concatenate(hosts))
    assert p.launches <= 15


def separate_edges(u):
    u[0] = u[1] * 2
    u[-1] = u[-2] + 1


def later_write_wins(u):
    u[0] = 1
    u[:, 0] = 2


def reads_the_earlier_write(u):
    u[0] = u[1] * 2
    u[5] = u[0] + 1


def overwrites_what_was_read(u):
    u[0] = u[1] * 2
    u[1] = 7


@pytest.mark.parametrize(
    ("program", "launches"),
    [
        (separate_edges, 1),
        (later_write_wins, 2),
        (reads_the_earlier_write, 2),
        (overwrites_what_was_read, 2),
    ],
)
def test_small_writes_share_a_launch_unless_they_meet(device, program, launches):
    host = numbers(4096, 4096)  # Even a large GPU gains nothing from a pass over all of it.
    u = pf.asarray(host)
    with pf.profile() as p:
        program(u)
        program(host)
        assert_array_equal(np.asarray(u), host)
    assert (p.launches, p.peak_bytes) == (launches, 0)
