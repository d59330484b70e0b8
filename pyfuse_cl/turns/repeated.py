"""A hot loop's traced turns, and whether repeating them pays.

All is counted in ops, and never timed, since the device's bits are not NumPy's.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

from pyfuse_cl import events
from pyfuse_cl.hybrid.placement import ELEMENTS_PER_SECOND
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.hybrid.storage import lock
from pyfuse_cl.loops import reader, sources
from pyfuse_cl.loops.iterables import Remainder
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.obstacles import obstacle_to, reason_for
from pyfuse_cl.loops.reader import MismatchError
from pyfuse_cl.loops.records import Loop
from pyfuse_cl.loops.signals import HeldSignals
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.thresholds import TINY_POINTS
from pyfuse_cl.turns.batches import Batch
from pyfuse_cl.turns.tracing import Turn, traced

# What each takes the host, in ops that Python records
ENTRY_OPS, TRACED_OP = 100, 20
COPIED_ELEMENTS = 2**15  # in the time of one

READ_LAUNCHES = 2  # that a number from the device costs
FAILED_TRACES = 4  # in a row, after which a loop is given up


def _suits_one_core(turn: Turn) -> bool:
    """Each large op that is not elementwise takes about one launch."""
    ops = [op.operation for op in turn.repetition.ops]
    launches = sum([not op.structure.is_map and op.points > TINY_POINTS for op in ops])
    launches = max(launches, 1) + READ_LAUNCHES * len(turn.reads)
    return turn.repetition.points < min(
        len(ops) * limits.core_points, launches * limits.launch_points
    )


class Repeated:
    def __init__(self, site: Loop, turn_ops: float) -> None:
        self.site, self.node = site, sources.loop_at(site.original, site.line.number)
        self.turns = 0  # that it has run
        self.is_on = True
        self._variants: list[Turn] = []
        self._trace_ops = TRACED_OP * turn_ops + ENTRY_OPS
        self._balance = self._stake = limits.lost_ops + limits.variants * self._trace_ops
        self._misses = 0  # looks in a row at which no variant ran
        self._streak = 0  # turns since Python's last

    def advance(self, frame: FrameType, iterator: Any, done: int) -> int:
        """Runs turns until one is Python's, and returns how many."""
        before, self._streak = self.turns, 0
        try:
            while self._balance > 0 and (self._streak or self.turns == before):
                with HeldSignals(frame):
                    if not self._next_batch(frame, iterator, done + self.turns - before):
                        break
        finally:
            reader.forget_locals(frame)
        self.is_on = self._balance > 0
        if not self.is_on:
            self._variants.clear()
            self.site.reason = self.site.reason or "its turns differ too much from one another"
        return self.turns - before

    def _next_batch(self, frame: FrameType, iterator: Any, done: int) -> int:
        try:
            remainder = Remainder(iterator, done)
            if remainder.count < 2:
                return 0
            if obstacle := obstacle_to(self.site.host):
                self.site.reason, self._balance = obstacle, self._balance - ENTRY_OPS
                return 0
            with lock:
                ran = self._run(frame, remainder)
        except Exception as error:
            reason = error.args[0] if isinstance(error, UnsupportedError) else reason_for(error)
            self.site.reason, self._balance = reason, 0
            return 0
        remainder.skip(ran)
        self.turns += ran
        return ran

    def _run(self, frame: FrameType, remainder: Remainder) -> int:
        """One batch, or none. Returns its turns."""
        for turn in self._variants:
            if turn.pattern == remainder.pattern and (ran := self._batch(turn, frame, remainder)):
                self._variants.sort(key=lambda other: other is not turn)
                return ran
        self._misses, self._streak = self._misses + 1, 0
        if (
            self._variants and self._misses < 2
        ):  # A rare turn, which may plot, is not worth a trace.
            return 0
        ran, is_users_file = 0, self.site.host.is_users_file
        try:
            with events.metered("plan"):
                turn = traced(self.node, frame, remainder, self._variants, is_users_file)
        except UnsupportedError as error:
            self.site.reason = error.args[0]
        else:
            if self.site.is_liftable and not self.turns and _suits_one_core(turn):
                self.site.repeated, self.site.prefers_kernel = None, True
                return 0
            self._variants[:], self._misses = [turn, *self._variants[: limits.variants - 1]], 0
            self.site.reason, ran = None, self._batch(turn, frame, remainder)
        self._balance -= self._trace_ops if ran else self._stake / FAILED_TRACES
        return ran

    def _batch(self, turn: Turn, frame: FrameType, remainder: Remainder) -> int:
        ops = len(turn.repetition.ops)
        costs = the_policy().costs
        work = turn.repetition.points * costs.element
        most = min(limits.batch_ops / ops, limits.batch * ELEMENTS_PER_SECOND / work)
        count = min(remainder.count, max(int(most), 4))
        if turn.tests_late:  # Turns past the one that fails the test are run for nothing.
            count = min(count, max(self._streak // 2, limits.tested_turns))
        try:
            batch = Batch(turn, reader.first_steps(frame, remainder.leaves))
        except MismatchError:
            self._balance -= ENTRY_OPS / 4
            return 0
        ran = batch.run(count)
        self._streak = self._streak + ran if ran == count else 0
        saved = ops + bool(turn.reads) * costs.wait / costs.launch
        lost = ops / 4 + work / costs.launch
        self._balance += max(ran - 1, 0) * saved - batch.wasted * lost - ENTRY_OPS
        if ran:
            copied = batch.written_elements() / COPIED_ELEMENTS
            self._balance, self._misses = min(self._balance - copied, 2 * self._stake), 0
        return ran
