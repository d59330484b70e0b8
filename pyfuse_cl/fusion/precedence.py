"""The cycle guard: the one owner of the rule that work can be put in order."""

from __future__ import annotations

from collections.abc import Iterable


class Precedence:
    """A graph with no cycles, kept in topological order as vertices are joined and edges added.

    A change searches only the stretch of the order between its two vertices.
    """

    def __init__(self) -> None:
        self.position: dict[int, int] = {}
        self.before: dict[int, set[int]] = {}
        self.after: dict[int, set[int]] = {}
        self._added = 0

    def add(self, vertex: int, predecessors: Iterable[int]) -> None:
        self.position[vertex] = self._added
        self._added += 1
        self.before[vertex], self.after[vertex] = set(predecessors), set()
        for predecessor in self.before[vertex]:
            self.after[predecessor].add(vertex)

    def order(self) -> list[int]:
        return sorted(self.position, key=self.position.__getitem__)

    def can_join(self, first: int, second: int) -> bool:
        """False if a third vertex must come after one of them and before the other."""
        early, late = sorted((first, second), key=self.position.__getitem__)
        return self._between(early, late, self.after).isdisjoint(self.before[late])

    def independent(self, first: int, second: int) -> bool:
        """Whether neither must come before the other."""
        linked = first in self.before[second] or second in self.before[first]
        return not linked and self.can_join(first, second)

    def join(self, kept: int, absorbed: int) -> None:
        early, late = sorted((kept, absorbed), key=self.position.__getitem__)
        self._bring_together(early, late, (kept, absorbed))
        self._link(self.before[absorbed] - {kept}, {kept})
        self._link({kept}, self.after[absorbed] - {kept})
        self._remove(absorbed)

    def dissolve(self, vertex: int) -> None:
        """Remove a vertex, and keep what it ordered in order."""
        self._link(self.before[vertex], self.after[vertex])
        self._remove(vertex)

    def require(self, earlier: Iterable[int], later: int) -> bool:
        """Put these vertices before another. If that makes a cycle, change nothing."""
        earlier = set(earlier)
        for vertex in earlier:
            if self.position[vertex] > self.position[later] and not self.independent(later, vertex):
                return False
        for vertex in sorted(earlier):
            if self.position[vertex] > self.position[later]:
                self._bring_together(later, vertex, (vertex, later))
            self._link({vertex}, {later})
        return True

    def _between(self, start: int, end: int, edges: dict[int, set[int]]) -> set[int]:
        """What `start` reaches without passing the position of `end`."""
        low, high = sorted((self.position[start], self.position[end]))
        found: set[int] = set()
        stack = [start]
        while stack:
            for vertex in edges[stack.pop()]:
                if low < self.position[vertex] < high and vertex not in found:
                    found.add(vertex)
                    stack.append(vertex)
        return found

    def _bring_together(self, early: int, late: int, pair: tuple[int, int]) -> None:
        """Move `late`'s ancestors before the pair, and `early`'s descendants after it."""
        place = self.position.__getitem__
        ancestors = sorted(self._between(late, early, self.before), key=place)
        descendants = sorted(self._between(early, late, self.after), key=place)
        moved = [*ancestors, *pair, *descendants]
        self.position.update(zip(moved, sorted(map(place, moved)), strict=True))

    def _link(self, earlier: set[int], later: set[int]) -> None:
        for vertex in earlier:
            self.after[vertex] |= later
        for vertex in later:
            self.before[vertex] |= earlier

    def _remove(self, vertex: int) -> None:
        for predecessor in self.before.pop(vertex):
            self.after[predecessor].discard(vertex)
        for successor in self.after.pop(vertex):
            self.before[successor].discard(vertex)
        del self.position[vertex]
