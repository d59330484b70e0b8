"""The numbers behind schedules and costs. They fall back from vendor to kind of device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

from pyfuse_cl.target import Target


@dataclass(frozen=True)
class Tuning:
    launch_seconds: float
    bytes_per_second: float  # for each compute unit, as are the next three
    additions_per_second: float
    cache_bytes: int  # data that can be read again without going to memory
    busy_items: int  # work-items that keep it busy
    group_size: int
    lanes: int  # the widest vector, in elements
    vectors_per_item: int = 4  # of a row that work-items share
    split_group_size: int = 512
    split_items: int = 1024  # work-items for each compute unit, when a loop is divided among them
    unroll: int = 4  # of a loop that is bound by memory
    matmul_depth: int = 8  # terms of each product that a tile holds


_KINDS = {
    "gpu": Tuning(
        launch_seconds=6e-6,
        bytes_per_second=15e9,
        additions_per_second=1.5e11,
        cache_bytes=128 * 1024,
        busy_items=1024,
        group_size=256,
        lanes=16,
    ),
    "cpu": Tuning(
        launch_seconds=15e-6,
        bytes_per_second=10e9,
        additions_per_second=4e10,
        cache_bytes=512 * 1024,
        busy_items=1,
        group_size=1,
        lanes=16,
        split_group_size=1,
        split_items=8,
        unroll=1,
        matmul_depth=128,
    ),
}
_VENDORS = {
    ("gpu", "nvidia"): replace(_KINDS["gpu"], bytes_per_second=23e9, additions_per_second=2.3e11),
}


def power_of_two_below(number: int) -> int:
    """The greatest power of two that is at most `number`, or 1."""
    return 1 << max(number, 1).bit_length() - 1


def power_of_two_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()


def ceiling(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@lru_cache(maxsize=64)
def tuning_for(target: Target) -> Tuning:
    tuning = _VENDORS.get((target.kind, target.vendor), _KINDS[target.kind])
    most = power_of_two_below(target.max_group_size)
    return replace(
        tuning,
        group_size=min(tuning.group_size, most),
        split_group_size=min(tuning.split_group_size, most),
        lanes=8 if target.kind == "cpu" and target.native_floats < 8 else tuning.lanes,
    )
