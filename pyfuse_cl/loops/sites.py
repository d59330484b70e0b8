"""What a loop's hooks call. A `Site` times its loop a chunk of turns at a time, and lifts it once
it is hot. Then, or once it has given up, no turn runs any Python of ours.

Nested loops are hot together. So only the outermost that keeps turning has the *claim*, and gains
heat.
"""

from __future__ import annotations

import itertools
import operator
import sys
import threading
import traceback
from collections.abc import Iterator
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.caller import Line
from pyfuse_cl.deferring import deferred
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.records import Host, Loop, ledger
from pyfuse_cl.originals import Original

if TYPE_CHECKING:
    from pyfuse_cl.loops import iterables, lifted
else:
    iterables, lifted = deferred("pyfuse_cl.loops.iterables"), deferred("pyfuse_cl.loops.lifted")

ENTRIES_JUDGED = 128  # at a time, for whether they are all short
MOST_PASSED = 2**18  # short entries in a row. Even to look at their lengths has a cost.
TOO_SHORT = "each entry is too short to repay a launch"
LARGE_WORK = "its work on large arrays is the device's already"
_SIZED = (range, list, tuple)
_ITERATORS = (enumerate, zip, type(reversed(range(0))), itertools.product, np.ndindex)


class Site(Loop):
    def __init__(
        self,
        scope: dict[str, Any],
        flag: str,
        original: Original,
        line: int,
        depth: int,
        host: Host,
    ) -> None:
        super().__init__(scope, flag, original, line, host)
        self._depth = depth
        self.seconds, self.turns = 0.0, 0  # in Python, as far as they were timed
        self._python_rate = self._heat = 0.0
        self._ops = self._points = 0  # of the device
        self._uses_device = self._is_on_device = False  # ever, and in the latest chunk
        self._ops_per_turn = 0.0
        self._least = self._longest = self._entries = 0  # turns that are worth a look, and so on
        self._passed = 0  # entries since the last that was worth a look
        self._judged = 0.0  # `seconds`, when entries were last judged
        self._left = self._chunk = self._done = 0  # of a `while`
        self._start: Any = None

    # `for x in site.over(items)`

    def over(self, iterable: Any) -> Any:
        kind = type(iterable)
        if kind in _SIZED or (kind is np.ndarray and iterable.ndim):
            length = len(iterable[: 2**60] if kind is range else iterable)
            if length < self._least:
                self._passed += 1
                if self._passed > MOST_PASSED:
                    Loop.give_up(self, TOO_SHORT)
                return iterable
        elif kind in _ITERATORS or kind.__module__.startswith(("tqdm.", "pyfuse_cl.")):
            length = 0
        else:
            return iterable
        self._count_entry(length)
        return itertools.chain.from_iterable(self._chunks(iter(iterable)))

    def _chunks(self, iterator: Iterator[Any]) -> Iterator[Iterator[Any]]:
        done = 0
        while self.is_on:
            skipped, has_ended, count = self._pause(sys._getframe(1), iterator, done)
            if has_ended:
                return
            marks, start = itertools.repeat(True, count), self._now()
            yield itertools.islice(itertools.compress(iterator, marks), count)
            turns = count - operator.length_hint(marks)
            self._note(start, turns)
            if turns < count:
                self.release_claim()
                return
            done += skipped + turns
        yield iterator

    # `site.enter()`, and then `while site.goes_on() and test`

    def enter(self) -> None:
        self._left = self._done = self._chunk = 0
        self._count_entry(0)

    def goes_on(self) -> bool:
        if self._left:
            self._left -= 1
            return True
        if self._chunk:
            self._note(self._start, self._chunk)
        skipped, has_ended, count = self._pause(sys._getframe(1), None, self._done)
        self._done += skipped + count
        self._chunk, self._left, self._start = count, count - 1, self._now()
        return not has_ended

    def _count_entry(self, length: int) -> None:
        self._entries, self._passed = self._entries + 1, 0
        self._longest = max(self._longest, length)
        if self._entries % ENTRIES_JUDGED:
            return
        seconds = self.seconds + (self.lifted.gain if self.lifted else 0)
        if seconds - self._judged < ENTRIES_JUDGED * limits.short / 2 and not self._uses_device:
            self._least = 2 * self._longest
            if not self._longest:
                self.give_up(TOO_SHORT)
        self._judged, self._longest = seconds, 0

    def _now(self) -> tuple[float, float, int, tuple[int, int]]:
        return perf_counter(), ledger.on_devices, ledger.changes, _device_work()

    def _note(self, start: Any, turns: int) -> None:
        """Of a chunk that Python has run."""
        now, on_devices, changes, (ops, points) = self._now()
        seconds, python = now - start[0], now - start[0] - (on_devices - start[1])
        self.seconds, self.turns = self.seconds + python, self.turns + turns
        self._is_on_device = ops != start[3][0]
        if self._is_on_device:
            self._uses_device, self._ops_per_turn = True, (ops - start[3][0]) / max(turns, 1)
            self._ops, self._points = (
                self._ops + ops - start[3][0],
                self._points + points - start[3][1],
            )
        is_exception = (
            self.lifted and self.lifted.has_stopped
        )  # A turn that stopped is not typical.
        if not turns or changes != start[2] or self.rank is None or is_exception:
            return
        self.rate = seconds / turns
        self._python_rate = min(python / turns, self.seconds / self.turns)  # One may hold a hiccup.
        rank, renewed = ledger.claim
        is_free = self.rank <= rank or now - renewed > limits.long_turn
        # In its first chunk, a loop over elements is still fetching its arrays.
        is_pythons = not self._is_on_device or self.turns == turns
        if is_free and is_pythons and not (self.lifted and self.lifted.is_matched):
            ledger.claim, self._heat = (self.rank, now), self._heat + python

    def _pause(self, frame: FrameType, iterator: Any, done: int) -> tuple[int, bool, int]:
        """Between two turns. Returns how many a kernel ran, whether it ended the loop, and how many
        Python is to run next."""
        skipped, has_ended = 0, False
        if self.rank is None:
            depth = sum(1 for _ in traceback.walk_stack(frame))
            self.rank, self.line = (
                (depth, self._depth),
                Line(frame.f_code.co_filename, self.line.number),
            )
        is_hot = self._ops >= limits.hot_ops if self._is_on_device else self._heat >= limits.hot
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and self._repeats(is_hot, iterator, done):
            return self.repeated.advance(frame, iterator, done), False, 1
        if (is_hot or self.lifted) and is_main:
            if self.lifted:
                skipped, has_ended = self.lifted.advance(frame, iterator, done)
            is_matched = self.lifted and self.lifted.is_matched
            is_new = (
                is_hot
                and self.is_on
                and not is_matched
                and self._consider(frame, iterator, done + skipped)
            )
            if is_new and self.is_on and self.lifted:
                more, has_ended = self.lifted.advance(frame, iterator, done + skipped)
                skipped += more
            if self.lifted and self.lifted.is_matched:
                return skipped, has_ended, self.lifted.python_turns
        count = done // 4
        if self.rate and not self._uses_device:
            count = min(max(count, int(limits.short / self.rate)), int(limits.hot / 4 / self.rate))
        return skipped, has_ended, max(count, 1)

    def _repeats(self, is_hot: bool, iterator: Any, done: int) -> bool:
        """Whether its launches are to be repeated. That is tried before a kernel, or after one."""
        if self.repeated is None and is_hot and self._is_on_device and self.host.repeat:
            is_large = not self.is_liftable or self._is_worth_a_trace()
            turns = self.turns + iterables.turns_left(iterator, done)
            if is_large and not self.lifted and turns >= limits.repeated_turns:
                points = self._points / self._ops
                self.repeated = self.host.repeat(self, self._ops_per_turn, points) or False
                ledger.hot[self], self.reason = None, self.reason if self.repeated else LARGE_WORK
        is_on = bool(self.repeated and self.repeated.is_on)
        if self.repeated is not None and not (is_on or self.is_liftable):
            self.give_up(self.reason)
        return is_on

    def _is_worth_a_trace(self) -> bool:
        return not self.prefers_kernel and self._points >= self._ops * limits.repeated_points

    def give_up(self, reason: object) -> None:
        if self._is_on_device and self.repeated is None and self.host.repeat:
            self.is_liftable, self.lifted, self.reason = False, None, reason
        else:
            super().give_up(reason)

    def _consider(self, frame: FrameType, iterator: Any, done: int) -> bool:
        """Returns whether it is worth a kernel."""
        left = iterables.turns_left(iterator, done)
        if self._is_on_device:
            if self._ops + left * self._ops_per_turn < limits.worthwhile_ops:
                return False
            is_large = self._points > self._ops * limits.core_points
            may_repeat = self.repeated is None and self._is_worth_a_trace()
            self._ops = self._points = 0
            if is_large or not self.is_liftable or (may_repeat and self.host.repeat):
                self.reason, ledger.hot[self] = self.reason or LARGE_WORK, None
                return False
        elif self._heat + left * self._python_rate < limits.worthwhile:
            return False
        ledger.hot[self], self._heat = None, 0.0
        self.lifted = self.lifted or lifted.Lifted(self)
        patience = (
            None
            if self._is_on_device or limits.patience is None
            else limits.patience * left * self._python_rate
        )
        self.lifted.add_variant(frame, iterator, done, patience)
        return True


def _device_work() -> tuple[int, int]:
    """The ops that have been recorded, and their points."""
    tapes: list[Any] = getattr(sys.modules.get("pyfuse_cl.stream.context"), "tapes", list)()
    return sum([tape.ops for tape in tapes]), sum([tape.points for tape in tapes])
