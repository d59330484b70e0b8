"""A program's own handler runs between two turns, however they are run."""

import signal
import sys

import pytest
from processes import OURS, seen

from pyfuse_cl.loops.signals import HeldSignals

RAN = """
    import signal, numpy as np
    from pyfuse_cl.loops.records import ledger
    def ran():
        lifted = sum(sum(site.lifted.ways.values()) for site in ledger.hot if site.lifted)
        return lifted + sum(site.repeated.turns for site in ledger.hot if site.repeated)
"""


@pytest.mark.parametrize(
    ("shape", "step", "way"),
    [((2, 2), "u[1, 1] += 1", "in turn"), ((400, 400), "u[:] = np.roll(u, 1, 0) + 1", "repeat")],
)
def test_it_sees_one_turns_state_and_what_it_changes_is_kept(python, shape, step, way):
    """It acts only between two turns, since it may also break into one of Python's."""
    script = f"""{RAN}
    import types
    from traceback import walk_stack
    model = types.SimpleNamespace(steps=0, gaps=[], in_batches=0)
    u, count = np.zeros({shape}), 0
    def checkpoint(_, frame):
        global count
        model.in_batches += any(x.f_code.co_name == "_next_batch" for x, _ in walk_stack(frame))
        line = (frame.f_lineno or 0) - frame.f_code.co_firstlineno
        if ran() and (frame.f_code.co_name, line) == ('main', 2):
            model.gaps.append(max(abs(u[1, 1] - count), abs(model.steps - count)))
            u[:] += 1000
            model.steps, count = model.steps + 1000, count + 1000
        if len(model.gaps) < 4:
            signal.setitimer(signal.ITIMER_REAL, 0.03)
    def main():
        global count
        while len(model.gaps) < 4:
            {step}
            model.steps += 1
            count += 1
    signal.signal(signal.SIGALRM, checkpoint)
    signal.setitimer(signal.ITIMER_REAL, 0.03)
    main()
    is_back = signal.getsignal(signal.SIGALRM) is checkpoint
    print(max(model.gaps), u[1, 1] - count, model.steps - count, model.in_batches, is_back)
    """
    ended = python(*OURS, "--report", "script.py", script=script)
    assert (ended.returncode, ended.stdout) == (0, "0.0 0.0 0 0 True\n")
    assert way in ended.stderr.partition("Hot loops")[2]


def test_a_turn_that_waits_for_a_handler_ends(python):
    script = f"""{RAN}
    def release(*_):
        if ran():
            flag[0] = 1
    flag, total = np.zeros(1), 0
    signal.signal(signal.SIGALRM, release)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    for i in range(3 * 10**7):
        total += i
        while i == 29_000_000 and not flag[0]:
            pass
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(total == i * (i + 1) // 2)
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "True\n", "")


def test_every_handler_is_put_back_and_called_though_one_raises():
    numbers, calls, frame = (signal.SIGUSR1, signal.SIGUSR2), [], sys._getframe()

    def handler(*arguments):
        calls.append(arguments)
        raise TimeoutError

    before = [signal.signal(number, handler) for number in numbers]
    try:
        with pytest.raises(TimeoutError), HeldSignals(frame):
            for number in numbers:
                signal.raise_signal(number)
            calls.append("the batch")
        assert calls == ["the batch", *[(number, frame) for number in numbers]]
        assert [signal.getsignal(number) for number in numbers] == [handler, handler]
    finally:
        for number, old in zip(numbers, before, strict=True):
            signal.signal(number, old)
