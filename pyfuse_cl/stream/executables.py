"""The cache of ready plans, and the more cautious plans to try when a driver refuses one."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.fusion.planner import Planner
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.runtime import Queue
from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.selection import Selection

MOST_PLANS = 512
MOST_KEY_ITEMS = 1_000_000
CAUTIONS = ("as planned", "with smaller work-groups", "with a kernel for each op")
SMALL_GROUP = 64


class Executables:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        target = queue.target
        small = replace(target, max_group_size=min(target.max_group_size // 2, SMALL_GROUP) or 1)
        self._targets = (target, *[replace(small, inline_ptx=False, tuned=())] * 2)
        self._planners = [Planner(own) for own in self._targets]
        self._ready: dict[tuple[Hashable, ...], Executable] = {}
        self._key_items = 0

    def plan(self, window: Window, caution: int = 0) -> Plan:
        if caution == len(CAUTIONS) - 1:
            window = tuple(n._replace(options=n.options._replace(fuse=False)) for n in window)
        return self._planners[caution].plan(window)

    def get(self, selection: Selection, caution: int = 0) -> Executable:
        """A cautious plan takes the place of the one that failed."""
        key = selection.key
        executable = None if caution else self._ready.get(key)
        if executable is None:
            plan = self.plan(selection.window(), caution)
            executable = Executable(plan, self._targets[caution], self._queue)
            self._key_items += 0 if key in self._ready else len(key)
            while self._ready and (
                len(self._ready) >= MOST_PLANS or self._key_items > MOST_KEY_ITEMS
            ):
                oldest = next(iter(self._ready))
                self._key_items -= len(oldest)
                del self._ready[oldest]
            self._ready[key] = executable
        return executable
