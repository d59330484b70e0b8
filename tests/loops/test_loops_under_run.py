"""Whole scripts, with the settings that ship."""

import re

import pytest
from processes import OURS, seen

from benchmarks import loop_programs

LOGISTIC = """
    import numpy as np
    x, path = 0.3, np.zeros(10**5)
    for i in range(4_000_000):
        x = 3.9 * x * (1 - x)
        path[i % 10**5] = x
        if i % 1_000_000 == 0:
            print(i, x)
    print(x, path[-1])
"""


def lifted_lines(report):
    return {int(n) for n in re.findall(r"\.py:(\d+) +[\d,]+ turns", report)}


def test_a_module_level_loop_is_lifted_and_reported(python):
    script = LOGISTIC + "    for i in range(10**7):\n        x = hash(i)\n        if i > 3e6: break"
    ours = python(*OURS, "--report", "script.py", script=script)
    assert (ours.returncode, ours.stdout) == seen(python("script.py"))[:2]
    assert lifted_lines(ours.stderr) == {4}
    assert "script.py:10  Stayed in Python: a call of `hash`, at script.py:11" in ours.stderr


def test_a_notebooks_loop_is_lifted(python):
    pytest.importorskip("IPython")
    script = f"""
        import textwrap
        from IPython import InteractiveShell
        run = InteractiveShell.instance().run_cell
        run("%load_ext pyfuse_cl")
        run("%%pyfuse_report\\n" + textwrap.dedent({LOGISTIC!r}))
    """
    printed = python("notebook.py", notebook=script).stdout
    assert python("script.py", script=LOGISTIC).stdout in printed
    assert "turns in turn on" in printed


def test_an_error_has_pythons_traceback(python):
    script = LOGISTIC.replace("i % 10**5", "i // 30")
    assert seen(python(*OURS, "script.py", script=script)) == seen(python("script.py"))


@pytest.mark.parametrize("inner", ["pass", "while i == 9_000_000: pass"])
def test_a_signal_breaks_in_between_two_turns(python, inner):
    script = f"""
        import signal, numpy as np
        from pyfuse_cl.loops.records import ledger
        def interrupt(*_):
            if any(site.lifted and site.lifted.is_matched for site in ledger.hot):
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 1.5, 0.3)
        count, a, i = 0, np.zeros(2), -1
        try:
            for i in range(10**15):
                count += 1
                a[0] += 1
                {inner}
                a[1] += 1
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(count == i + 1 == a[0] == a[1])
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "True\n", "")


def test_a_loop_that_another_thread_ends_stays_python(python):
    script = """
        import threading, time
        def stop():
            global running
            time.sleep(1)
            running = False
        running, n = True, 0
        threading.Thread(target=stop).start()
        while running:
            n += 1
    """
    assert "another thread" in python(*OURS, "--report", "script.py", script=script).stderr


def test_a_lifted_loop_keeps_none_of_its_arrays_alive(python):
    script = """
        import weakref, numpy as np
        class State:
            pass
        def main():
            state = State()
            state.x = np.zeros(9)
            for i in range(4_000_000):
                state.x[i % 9] += i / 3
                state.x *= 0.5
            return weakref.ref(state), weakref.ref(state.x)
        print([x() for x in main()])
    """
    ours = python(*OURS, "--report", "script.py", script=script)
    assert ours.stdout == "[None, None]\n" and lifted_lines(ours.stderr)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", loop_programs.PROGRAMS)
def test_the_loop_programs_are_lifted_and_give_pythons_bits(python, name, tmp_path, monkeypatch):
    script = f"""
        import sys, numpy as np
        from benchmarks.loop_programs import {name} as program
        np.save(sys.argv[1], [program(), program()][1])
    """
    monkeypatch.setenv("PYFUSE_BREAK_EVEN", str(2**40))  # A device's sines have other last bits.
    ours = python(*OURS, "--report", "script.py", "ours", script=script)
    python("script.py", "theirs")
    assert lifted_lines(ours.stderr)
    assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()


def test_a_loop_that_stops_too_often_to_gain_is_given_up(python):
    script = """
        s, texts = 0.0, []
        for i in range(2 * 10**7):
            s += i * 0.5
            if i % 300 == 0:
                texts.append(str(s))
    """
    report = python(*OURS, "--report", "script.py", script=script).stderr
    assert int(re.search(r"([\d,]+) turns", report)[1].replace(",", "")) < 10**6
    assert "Python ran the rest: a call of `str`" in report


def test_a_long_history_of_rows_is_not_given_to_each_batch(python):
    script = """
        from pyfuse_cl.loops.encoding import Encoder
        from pyfuse_cl.loops.limits import limits
        counts, finish = [], Encoder.finish
        Encoder.finish = lambda self: (finish(self), counts.append(len(self.stored)))
        limits.room = 2**22
        rows = [[1] * 3000]
        for i in range(3000):
            old, new = rows[-1], [0] * 3000
            for x in range(3000):
                new[x] = (old[x - 1] + old[x] + x) % 7
            rows.append(new)
        print(len(counts) > 3, max(counts) <= limits.tail + 3, len(rows))
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "True True 3001\n", "")


def test_a_loop_whose_lists_take_longer_to_pass_than_its_turns_stays_python(python):
    script = """
        import time
        from pyfuse_cl.loops.encoding import Encoder
        finish = Encoder.finish
        Encoder.finish = lambda self: (finish(self), time.sleep(3))
        s, items = 0, [1, 2]
        for i in range(10**7):
            s += items[i % 2]
        print(s)
    """
    ended = python(*OURS, "--report", "script.py", script=script)
    assert ended.stdout == "15000000\n"
    assert "Stayed in Python: to give its lists to a kernel" in ended.stderr
