"""Where a lifted loop's turns run."""

import numpy as np
import pytest
from lifting import AT_ONCE, lifted, limited

import pyfuse_cl as pf
from pyfuse_cl.loops.records import ledger

SETUP = "a, b, k = np.random.rand(64, 5), np.zeros((64, 5)), np.zeros(4, int)\n"
INDEPENDENT = [
    "b[i] = a[i - 1] * 2",
    "row = b[i]; row[1:] = row[:-1] + a[i, 0]",
    "b[i, 0] = (a[:i] * a[:i]).sum()",
    "if a[i, 0] > 0.5: last = i",
]
DEPENDENT = [
    "b[i] = b[i - 1] + 1",
    "b[i - 1] = a[i]; b[i, 0] = 1",
    "b[i // 2] += a[i]",
    "b[0, 0] += a[i, 0]",
    "k[i % 4] += 1; b[i] = k[0]",
    "b[i] = np.random.rand()",
    "b.T[0, i] = b[0, i % 5] + 1",
]


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("line", INDEPENDENT)
def test_independent_turns_run_side_by_side(line, copies):
    found = lifted(f"{SETUP}for i in range(64):\n    {line}", shared=0, copies=copies, batch=1e3)
    assert found.ways == {"side by side": 64}


def test_integer_tallies_run_side_by_side():
    source = f"{SETUP}for i in range(64):\n    k[int(4 * a[i, 0])] += i"
    assert lifted(source, shared=0, batch=1e3).ways["side by side"] > 32


@pytest.mark.parametrize("line", DEPENDENT)
def test_dependent_turns_run_in_turn(line):
    assert lifted(f"{SETUP}for i in range(64):\n    {line}", shared=0).ways == {"in turn": 64}


def test_an_index_that_wraps_onto_another_turns_is_not_independent():
    assert lifted(f"{SETUP}for i in range(-64, 64):\n    b[i] += 1", shared=0).ways["in turn"]


def test_a_long_independent_loop_is_tried_on_the_gpu():
    if pf.zeros(1).device.kind != "gpu":
        pytest.skip("there is no GPU")
    source = """
out = np.zeros(4096)
for _ in range(60):
    print(set([]))
    for i in range(4096):
        out[i] += i / 7"""
    (site,) = [x for x in lifted(source, shared=0, for_gpu=0, batch=1e3).sites if x.lifted.ways]
    assert len(site.lifted._variants[0].engines) == 2


def relax(u):
    change, turns = 1.0, 0
    while change > 1e-3:
        new = (u[2:] + u[:-2]) / 2
        change = abs(new - u[1:-1]).max()
        u[1:-1] = new
        turns += 1
    return change, turns, new[1:]


@pytest.mark.parametrize("is_lifted", [False, True])
def test_jit_runs_a_while_on_a_device_value(is_lifted):
    host = np.zeros(30)
    host[0] = 1
    u, before = pf.asarray(host), set(ledger.hot)
    with limited(**(AT_ONCE | {"hot_ops": 1, "worthwhile_ops": 0} if is_lifted else {})):
        change, turns, tail = pf.jit(relax)(u)
    wanted = relax(host)
    assert (type(change), type(tail), float(change), turns) == (pf.Array, pf.Array, *wanted[:2])
    np.testing.assert_array_equal(np.asarray(u), host)
    np.testing.assert_array_equal(np.asarray(tail), wanted[2])
    assert any(site.lifted.ways for site in set(ledger.hot) - before) == is_lifted


def test_jit_lifts_a_loop_over_elements_with_our_own_functions():
    def smooth(x, out):
        level = 0.0
        for t in range(len(x)):
            level += 0.25 * (x[t] - level)
            out[t] = xp.sqrt(xp.abs(level))

    x, before = np.sin(np.arange(20_000.0)), set(ledger.hot)
    xp, out = pf, pf.zeros(40_000)
    pf.jit(smooth)(x, out[::2])
    xp, wanted = np, np.zeros(40_000)
    smooth(x, wanted[::2])
    np.testing.assert_array_equal(np.asarray(out), wanted)
    (site,) = set(ledger.hot) - before
    assert sum(site.lifted.ways.values()) > 19_000


def test_jit_lifts_nothing_while_numpy_is_to_raise():
    def grow():
        x = np.float64(1)
        for _ in range(2000):
            x = x * 2
        return float(x)

    with limited(**AT_ONCE), np.errstate(over="raise"), pytest.raises(FloatingPointError):
        pf.jit(grow)()


def test_a_loop_whose_entries_are_all_short_stops_being_looked_at(monkeypatch):
    monkeypatch.setattr("pyfuse_cl.loops.sites.MOST_PASSED", 100)
    source = "def f():\n    for j in range(3):\n        pass\nn = len([f() for _ in range(999)])\n"
    assert not any(site.is_on for site in lifted(source, short=1, hot=1e6).sites)
