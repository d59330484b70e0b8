"""A program's signal handlers may use its large arrays, whenever the signal comes."""

import pytest
from processes import OURS, seen

ON_DEVICE = """
    import signal, sys, numpy as np
    import pyfuse_cl as pf
"""


@pytest.mark.parametrize("make", ["np.zeros", "pf.zeros"])
def test_one_that_reads_an_array_sees_a_whole_turn(python, make):
    script = f"""{ON_DEVICE}
    def main():
        u, spreads, calls, turns = {make}((700, 700)), set(), 0, 0
        rng = np.random.default_rng(0)
        def checkpoint(*_):
            nonlocal calls
            spreads.add(float(u.max() - u.min()))
            calls += 1
            given.append(calls)
            if calls < 60:
                signal.setitimer(signal.ITIMER_REAL, 0.003)
        signal.signal(signal.SIGALRM, checkpoint)
        signal.setitimer(signal.ITIMER_REAL, 0.003)
        while len(given) < 60:
            u = np.sqrt((np.roll(u, 1, 0) + 1) ** 2)
            turns += 1
            assert rng.random() < 0.5 or float(u[3, 3]) == turns
        print(spreads, calls, float(u.min()) == turns, sys.gettrace())
    given = []
    with pf.profile() as profile:
        main()
    print(bool(profile.launches))
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "{0.0} 60 True None\nTrue\n", "")


def test_a_time_limit_is_raised_inside_the_statement_that_it_guards(python):
    script = f"""{ON_DEVICE}
    def late(*_):
        raise TimeoutError
    def slow(x):
        while True:
            float(np.sin(x).sum())
    assert signal.signal(signal.SIGALRM, late) is signal.SIG_DFL
    x, caught = np.ones(10**6), 0
    for _ in range(20):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            slow(x)
        except TimeoutError:
            caught += 1
    print(caught, (x + 1).sum(), signal.signal(signal.SIGALRM, signal.SIG_DFL) is late)
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "20 2000000.0 True\n", "")
