"""Decides how each piece of a flush runs: by a plan that fits it, by a new one, or interpreted.

Every choice follows from the ops that this process has run, and never from a clock or the disk. A
window with a float sum in it keeps to the way in which it first ran, so its bits never change.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

from pyfuse_cl.errors import BuildError, LaunchError
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.runtime import Queue
from pyfuse_cl.stream.checks import inherit_checks
from pyfuse_cl.stream.cutting import SHORT_OPS, TINY_RUN_OPS, Cutter
from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.interpreting import Interpreter
from pyfuse_cl.stream.planning import REPEATS, Planning, WindowPattern
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.values import Value
from pyfuse_cl.stream.windows import Description, describe

MOST_KEYS = 1024
MOST_KEY_ITEMS = 1_000_000
MOST_VARIANTS = 24  # plans for one key
SAME_BINDINGS = 16  # in a row, after which a pattern that never held still gets another plan
LOOP_OVER_ASIDE = 16  # in ops

# In launches' worth of time:
TINY_OP = 0.25  # an op that is interpreted so that the rest of its window may fit a known plan
SMALL_WINDOW = 8  # one that loses little if it is never planned
UNREPEATED_WINDOW = 1000
ASIDE_WINDOW = 4000


# What is known of a window's place in the program
ALONE = 0
TURN = 1  # of a loop
ASIDE = 2  # from a far longer loop, such as its first turn
PLANNED = 3  # It has no other way to run.


def _runs(interpreted: list[bool]) -> list[tuple[int, bool]]:
    return [(len(list(run)), way) for way, run in itertools.groupby(interpreted)]


class History:
    """What is known of the windows with one key."""

    def __init__(self, pattern: WindowPattern, ordered: bool) -> None:
        self.pattern = pattern
        self.executables: list[Executable] = []  # oldest first, so each keeps the windows it had
        self.pieces: list[tuple[int, bool]] = []  # with no plan: lengths, and which are interpreted
        self.ordered = ordered  # so once it has run in pieces, it must go on doing so
        self.launches = 0.0  # what those take, once it is known
        self.borrows = False  # its next plan is beyond the allowance
        self.uncut: list[int] | None = None  # numbers with which it was all of a long flush
        self.misses = 0
        self.due = 0  # the misses that a plan which is slow to compile waits for
        self.numbers: list[int] | None = None  # of the latest miss
        self.alike = 0  # misses in a row with those numbers


class Dispatcher:
    """One device's plans and its interpreter. Use it under the tape's lock."""

    def __init__(self, queue: Queue, selector: Selector, planning: Planning) -> None:
        self._queue, self._selector, self.planning = queue, selector, planning
        self.interpreter: Interpreter | None = Interpreter(queue, planning.interpreter)
        self.histories: dict[tuple[Any, ...], History] = {}
        self._launch_seconds = tuning_for(queue.target).launch_seconds
        self._key_items = self._fallback = 0
        self._chosen: list[Value] = []
        self._uncut_lengths: set[int] = set()
        # If set, the work is known to repeat. It gets each plan that runs, and None for the rest.
        self.log: list[tuple[Executable, Description] | None] | None = None

    def run(self, chosen: list[Value], leave: int, fallback: int) -> int:
        """Runs the chosen values, but for about the last `leave`. Returns how many ran."""
        count = len(chosen)
        self._chosen, self._fallback = chosen, fallback
        try:
            if count <= SHORT_OPS:
                self._run_window(0, count, ALONE)
                return count
            if not leave and count in self._uncut_lengths:
                window = describe(chosen, 0, count)
                history = self.histories.get(window.key)
                if history is not None and history.uncut == window.numbers:
                    self._run_described(history, window, ALONE)
                    return count
            cutter, start, stop = self.cutter(chosen), 0, count - leave
            while start < stop:
                end = cutter.next_cut(start, leave > 0)
                if cutter.interpreted:
                    end = stop if end - stop >= TINY_RUN_OPS else end
                    self._interpret(start, end)
                elif leave and start and end == count:
                    break
                else:
                    aside = cutter.met_loop and (end - start) * LOOP_OVER_ASIDE <= count
                    role = TURN if cutter.is_turn else ASIDE if aside else ALONE
                    self._run_window(start, end, role)
                start = end
            return start
        finally:
            self._chosen = []

    def cutter(self, chosen: list[Value]) -> Cutter:
        cutter = Cutter(chosen, 0, len(chosen), self._selector)
        if self.interpreter is not None and self.log is None:
            cutter.find_tiny_runs(self.interpreter)
        return cutter

    def _run_window(self, start: int, end: int, role: int) -> None:
        window = describe(self._chosen, start, end)
        history = self.histories.get(window.key)
        if history is None:
            history = self._new_history(window)
        if end - start == len(self._chosen) > SHORT_OPS and self.log is None:
            history.uncut = window.numbers
            self._uncut_lengths.add(end)
        self._run_described(history, window, role)

    def _run_described(self, history: History, window: Description, role: int) -> None:
        start, end = window.start, window.end
        executable = self.fitting(history, window, self._fallback)
        if executable is None and (
            role == PLANNED or not self._goes_in_pieces(history, window, role)
        ):
            executable = self._plan(history, window, role == PLANNED or self.log is not None)
        if executable is None:
            self._run_pieces(history.pieces, start, TURN if role == TURN else ALONE)
            return
        if self._selector.suspect:
            inherit_checks(self._chosen, start, end, self._queue)
        self.planning.ops += end - start
        history.pattern.runs += 1
        executable.run(window.values, window.scalars, end)
        if self.log is not None:
            self.log.append(None if self._fallback else (executable, window))

    def _plan(self, history: History, window: Description, must_plan: bool) -> Executable | None:
        """None for a plan that is slow to compile, until doing without it has cost as much."""
        planning, fallback = self.planning, self._fallback
        blueprint = planning.blueprint(window, history.pattern, history.executables, fallback)
        may_wait = self.interpreter is not None and not (must_plan or fallback or history.due)
        if may_wait and planning.is_slow_to_compile(blueprint):
            pieces = self._pieces(self._chosen, window, True)
            if len({interpreted for _, interpreted in pieces}) == 1:
                history.pieces, history.launches = pieces, 0
                seconds = self._launches(history, window) * self._launch_seconds
                history.due = history.misses + math.ceil(planning.price(blueprint) / seconds)
                return None
        if history.borrows:
            planning.borrow(planning.price(blueprint))
        executable = planning.executable(blueprint, window, history.pattern, fallback)
        history.executables = [*history.executables[1 - MOST_VARIANTS :], executable]
        history.due, history.borrows = 0, False
        return executable

    def _launches(self, history: History, window: Description) -> float:
        """What running in pieces takes, in launches' worth of time."""
        if not history.launches:
            finite = [cost for cost in self._costs(self._chosen, window) if cost < math.inf]
            history.launches = 2 * len(history.pieces) + sum(finite) / self._launch_seconds
        return history.launches

    def _costs(self, chosen: list[Value], window: Description) -> list[float]:
        """The seconds that each op would take if it were interpreted."""
        assert self.interpreter is not None
        return [self.interpreter.seconds(value) for value in chosen[window.start : window.end]]

    def fitting(self, history: History, window: Description, fallback: int) -> Executable | None:
        if fallback:  # A plan that is more cautious takes the place of those that may have failed.
            history.executables = [own for own in history.executables if own.fallback >= fallback]
        for executable in history.executables:
            if executable.bind(window.numbers):
                return executable
        return None

    def _new_history(self, window: Description) -> History:
        history = History(self.planning.pattern(window), window.is_ordered())
        self._key_items += len(window.key)
        while self.histories and (
            len(self.histories) >= MOST_KEYS or self._key_items > MOST_KEY_ITEMS
        ):
            oldest = next(iter(self.histories))
            self._key_items -= len(oldest)
            del self.histories[oldest]
        self.histories[window.key] = history
        return history

    def _goes_in_pieces(self, history: History, window: Description, role: int) -> bool:
        """For a window that no plan fits: whether it has to do without one."""
        if self._fallback or self.interpreter is None:
            return False
        if history.ordered and history.pieces:
            return True
        history.misses += 1
        if self.log is not None and history.pattern.is_steady():
            return False
        if history.misses < history.due:
            return True
        history.alike = history.alike + 1 if window.numbers == history.numbers else 0
        history.numbers = window.numbers
        steady = history.pattern.is_steady() or history.alike >= SAME_BINDINGS
        planning = self.planning
        first_aside = role == ASIDE and history.misses == 1
        if first_aside and not planning.affords_beside_a_loop(window.end - window.start):
            history.pieces = self._all_interpreted(window)
        if first_aside and history.pieces:
            return True
        if steady and planning.affords(
            REPEATS if role == TURN else history.misses, history.ordered
        ):
            return False
        if not history.pieces:
            history.pieces = self._pieces(self._chosen, window, steady)
        elif steady and planning.is_overdue(history.misses * self._launches(history, window)):
            history.borrows = True
            return False
        return bool(history.pieces)

    def would_wait(self, chosen: list[Value], window: Description) -> bool:
        """What `_goes_in_pieces` would say of a new window. It changes nothing."""
        history = self.histories.get(window.key)
        if self.interpreter is None or (history is not None and history.pieces):
            return self.interpreter is not None
        affordable = self.planning.affords(1, window.is_ordered())
        return not affordable and bool(self._pieces(chosen, window, True))

    def _pieces(
        self, chosen: list[Value], window: Description, steady: bool
    ) -> list[tuple[int, bool]]:
        """How to run a window with no plan of its own. Empty if there is no good way."""
        start, end, ordered = window.start, window.end, window.is_ordered()
        launches = [seconds / self._launch_seconds for seconds in self._costs(chosen, window)]
        total = sum(launches)
        if total <= SMALL_WINDOW:
            return [(end - start, True)]
        if steady and total > UNREPEATED_WINDOW:
            return []
        cutter = Cutter(chosen, start, end, self._selector)
        if len(cuts := cutter.turns()) > 1:
            return [(cut - before, False) for before, cut in itertools.pairwise([start, *cuts])]
        if (ordered or not steady) and not cutter.has_barred_cuts():
            runs = _runs([cost <= (TINY_OP if steady else SMALL_WINDOW) for cost in launches])
            if len(runs) > 1 or (runs[0][1] and not steady):
                return runs
        return [(end - start, True)] if total <= UNREPEATED_WINDOW and not ordered else []

    def _all_interpreted(self, window: Description) -> list[tuple[int, bool]]:
        """With plans only for the ops that cannot do without. Empty if that is too slow."""
        costs = self._costs(self._chosen, window)
        total = sum([cost for cost in costs if cost < math.inf]) / self._launch_seconds
        cutter = Cutter(self._chosen, window.start, window.end, self._selector)
        if not 0 < total <= ASIDE_WINDOW or cutter.has_barred_cuts():
            return []
        return _runs([cost < math.inf for cost in costs])

    def _run_pieces(self, pieces: list[tuple[int, bool]], start: int, role: int) -> None:
        for length, interpreted in pieces:
            end = start + length
            if not interpreted:
                self._run_window(start, end, role)
            elif self._can_interpret(start, end):
                self._interpret(start, end)
            else:  # These strides are worse than those that the pieces were chosen for.
                self._run_window(start, end, PLANNED)
            start = end

    def _can_interpret(self, start: int, end: int) -> bool:
        assert self.interpreter is not None
        for index in range(start, end):
            if self.interpreter.seconds(self._chosen[index]) == math.inf:
                return False
        return True

    def _interpret(self, start: int, end: int) -> None:
        interpreter = self.interpreter
        assert interpreter is not None
        self.planning.ops += end - start
        if self.log is not None:
            self.log.append(None)
        try:
            interpreter.prepare(self._chosen, start, end)
            while start < end:
                stop = interpreter.batch_end(self._chosen, start, end)
                if self._selector.suspect:
                    inherit_checks(self._chosen, start, stop, self._queue)
                interpreter.run_batch(self._chosen, start, stop)
                start = stop
        except (BuildError, LaunchError):
            self.interpreter = None  # The flush is tried again, and all is planned from now on.
            raise
