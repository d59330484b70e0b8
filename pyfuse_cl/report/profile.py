"""Counting and timing what a block of code does."""

import json
import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyfuse_cl import events
from pyfuse_cl.report.profile_tables import host_time, tables
from pyfuse_cl.report.profile_trace import trace_of
from pyfuse_cl.runtime import collect_everywhere
from pyfuse_cl.stream.context import tapes


class Profile:
    """What every thread did while a `profile()` block was open.

    Print it for tables of the host's time, of the lines that took it, and of the kernels.
    """

    __slots__ = ("_record",)

    def __init__(self, record: events.Record) -> None:
        self._record = record

    @property
    def launches(self) -> int:
        """Kernels, copies and fills run on a device. Transfers to and from the host are not."""
        return self._record.counts["launches"]

    @property
    def compiles(self) -> int:
        """Kernels compiled from source, and not found in a cache."""
        return self._record.counts["compiles"]

    @property
    def searches(self) -> int:
        """Plans searched for, and not found in the plan cache."""
        return self._record.counts["searches"]

    @property
    def host_calls(self) -> int:
        """Operations computed on the host."""
        return self._record.counts["host_calls"]

    @property
    def bytes_to_device(self) -> int:
        """Bytes uploaded."""
        return self._record.counts["bytes_to_device"]

    @property
    def bytes_to_host(self) -> int:
        """Bytes downloaded."""
        return self._record.counts["bytes_to_host"]

    @property
    def peak_bytes(self) -> int:
        """The most memory that arrays and scratch held at once, above the level at entry."""
        return self._record.peak_bytes

    @property
    def host_seconds(self) -> dict[str, float]:
        """The host's time in "recording", "planning", "compiling", "launching" and "waiting"."""
        return {part: sum(lines.values()) for part, lines in host_time(self._record).items()}

    @property
    def kernels(self) -> dict[str, events.KernelTotals]:
        """Each kernel's `launches`, device `seconds` and `bytes_moved`. Waits for them to end."""
        merged: dict[str, events.KernelTotals] = {}
        for (_, label), totals in self._record.kernel_totals().items():
            merged[label] = merged.get(label, events.KernelTotals()) + totals
        return merged

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline in Chrome's trace format. Waits for the device to finish its part."""
        Path(path).write_text(json.dumps(trace_of(self._record)), encoding="utf-8")

    def __repr__(self) -> str:
        return (
            f"Profile(launches={self.launches}, compiles={self.compiles}, "
            f"searches={self.searches}, host_calls={self.host_calls}, "
            f"bytes_to_device={self.bytes_to_device}, bytes_to_host={self.bytes_to_host}, "
            f"peak_bytes={self.peak_bytes})"
        )

    def __str__(self) -> str:
        return "\n\n".join(
            [textwrap.fill(repr(self), 100, subsequent_indent=" " * 8), *tables(self._record)]
        )


@contextmanager
def profile() -> Iterator[Profile]:
    """Count and time the work of a `with` block. Blocks may nest. Leaving one does not flush."""
    record = events.Record()
    collect_everywhere()
    try:
        record.open()
        for tape in tapes():
            with tape.lock:
                tape.queue.start_clock()
        yield Profile(record)
    finally:
        record.close()
