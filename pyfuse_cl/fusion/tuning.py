"""The numbers behind schedules and costs. They fall back from vendor to kind of device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pyfuse_cl.target import Target


@dataclass(frozen=True)
class Tuning:
    launch_seconds: float
    bytes_per_second: float  # for each compute unit, as are the next three
    additions_per_second: float
    cache_bytes: int  # data that can be read again without going to memory
    busy_items: int  # work-items that keep it busy
    group_size: int
    pointwise_group_size: int  # for kernels with no reduction
    lanes: int  # the widest vector, in elements
    heavy_widening: int = 1  # of the vectors of a long sweep with much arithmetic
    vectors_per_item: int = 4  # of a row that work-items share
    split_group_size: int = 512
    split_items: int = 1024  # work-items for each compute unit, when a loop is divided among them
    unroll: int = 4  # of a loop that is bound by memory
    matmul_depth: int = 8  # terms of each product that a tile holds
    matmul_patch: int = 8  # the longest side of the sums that a GPU's work-item holds
    live_words: int = 0  # if set, the values that it can hold at once with no spill


_KINDS = {
    "gpu": Tuning(
        launch_seconds=6e-6,
        bytes_per_second=15e9,
        additions_per_second=1.5e11,
        cache_bytes=128 * 1024,
        busy_items=1024,
        group_size=256,
        pointwise_group_size=256,
        lanes=16,
        live_words=80,
    ),
    "cpu": Tuning(
        launch_seconds=15e-6,
        bytes_per_second=10e9,
        additions_per_second=4e10,
        cache_bytes=512 * 1024,
        busy_items=1,
        group_size=1,
        pointwise_group_size=1,
        lanes=16,
        split_group_size=1,
        split_items=8,
        unroll=1,
        matmul_depth=128,
    ),
}
_VENDORS = {
    ("gpu", "nvidia"): replace(
        _KINDS["gpu"],
        bytes_per_second=23e9,
        additions_per_second=2.3e11,
        pointwise_group_size=128,
        heavy_widening=2,
        live_words=0,
    ),
    # A third of a UHD 620, which is among the slowest: 64 lanes at 1.1 GHz, and 24 GB/s in all.
    # Its compiler spills most patches of 8 by 8, even at its narrowest SIMD width.
    ("gpu", "intel"): replace(
        _KINDS["gpu"], bytes_per_second=8e9, additions_per_second=7e10, matmul_patch=4
    ),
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
    """The defaults, under those of the target's tuned values that are among its choices."""
    choices = choices_for(target)
    tuned: dict[str, Any] = {
        name: choices[name][choices[name].index(value)]
        for name, value in target.tuned
        if value in choices.get(name, ())
    }
    return replace(default_tuning(target), **tuned)


def choices_for(target: Target) -> dict[str, tuple[float, ...]]:
    """The values that tuning may give each field, with the fields that matter most first.

    On a CPU, `lanes` is not among them: it is the one width at which built-ins are called.
    """
    default = default_tuning(target)
    # The ratio of arithmetic to memory speed decides between recomputing and storing.
    rates = tuple(default.additions_per_second * factor for factor in (0.25, 0.5, 2, 4))
    choices: dict[str, tuple[float, ...]]
    if target.kind == "cpu":
        choices = {
            "additions_per_second": rates,
            "split_items": (2, 8, 32),
            "matmul_depth": (64, 128, 256),
            "unroll": (1, 2, 4),
        }
    else:
        most = target.max_group_size
        choices = {
            "group_size": tuple(size for size in (64, 128, 256, 512) if size <= most),
            "pointwise_group_size": tuple(size for size in (64, 128, 256, 512) if size <= most),
            "heavy_widening": (1, 2),
            "additions_per_second": rates,
            "vectors_per_item": (2, 4, 8),
            "split_items": (512, 1024, 2048, 4096),
            "split_group_size": tuple(size for size in (128, 256, 512, 1024) if size <= most),
            "matmul_depth": (8, 16),
            "matmul_patch": (4, 8),
            "unroll": (1, 2, 4, 8),
            "lanes": (2, 4, 8, 16),
        }
    return {name: tuple(sorted({getattr(default, name), *own})) for name, own in choices.items()}


def default_tuning(target: Target) -> Tuning:
    tuning = _VENDORS.get((target.kind, target.vendor), _KINDS[target.kind])
    most = power_of_two_below(target.max_group_size)
    return replace(
        tuning,
        group_size=min(tuning.group_size, most),
        pointwise_group_size=min(tuning.pointwise_group_size, most),
        split_group_size=min(tuning.split_group_size, most),
        lanes=8 if target.kind == "cpu" and target.native_floats < 8 else tuning.lanes,
    )
