"""Cuts a long run of ops into pieces, so that a loop keeps meeting the same few windows.

A long run of tiny ops is one piece, which is interpreted. A loop is cut at its start and then after
each turn, or after a few where fusing across them may pay. Other cuts fall where least is stored.
"""

from __future__ import annotations

from pyfuse_cl.ready.grouping import is_interpreted
from pyfuse_cl.stream.selection import Selector
from pyfuse_cl.stream.values import Value
from pyfuse_cl.thresholds import LOOP_TURNS, PENDING_OPS, TINY_POINTS, WINDOW_OPS

# A window's weight stands for the time that its search takes. That of an elementwise op is 1.
SHORT_OPS = WINDOW_OPS // 16  # so few are always one window, and so many tiny ones never are
_PIECE_WEIGHT = 2 * WINDOW_OPS // 5  # of each, if a run must be cut
_HASH_MASK = 2**40 - 1


def _weight(value: Value) -> int:
    operation = value.operation
    assert operation is not None
    if operation.plain:
        return 1
    return 12 if operation.structure.writes else 6


class Cutter:
    """For the values that a `Selector` has just chosen.

    A cut at a position falls before the value with that index.
    """

    def __init__(self, chosen: list[Value], selector: Selector) -> None:
        self._chosen, self._last = chosen, len(chosen)
        self._runs: list[tuple[int, int]] = []  # of tiny ops, the last first
        self._tokens: list[int] = []
        self._crossing: list[int] = []
        self._barred: set[int] = set()
        self._turn = self._turns = 0  # the ops of each turn, and the turns of each piece, in a loop
        self.is_tiny = False  # whether the latest piece is a run of tiny ops
        self._find_barred(selector)

    def _find_barred(self, selector: Selector) -> None:
        barred_to = 0
        for index in range(self._last):
            value = self._chosen[index]
            if index <= barred_to and barred_to:
                self._barred.add(index)
            if selector.must_not_store(value):
                barred_to = max(barred_to, value.last_use)

    def find_tiny_runs(self) -> None:
        """A run goes on while its ops are tiny in the mean, and survives a few that are not."""
        start = end = credit = 0
        slack = SHORT_OPS * TINY_POINTS // 4
        for index in range(self._last + 1):
            if index == self._last or (
                self._barred and not self._barred.isdisjoint((index, index + 1))
            ):
                credit = -2 * slack
            else:
                value = self._chosen[index]
                assert value.operation is not None
                points = value.operation.points
                if points < 2 * slack and not is_interpreted(value.operation, value.options):
                    points = 4 * slack
                credit = min(credit + TINY_POINTS - points, slack)
            if credit >= 0:
                end = index + 1
            elif credit < -slack or end == start:
                if end - start > SHORT_OPS:
                    self._runs.append((start, end))
                start = end = index + 1
                credit = 0
        self._runs.reverse()

    def next_cut(self, start: int, goes_on: bool) -> int:
        """The end of the piece at `start`. `goes_on` says that more ops will follow the last."""
        stop = self._runs[-1][0] if self._runs else self._last
        self.is_tiny = stop == start
        if self.is_tiny:
            self._turn = 0
            return self._runs.pop()[1]
        if self._turn and self._repeats(start - self._turn, self._turn, 1 + self._turns, stop):
            return start + self._turn * self._turns
        uncut, self._turn = not self._turn, 0
        if stop - start <= SHORT_OPS:
            return stop
        self._measure()
        goes_on = goes_on and stop == self._last
        whole = uncut and not goes_on and self._reach(start, stop, WINDOW_OPS) == stop
        reach = self._reach(start, stop, _PIECE_WEIGHT)
        first, turn = start, self._turn_at(start, stop, LOOP_TURNS)
        if not turn:
            first = min(reach, (start + stop) // 2)
            turn = self._turn_at(first, stop, LOOP_TURNS)
        if not turn and not whole:  # The first turns are often unlike the rest.
            first = min(start + _PIECE_WEIGHT, (start + stop) // 2)
            turn = self._turn_at(first, stop, LOOP_TURNS)
        if turn and self._reach(first, stop, WINDOW_OPS) >= first + turn:
            changes = self._changes_shape(first, turn)
            if changes or not whole:
                first = self._start_of_loop(first, turn, start)
                if first == start:
                    return self._first_cut_of_loop(start, turn, stop, changes)
                if self._reach(start, first, WINDOW_OPS) == first:
                    return first
        if whole or reach == stop:
            return stop
        return self._best_cut(start, reach) or self._first_allowed(reach, stop)

    def _first_cut_of_loop(self, start: int, turn: int, stop: int, changes: bool) -> int:
        """After some turns, or at a place in the first turn where the cuts would store less."""
        own = self._crossing[start + turn]
        cheapest = self._cheapest(start + turn, start + 2 * turn - 1)
        if self._crossing[cheapest] < own - own // 4:
            return cheapest - turn
        weight, turns = 0, 1
        for index in range(start, start + turn):
            value = self._chosen[index]
            assert value.operation is not None
            weight += _PIECE_WEIGHT if value.operation.dear else _weight(value)
        if weight <= SHORT_OPS and (turn == 1 or not changes):
            turns = _PIECE_WEIGHT // weight
            while turns > 1 and not self._repeats(start, turn, turns, stop):
                turns //= 2
        self._turn, self._turns = turn, turns
        return start + turn * turns

    def _measure(self) -> None:
        """For each op a token of what it does, and for each cut the bytes that it would store."""
        if self._tokens:
            return
        count = self._last
        changes = [0] * (count + 1)
        for index in range(self._last):
            value = self._chosen[index]
            self._tokens.append(0 if value.operation is None else value.operation.structure.token)
            if value.last_use < len(self._chosen):
                changes[index + 1] += value.nbytes
                changes[min(value.last_use + 1, count)] -= value.nbytes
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
        for index in range(cut, min(cut + 6, self._last)):
            token = self._tokens[index]
            context = (context * 8191 + token) & _HASH_MASK
        return context

    def _cheapest(self, low: int, high: int) -> int:
        """The cut from `low` to `high` that stores least. Of equals in one phase, the last."""
        best, least, best_context = 0, 0, 0
        for cut in range(low, high + 1):
            crossing = self._crossing[cut]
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
        stored = [float(self._crossing[cut]) / (cut - start) for cut in (early, late)]
        return early if 1.5 * stored[0] < stored[1] else late

    def _first_allowed(self, cut: int, stop: int) -> int:
        end = min(stop, cut + PENDING_OPS // 2)
        while cut < end and cut in self._barred:
            cut += 1
        return cut

    def _repeats(self, start: int, turn: int, times: int, stop: int) -> bool:
        if start < 0 or start + times * turn > stop:
            return False
        if self._barred and not self._barred.isdisjoint(
            range(start, start + times * turn + 1, turn)
        ):
            return False
        for index in range(start, start + (times - 1) * turn):
            if self._tokens[index] != self._tokens[index + turn]:
                return False
        return True

    def _turn_at(self, start: int, stop: int, times: int) -> int:
        """The ops in a turn, if a loop goes round so many times from here, and for long enough."""
        least = min(2 * SHORT_OPS, (stop - start) // 2)
        for turn in range(1, min(WINDOW_OPS, (stop - start) // times) + 1):
            if self._repeats(start, turn, max(times, (least + turn - 1) // turn), stop):
                return turn
        return 0

    def _start_of_loop(self, first: int, turn: int, start: int) -> int:
        tokens, found = self._tokens, first
        while first > start and tokens[first - 1] == tokens[first - 1 + turn]:
            first -= 1
            found = found if first in self._barred else first
        return found

    def _changes_shape(self, first: int, turn: int) -> bool:
        """Whether the turns take parts that differ in size. Then no longer window repeats."""
        changes = partial = False
        for index in range(first, first + (LOOP_TURNS - 1) * turn):
            value, later = self._chosen[index], self._chosen[index + turn]
            assert value.operation is not None and later.operation is not None
            changes = changes or value.operation.shape != later.operation.shape
            partial = partial or not value.operation.plain or any(value.offsets)
        return changes and partial
