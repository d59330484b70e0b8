"""Counting and timing what a block of code does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyfuse_cl import events
from pyfuse_cl.report.table import format_table


class Profile:
    """What every thread did while a `profile()` block was open. Print it for a table."""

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
    def kernels(self) -> dict[str, events.KernelTotals]:
        """Each kernel's `launches`, device `seconds` and `bytes_moved`. Waits for them to end."""
        return self._record.kernel_totals()

    def __repr__(self) -> str:
        return (
            f"Profile(launches={self.launches}, compiles={self.compiles}, "
            f"searches={self.searches}, host_calls={self.host_calls}, "
            f"bytes_to_device={self.bytes_to_device}, bytes_to_host={self.bytes_to_host}, "
            f"peak_bytes={self.peak_bytes})"
        )

    def __str__(self) -> str:
        slowest_first = sorted(self.kernels.items(), key=lambda item: -item[1].seconds)
        if not slowest_first:
            return repr(self)
        rows = [_row(label, totals) for label, totals in slowest_first]
        return f"{self!r}\n{format_table(('kernel', 'launches', 'device ms', 'GB/s'), rows)}"


@contextmanager
def profile() -> Iterator[Profile]:
    """Count and time the work of a `with` block. Blocks may nest. Leaving one does not flush."""
    record = events.Record()
    record.open()
    try:
        yield Profile(record)
    finally:
        record.close()


def _row(label: str, totals: events.KernelTotals) -> Sequence[str]:
    speed = f"{totals.bytes_moved / totals.seconds / 1e9:.1f}" if totals.seconds > 0 else "-"
    return label, str(totals.launches), f"{totals.seconds * 1e3:.3f}", speed
