"""`run --report`: what each line ran where, and how long the host spent on it."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from pyfuse_cl.hybrid.calls import SMALL, Call
from pyfuse_cl.hybrid.policy import user_frame
from pyfuse_cl.report.profile import profile

MOST_LINES = 25


@dataclass
class _Line:
    on_device: int = 0
    small: int = 0
    seconds: float = 0
    reasons: Counter[str] = field(default_factory=Counter)


class Report:
    def __init__(self) -> None:
        self._lines: dict[tuple[str, int], _Line] = defaultdict(_Line)
        self._stack, self._process = contextlib.ExitStack(), os.getpid()
        self._profile, self._start = self._stack.enter_context(profile()), time.perf_counter()

    def __call__(self, call: Call) -> Any:
        frame, start = user_frame(), time.perf_counter()
        place = (frame.f_code.co_filename, frame.f_lineno) if frame else ("in libraries", 0)
        try:
            return call.perform()
        finally:
            line = self._lines[place]
            line.seconds += time.perf_counter() - start
            line.on_device += not call.reason
            line.small += call.reason is SMALL
            if call.reason and call.reason is not SMALL:
                line.reasons[f"{call.name}: {call.reason}"] += 1

    def finish(self) -> None:
        if os.getpid() == self._process:
            self._stack.close()
            print(self, file=sys.stderr)

    def __str__(self) -> str:
        total, lines = time.perf_counter() - self._start, self._lines
        inside = sum(line.seconds for line in lines.values())
        rows = [f"\nThe program took {total:.2f} s, and {inside:.2f} s of that in these calls:\n"]
        rows.append(f"{'line':28}{'device':>8}{'small':>8}{'NumPy':>8}{'seconds':>9}  code")
        ranked = sorted(lines, key=lambda at: (not lines[at].reasons, -lines[at].seconds))
        for path, number in sorted(ranked[:MOST_LINES]):
            own, place = (
                lines[path, number],
                f"{os.path.basename(path)}:{number}".removesuffix(":0"),
            )
            counts = f"{own.on_device:8}{own.small:8}{own.reasons.total():8}{own.seconds:9.3f}"
            rows.append(f"{place:28}{counts}  {linecache.getline(path, number).strip()[:60]}")
            rows += [f"    {reason}" for reason, _ in own.reasons.most_common(3)]
        if len(ranked) > MOST_LINES:
            rows.append(f"and {len(ranked) - MOST_LINES} more lines")
        return "\n".join([*rows, "", str(self._profile)])
