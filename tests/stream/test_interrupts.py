"""Ctrl-C is never swallowed, and leaves every array as after some whole statement."""

import contextlib
import os

import numpy as np
import pytest
import targets
from interrupted_programs import Trial, at_chance

import pyfuse_cl as pf

TRIALS = int(os.environ.get("PYFUSE_TEST_INTERRUPTS", "60"))  # for each program


def sweep(run, trials):
    """Interrupts at chances that are spread over the whole of `run`."""
    most = 1
    while run(at_chance(most)):
        most *= 2
    chances = range(0, most, most // trials | 1)
    # A wait for the device spins, so the number of chances varies from run to run.
    assert sum(run(at_chance(number)) for number in chances) > 1


@pytest.mark.parametrize(
    ("style", "way"),
    [("read", "ready"), *[(own, "planned") for own in ("flushed", "read", "jit", "traced")]],
)
def test_at_any_moment(style, way):
    trial = Trial(style, 3000)
    with targets.running(pf.ones(1).device, way):
        for _ in range(3):
            with pf.profile() as profile:
                trial.run(lambda _: contextlib.nullcontext())
        assert bool(targets.interpreted_launches(profile)) == (way == "ready")
        assert profile.launches > 0
        sweep(trial.run, TRIALS)


def test_while_planning():
    def run(interrupter):
        trial = Trial("flushed", 3000)
        with targets.running(pf.ones(1).device, "planned"):
            arrived = trial.run(interrupter)
            trial.run(lambda _: contextlib.nullcontext())
        return arrived

    run(at_chance(-1))
    sweep(run, TRIALS // 8)


def test_a_move_and_a_large_transfer_leave_no_thread_to_wait_for():
    device, host = targets.impose(targets.SMALL_GPU), np.arange(5_000_000, dtype="int32")
    x = pf.asarray(host[:100])

    def run(interrupter):
        made = []
        with contextlib.suppress(KeyboardInterrupt), interrupter(made):
            x.to_device(device), pf.asarray(host, device=device)
            assert not made
        pf.synchronize()
        assert np.array_equal(pf.asarray(host[::-1], device=device), host[::-1])
        return bool(made)

    sweep(run, TRIALS // 4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_computes_is_refused():
    script = """if True:
        import os, threading
        import pyfuse_cl as pf
        from pyfuse_cl import events
        from pyfuse_cl.stream import context, counters

        x = pf.asarray([1.0, 2.0])
        held, forked = threading.Event(), threading.Event()

        def compute():
            with x._cell.tape.lock, events._lock, context._tapes_lock, counters._lock:
                held.set()
                forked.wait()

        threading.Thread(target=compute).start()
        held.wait()
        if os.fork() == 0:
            for use in (x.sum, pf.synchronize, pf.profile().__enter__, lambda: pf.random.rand(2)):
                try:
                    use()
                except pf.errors.ForkError:
                    print("refused", flush=True)
            os._exit(0)
        forked.set()
        os.wait()
        print(float(x.sum()))
    """
    assert targets.run_python("-c", script).split() == ["refused"] * 4 + ["3.0"]
