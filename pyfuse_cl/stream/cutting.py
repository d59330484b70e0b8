"""Cuts a long run of ops into pieces, so that a loop keeps meeting the same few windows.

Where a cut falls depends only on the ops around it, never on how many came before.
"""

from __future__ import annotations

from pyfuse_cl.stream.interpreting import Interpreter
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.values import Value

SHORT_OPS = 48  # so few are always one window
TINY_RUN_OPS = 64  # so many tiny ones in a row are always interpreted
TINY_SECONDS = 2.5e-6  # an op's mean, at which the device about keeps up with recording
TINY_SLACK = 16
LONGEST_TURN = 160
TURNS_SEEN = 4

# A window's weight stands for the time that its search takes.
WHOLE_WEIGHT = 800
PIECE_WEIGHT = 320
_WEIGHT_OF_WRITE = 12
_WEIGHT_OF_OTHER = 6
_MOST_BARRED_OPS = 2048
_HASH_MASK = 2**40 - 1


def _weight(value: Value) -> int:
    operation = value.operation
    assert operation is not None
    if operation.plain:
        return 1
    return _WEIGHT_OF_WRITE if operation.structure.writes else _WEIGHT_OF_OTHER


class Cutter:
    """For the values from `first` to `last` of those that a `Selector` has just chosen.

    A cut at a position falls before the value with that index.
    """

    __slots__ = (
        "_barred",
        "_chosen",
        "_crossing",
        "_first",
        "_last",
        "_period",
        "_runs",
        "_tokens",
        "interpreted",
    )

    def __init__(self, chosen: list[Value], first: int, last: int, selector: Selector) -> None:
        self._chosen, self._first, self._last = chosen, first, last
        self._runs: list[tuple[int, int]] = []  # of tiny ops, the last first
        self._tokens: list[int] = []
        self._crossing: list[int] = []
        self._barred: set[int] = set()
        self._period = 0
        self.interpreted = False  # of the latest piece
        self._find_barred(selector)

    def _find_barred(self, selector: Selector) -> None:
        barred_to = 0
        for index in range(self._first, self._last):
            value = self._chosen[index]
            if index <= barred_to and barred_to:
                self._barred.add(index)
            if selector.must_not_store(value):
                barred_to = max(barred_to, value.last_use)

    def has_barred_cuts(self) -> bool:
        return bool(self._barred)

    def find_tiny_runs(self, interpreter: Interpreter) -> None:
        """A run goes on while its ops are tiny in the mean, and survives a few that are not."""
        start = end = self._first
        credit, tiny, slack = 0.0, TINY_SECONDS, TINY_SLACK * TINY_SECONDS
        for index in range(self._first, self._last + 1):
            if index == self._last or (self._barred and not self._barred.isdisjoint((index, index + 1))):
                credit = -2 * slack
            else:
                credit = min(credit + tiny - interpreter.seconds(self._chosen[index]), slack)
            if credit >= 0:
                end = index + 1
            elif credit < -slack or end == start:
                if end - start >= TINY_RUN_OPS:
                    self._runs.append((start, end))
                start = end = index + 1
                credit = 0.0
        self._runs.reverse()

    def next_cut(self, start: int, goes_on: bool) -> int:
        """The end of the piece at `start`. `goes_on` says that more ops will follow the last."""
        stop = self._runs[-1][0] if self._runs else self._last
        self.interpreted = stop == start
        if self.interpreted:
            self._period = 0
            return self._runs.pop()[1]
        goes_on = goes_on and stop == self._last
        if self._period and self._repeats(start - self._period, self._period, 2, stop):
            return start + self._period
        self._period = 0
        if stop - start <= SHORT_OPS:
            return stop
        self._measure()
        reach = self._reach(start, stop, WHOLE_WEIGHT)
        whole = reach == stop and not goes_on
        reach = self._reach(start, stop, PIECE_WEIGHT)
        cut = self._best_cut(start, min(reach, (start + stop) // 2 if whole or goes_on else stop - 1))
        turn = self._turn_at(cut, start, stop, TURNS_SEEN) if cut else 0
        if turn and self._changes_shape(cut, turn, start):
            cut = self._first_of_its_phase(cut, turn, start, stop)
            self._period = turn if cut == start + turn else 0
            return cut
        if whole:
            return stop
        return cut or self._first_allowed(reach, stop)

    def turns(self) -> list[int]:
        """A cut after each turn, if these values are a loop."""
        start, stop = self._first, self._last
        self._measure()
        cut = self._best_cut(start, (start + stop + 1) // 2) if stop - start > 3 else 0
        turn = self._turn_at(cut, start, stop, 2) if cut else 0
        if not turn:
            return []
        cuts = [self._first_of_its_phase(cut, turn, start, stop)]
        while self._repeats(cuts[-1] - turn, turn, 2, stop) or cuts[-1] < cut:
            cuts.append(cuts[-1] + turn)
        return cuts if cuts[-1] == stop else [*cuts, stop]

    def _measure(self) -> None:
        """For each op a token of what it does, and for each cut the bytes that it would store."""
        if self._tokens:
            return
        count = self._last - self._first
        changes = [0] * (count + 1)
        for index in range(self._first, self._last):
            value = self._chosen[index]
            token = 0 if value.operation is None else value.operation.structure.token
            for operand in value.inputs:
                distance = 0
                if type(operand) is Value:
                    source: Value = operand
                    distance = index - source.index if source.index >= 0 else 0
                token = (token * 37 + (distance if distance <= 8 else 0)) & _HASH_MASK
            self._tokens.append(token)
            if value.last_use < len(self._chosen):
                changes[index + 1 - self._first] += value.nbytes
                changes[min(value.last_use + 1 - self._first, count)] -= value.nbytes
        total = 0
        for change in changes:
            total += change
            self._crossing.append(total)

    def _reach(self, start: int, stop: int, most: int) -> int:
        weight = 0
        for index in range(start, stop):
            weight += _weight(self._chosen[index])
            if weight > most:
                return index
        return stop

    def _context(self, cut: int) -> int:
        context = 0
        for index in range(cut - self._first, min(cut + 6, self._last) - self._first):
            token = self._tokens[index]
            context = (context * 8191 + token) & _HASH_MASK
        return context

    def _cheapest(self, low: int, high: int) -> int:
        """The cut from `low` to `high` that stores least. Of equals in one phase, the last."""
        best, least, best_context = 0, 0, 0
        for cut in range(low, high + 1):
            crossing = self._crossing[cut - self._first]
            if (best and crossing > least) or (self._barred and cut in self._barred):
                continue
            context = self._context(cut)
            if not best or crossing < least or context <= best_context:
                best, least, best_context = cut, crossing, context
        return best

    def _best_cut(self, start: int, reach: int) -> int:
        """A late one, unless an early one stores far less. 0 if all are barred."""
        middle = (start + reach) // 2
        late = self._cheapest(middle + 1, reach)
        early = self._cheapest(start + 1 + (reach - start) // 8, middle)
        if not (early and late):
            return early or late
        stored = [float(self._crossing[cut - self._first]) / (cut - start) for cut in (early, late)]
        return early if 1.5 * stored[0] < stored[1] else late

    def _first_allowed(self, cut: int, stop: int) -> int:
        end = min(stop, cut + _MOST_BARRED_OPS)
        while cut < end and cut in self._barred:
            cut += 1
        return cut

    def _repeats(self, start: int, turn: int, times: int, stop: int) -> bool:
        if start < self._first or start + times * turn > stop:
            return False
        if self._barred and not self._barred.isdisjoint(range(start, start + times * turn + 1, turn)):
            return False
        for index in range(start - self._first, start - self._first + (times - 1) * turn):
            if self._tokens[index] != self._tokens[index + turn]:
                return False
        return True

    def _turn_at(self, cut: int, start: int, stop: int, times: int) -> int:
        """The ops in a turn, if a loop goes round so many times about this cut."""
        for turn in range(1, min(LONGEST_TURN, (stop - start) // times) + 1):
            for before in range(min(times, (cut - start) // turn + 1)):
                seen = max(times, (8 + turn - 1) // turn)  # A few like ops in a row are no loop.
                if self._repeats(cut - before * turn, turn, seen, stop):
                    return turn
        return 0

    def _changes_shape(self, cut: int, turn: int, start: int) -> bool:
        """Whether the turns take parts of arrays that differ in size, as no longer window repeats."""
        first = max(start, cut - 2 * turn)
        changes = partial = False
        for index in range(first, min(first + 3 * turn, self._last - turn)):
            value, later = self._chosen[index], self._chosen[index + turn]
            assert value.operation is not None and later.operation is not None
            changes = changes or value.operation.shape != later.operation.shape
            partial = partial or not value.operation.plain or any(value.offsets)
        return changes and partial

    def _first_of_its_phase(self, cut: int, turn: int, start: int, stop: int) -> int:
        """The earliest cut after `start` that is a whole number of turns before this one."""
        while cut - turn > start and (
            self._repeats(cut - turn, turn, 2, stop) or self._repeats(cut - 2 * turn, turn, 2, stop)
        ):
            cut -= turn
        return cut
