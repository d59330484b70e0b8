"""Programs that are interrupted, after which their arrays must be as after some whole statement."""

import contextlib
import inspect
import itertools
import signal
import sys

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl.stream.context import current

TURNS = 3


def statements(xp, u, v, z, k):
    """Each `yield` follows one statement."""
    u += 1
    yield
    v[1:] += u[:-1] * k
    yield
    v[0] = xp.sum(u + v, dtype="int32")
    yield
    u[...] = xp.cumulative_sum(v, dtype="int32")[::-1] % 7
    yield
    z[::2] = (v % 5)[::2].astype("float32")
    yield
    z += 1j
    yield


def start(xp, size):
    kinds = ("int32", "int32", "complex64")
    return [xp.asarray((np.arange(size) % (3 + n)).astype(own)) for n, own in enumerate(kinds)]


class Trial:
    """`style` is "flushed", "read", "lazy", "jit" or "traced" (anew in each turn)."""

    def __init__(self, style, size, k=2):
        self.style, self.size = style, size
        arrays = start(np, size)
        self.states = [[x.copy() for x in arrays]]
        for _ in range(TURNS):
            self.states += [[x.copy() for x in arrays] for _ in statements(np, *arrays, k)]

        def turn(u, v, z):
            for _ in statements(pf, u, v, z, k):
                pass

        self.turn, self.jitted = turn, pf.jit(turn)

    def work(self, arrays):
        for _ in range(TURNS):
            if self.style == "jit":
                self.jitted(*arrays)
            elif self.style == "traced":
                pf.jit(self.turn)(*arrays)
            else:
                self.turn(*arrays)
            if self.style == "flushed":
                pf.flush()
            elif self.style == "read":
                int(arrays[1][0]), np.asarray(arrays[0])
        pf.synchronize()

    def run(self, interrupter):
        """Whether the interrupt was made. Raises if it was swallowed, or did harm."""
        arrays, stream, arrived = start(pf, self.size), current.get(), False
        made = []
        try:
            with interrupter(made):
                self.work(arrays)
        except KeyboardInterrupt:
            arrived = True
        assert arrived == bool(made), f"swallowed in {made}"
        assert current.get() is stream, made
        got = [np.asarray(x) for x in arrays]
        allowed = self.states if arrived else self.states[-1:]
        assert any(all(map(np.array_equal, got, state)) for state in allowed), made
        return arrived


def _place(frame):
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def at_chance(number):
    """Python has a chance to raise on entering a function, and after calling one in C."""

    @contextlib.contextmanager
    def interrupter(made):
        chances = itertools.count()

        def watch(frame, event, _):
            enters = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
            if (enters or event == "c_return") and next(chances) == number:
                made.append(_place(frame))
                raise KeyboardInterrupt

        sys.setprofile(watch)
        try:
            yield
        finally:
            sys.setprofile(None)

    return interrupter


def after(seconds):
    """Interrupts by a real signal."""

    @contextlib.contextmanager
    def interrupter(made):
        def handle(_, frame):
            made.append(_place(frame))
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    return interrupter
