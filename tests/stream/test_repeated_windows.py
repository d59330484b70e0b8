"""A window that is the latest program again is bound with no key. Its near misses are not."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.stream import dispatch
from pyfuse_cl.stream.windows import bind, bind_again


def kept(x, y, z):
    first = x + y
    return first * z, first


WINDOWS = [
    lambda x, y, z: ((x + y) * z,),
    lambda x, y, z: ((x + y) * x,),
    lambda x, y, z: ((x + x) * z,),
    lambda x, y, z: ((x + 2) * z,),
    lambda x, y, z: ((x + 3) * z,),
    lambda x, y, z: (z * (x + y),),
    lambda x, y, z: ((x - y) * z,),
    lambda x, y, z: ((first := x + y) * first,),
    lambda x, y, z: (x + y, x * z),
    lambda x, y, z: ((x[1:] + y[1:]) * z[1:],),
    lambda x, y, z: ((x[1:] + y[:-1]) * z[1:],),
    lambda x, y, z: ((x[:-1] + y[:-1]) * z[:-1],),
    kept,
]


@pytest.fixture
def repeats(monkeypatch):
    """The programs that were bound again, each checked against a binding from the start."""
    found = []

    def checked(program, chosen, start, end):
        again = bind_again(program, chosen, start, end)
        if again is not None:
            fresh = bind(chosen, start, end)
            assert (fresh.program.key, fresh.program.numbers) == (program.key, program.numbers)
            assert (fresh.values, fresh.scalars) == (again.values, again.scalars)
            found.append(program)
        return again

    monkeypatch.setattr(dispatch, "bind_again", checked)
    return found


def test_each_window_is_right_after_each_other(repeats):
    hosts = np.random.default_rng(0).integers(-99, 99, (3, 70_000)).astype("int32")
    arrays = [pf.asarray(host) for host in hosts]
    with pf.profile() as profile:
        for window in itertools.chain.from_iterable(itertools.product(WINDOWS, repeat=2)):
            results = window(*arrays)
            pf.flush(*results)
            for got, wanted in zip(results, window(*hosts), strict=True):
                assert_array_equal(got, wanted)
    assert profile.launches >= 2 * len(WINDOWS) ** 2
    assert len(repeats) >= 2 * len(WINDOWS)


def test_an_input_that_is_still_held_is_not_overwritten_as_the_last_one_was(repeats):
    host = np.arange(70_000, dtype="int32")
    for _ in range(20):  # A shape that seldom recurs gets its operations afresh.
        pf.flush(pf.asarray(host) * 2 + 1)
    x = pf.asarray(host)
    assert_array_equal(x * 2 + 1, host * 2 + 1)
    assert_array_equal(x, host)
    assert repeats
