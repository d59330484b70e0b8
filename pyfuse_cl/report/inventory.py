"""The `devices` and `cache` commands."""

from collections import Counter

from pyfuse_cl.report.table import format_table
from pyfuse_cl.runtime import DiskCache, devices, driver_of, find_device


def describe_devices() -> str:
    """A row for each device, under the text that selects it."""
    seen: Counter[str] = Counter()
    try:
        default, note = find_device(None), "* the default"
    except ValueError as error:
        default, note = None, str(error).partition(" There are:")[0]
    rows = []
    for device in devices():
        driver, target = driver_of(device)
        rows.append(
            (
                f"{'*' if device is default else ' '} {device.kind}:{seen[device.kind]}",
                device.name,
                driver,
                str(target.compute_units),
                f"{target.memory_bytes / 2**30:.1f} GiB",
                f"{target.max_buffer_bytes / 2**30:.1f} GiB",
                "yes" if target.float64 else "no",
            )
        )
        seen[device.kind] += 1
    heading = ("  device", "name", "driver", "units", "memory", "largest array", "float64")
    return f"{format_table(heading, rows, labels=3)}\n{note}"


def describe_cache(clear: bool) -> str:
    """Where the cache is and how full, after emptying it if asked to."""
    cache = DiskCache()
    if clear:
        cache.clear()
    files, size = cache.usage()
    if clear and files:
        raise OSError(f"{files} files remain in {cache.folder}")
    return (
        f"{cache.folder}: {files} files, {size / 2**20:.1f} MiB "
        f"of at most {cache.most_bytes / 2**20:.0f} MiB"
    )
