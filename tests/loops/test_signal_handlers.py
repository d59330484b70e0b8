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
    ("shape", "step"), [((2, 2), "u[1, 1] += 1"), ((200, 200), "u[:] = np.roll(u, 1, 0) + 1")]
)
def test_it_sees_one_turns_state_and_what_it_changes_is_kept(python, shape, step):
    """Python's own turns may be broken into, so a difference of one is right."""
    script = f"""{RAN}
    class Model:
        steps, is_on = 0, True
    model, u, count, gaps = Model(), np.zeros({shape}), 0, []
    def checkpoint(*_):
        global count
        if ran() and model.is_on:
            gaps.append(max(abs(u[1, 1] - count), abs(model.steps - count)))
            u[:] += 1000
            model.steps, count = model.steps + 1000, count + 1000
            model.is_on = len(gaps) < 6
        if model.is_on:
            signal.setitimer(signal.ITIMER_REAL, 0.03)
    def main():
        global count
        while model.is_on:
            {step}
            model.steps += 1
            count += 1
    signal.signal(signal.SIGALRM, checkpoint)
    signal.setitimer(signal.ITIMER_REAL, 0.03)
    main()
    print(max(gaps) <= 1, signal.getsignal(signal.SIGALRM) is checkpoint)
    """
    assert seen(python(*OURS, "script.py", script=script)) == (0, "True True\n", "")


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
