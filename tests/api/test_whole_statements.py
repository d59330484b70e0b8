"""Ctrl-C between any two recorded ops leaves an array as it was, or as the statement makes it."""

import itertools
from unittest import mock

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device


@pytest.fixture(autouse=True, scope="module")
def _few_builds():
    with targets.running(find_device(None), "ready"):
        yield


def names(xp):
    z = xp.asarray([1 + 2j, 3 + 4j, 5 + 6j], "complex64")
    x = xp.asarray([7, 8, 9], "int32")
    return {"xp": xp, "z": z, "x": x, "picks": xp.asarray([2, 0, 2]) * 1}


def state(scope):
    try:
        return scope["z"].tolist(), scope["x"].tolist()
    except (IndexError, ValueError) as error:
        return type(error)


def states_when_interrupted(text):
    """The state after an interrupt at each op in turn, and last after none."""
    for count in itertools.count():
        scope = names(pf)
        ops = itertools.chain([None] * count, [KeyboardInterrupt])
        try:
            with pf.profile(), mock.patch("pyfuse_cl.stream.recording.recorded", side_effect=ops):
                exec(text, scope)
        except KeyboardInterrupt:
            yield state(scope)
        else:
            yield state(scope)
            return


@pytest.mark.parametrize(
    "text",
    [
        "z[...] = x",
        "z[1:] = z.imag[:2]",
        "z[0] = 1",
        "z.fill(x[0])",
        "z *= x",
        "z[x > 7] = 1",
        "z[picks] = x",
        "xp.add.at(z, picks, 1 + 1j)",
        "xp.subtract.at(z, (..., picks), z.copy())",
        "xp.add(x, 1, out=z)",
        "z.flat[1:] = [1, 2]",
        "x[...] = [x[2], x[0], 1]",
        "x[picks + 1] = 0",
        "xp.add.at(x, picks + 1, 1)",
        "xp.power.at(x, picks, picks - 1)",
    ],
)
def test_a_statement_is_one_write(text):
    expected = names(np)
    before = state(expected)
    try:
        exec(text, expected)
        after = state(expected)
    except (IndexError, ValueError) as error:
        after = type(error)
    *interrupted, whole = states_when_interrupted(text)
    assert whole == after
    assert interrupted
    assert all(found in (before, after) for found in interrupted)
