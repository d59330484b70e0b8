"""A record as text: where the host's time went, the lines that took it, and the kernels."""

import linecache
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pyfuse_cl.caller import Line
from pyfuse_cl.events import Activity, KernelTotals, Record
from pyfuse_cl.report.bandwidth import bandwidth
from pyfuse_cl.report.table import format_table
from pyfuse_cl.runtime import Device

_MOST_ROWS = 20
_CODE_COLUMNS = 52
_NAMED_LINES = 3
_PARTS: dict[str, tuple[Activity, ...]] = {
    "recording": ("record",),
    "planning": ("plan", "search"),
    "compiling": ("compile",),
    "launching": ("launch",),
    "waiting": ("read", "synchronize", "wait"),
}


def host_time(record: Record) -> dict[str, dict[Line, float]]:
    """For each part of the host's time, the seconds that each line caused."""
    parts: dict[str, dict[Line, float]] = {part: defaultdict(float) for part in _PARTS}
    for (line, what), (_, seconds) in record.line_totals().items():
        for part, activities in _PARTS.items():
            if what in activities:
                parts[part][line] += seconds
    return parts


def tables(record: Record) -> Iterator[str]:
    if lines := _lines(record):
        yield _split(record)
        yield lines
    if calls := record.not_replayed.most_common(_MOST_ROWS):
        rows = [(function, reason, str(times)) for (function, reason), times in calls]
        yield format_table(("jitted function", "why it was not replayed", "calls"), rows, 2)
    by_device: dict[Device, dict[str, KernelTotals]] = {}
    for (device, label), totals in record.kernel_totals().items():
        by_device.setdefault(device, {})[label] = totals
    for device, kernels in by_device.items():
        yield _kernels(device, kernels)


def _split(record: Record) -> str:
    parts = host_time(record)
    charged = sum(sum(lines.values()) for lines in parts.values())
    whole = max((record.closed or time.perf_counter()) - record.opened, charged)
    rows = []
    for part, lines in parts.items():
        seconds = sum(lines.values())
        ranked = sorted(lines.items(), key=lambda item: -item[1])[:_NAMED_LINES]
        named = ", ".join(f"{line} ({own / seconds:.0%})" for line, own in ranked if own)
        rows.append((part, named, f"{seconds * 1e3:.3f}", f"{seconds / whole:.0%}"))
    rows.append(("the rest", "", f"{(whole - charged) * 1e3:.3f}", f"{1 - charged / whole:.0%}"))
    return format_table(("host", "mostly for", "ms", "of time"), rows, 2)


def _lines(record: Record) -> str:
    charges = sorted(record.line_totals().items(), key=lambda item: -_rank(item[1][1]))
    rows: list[tuple[str, ...]] = []
    for (line, what), (times, seconds) in charges[:_MOST_ROWS]:
        code = linecache.getline(line.path, line.number).strip()
        if len(code) > _CODE_COLUMNS:
            code = code[: _CODE_COLUMNS - 3] + "..."
        rows.append((str(line), code, what, str(times), _figure(seconds * 1e3, ".3f")))
    if rest := charges[_MOST_ROWS:]:
        spent = sum(seconds for _, (_, seconds) in rest if not math.isnan(seconds))
        times = sum(times for _, (times, _) in rest)
        rows.append((f"{len(rest)} more", "", "", str(times), f"{spent * 1e3:.3f}"))
    return format_table(("line", "code", "activity", "times", "host ms"), rows, 3) if rows else ""


def _rank(seconds: float) -> float:
    """Host calls are not timed, and must not be the rows that are left out."""
    return math.inf if math.isnan(seconds) else seconds


def _kernels(device: Device, kernels: Mapping[str, KernelTotals]) -> str:
    ranked = sorted(kernels.items(), key=lambda item: -item[1].seconds)
    if rest := ranked[_MOST_ROWS:]:
        ranked[_MOST_ROWS:] = [(f"{len(rest)} more", sum((t for _, t in rest), KernelTotals()))]
    whole = sum(totals.seconds for totals in kernels.values()) or math.nan
    limit = bandwidth(device)
    rows = []
    for label, totals in ranked:
        speed = totals.bytes_moved / (totals.seconds or math.nan)
        rows.append(
            (
                label,
                str(totals.launches),
                _figure(totals.seconds * 1e3, ".3f"),
                _figure(totals.seconds / whole, ".0%"),
                _figure(speed / 1e9, ".1f"),
                _figure(speed / (limit or math.nan), ".0%"),
            )
        )
    heading = ("kernel", "launches", "device ms", "of time", "GB/s", "of bandwidth")
    measured = f"measured at {limit / 1e9:.1f} GB/s" if limit else "could not be measured"
    return f"{device.name}, bandwidth {measured}\n{format_table(heading, rows)}"


def _figure(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
