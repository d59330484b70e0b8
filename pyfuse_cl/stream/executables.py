"""The cache of ready plans, and the more cautious plans to try when a driver refuses one."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Generic, TypeVar

from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.fusion.planner import Planner
from pyfuse_cl.fusion.sliding import slid_form
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.runtime import Queue
from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.selection import Selection

MOST_PLANS = 512
MOST_KEY_ITEMS = 1_000_000
CAUTIONS = ("as planned", "with smaller work-groups", "with a kernel for each op")
SMALL_GROUP = 64
SMALLEST_GROUP = 16

_Entry = TypeVar("_Entry")


class _Bounded(Generic[_Entry]):
    """Forgets its oldest entries once they are too many, or their keys too long."""

    def __init__(self) -> None:
        self.entries: dict[tuple[Hashable, ...], _Entry] = {}
        self._key_items = 0

    def put(self, key: tuple[Hashable, ...], entry: _Entry) -> None:
        entries = self.entries
        if entries.pop(key, None) is None:
            self._key_items += len(key)
        while entries and (len(entries) >= MOST_PLANS or self._key_items > MOST_KEY_ITEMS):
            oldest = next(iter(entries))
            self._key_items -= len(oldest)
            del entries[oldest]
        entries[key] = entry


class Executables:
    """Three caches in turn: the same work, the same with views slid, and the planner's searches."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        target = queue.target
        small = replace(target, max_group_size=min(target.max_group_size // 2, SMALL_GROUP) or 1)
        small = replace(small, inline_ptx=False, tuned=())
        smallest = replace(small, max_group_size=min(small.max_group_size, SMALLEST_GROUP))
        self._targets = (target, small, smallest)
        self._planners = [Planner(own) for own in self._targets]
        self._exact: _Bounded[Executable] = _Bounded()
        self._sliding: _Bounded[tuple[Executable, dict[int, int]]] = _Bounded()

    def plan(self, window: Window, caution: int = 0) -> Plan:
        if caution == len(CAUTIONS) - 1:
            window = tuple(n._replace(options=n.options._replace(fuse=False)) for n in window)
        return self._planners[caution].plan(window)

    def get(self, selection: Selection, caution: int = 0) -> Executable:
        """A cautious plan takes the place of the one that failed."""
        executable = None if caution else self._exact.entries.get(selection.key)
        if executable is None:
            executable = self._slid_or_new(selection.window(), caution)
            self._exact.put(selection.key, executable)
        return executable

    def _slid_or_new(self, window: Window, caution: int) -> Executable:
        form, anchors = slid_form(window, self._queue.target)
        if not caution and (known := self._sliding.entries.get(form)):
            distances = {track: anchor - known[1][track] for track, anchor in anchors.items()}
            if slid := known[0].slid(distances):
                return slid
        executable = Executable(self.plan(window, caution), self._targets[caution], self._queue)
        self._sliding.put(form, (executable, anchors))
        return executable
