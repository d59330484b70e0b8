"""Ways to share rows between work-items. Each is offered to the cost model, which picks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.target import Target

COALESCED = 8  # work-items whose 16-byte accesses fill a cache line
LARGEST_TEAM = 1024
SHORT_KERNEL = 48  # expressions that fit the registers of the largest team
LEAST_ITEMS_PER_SPLIT = 8  # for each member of a team
MOST_SPLITS = 4096


@dataclass(frozen=True)
class Teams:
    across: bool  # neighbouring work-items and lanes take neighbouring rows
    size: int  # work-items that share a row
    rows: int  # outer items in a work-group
    group_size: int
    splits: int = 1  # work-groups that share a row


def teams_along(
    rows: int, items: int, stages: int, length: int, scans: bool, target: Target, waves: int
) -> Iterator[Teams]:
    """For `rows` rows of `items` vectors each, in a kernel of `length` expressions.

    Rows that are split fill the device `waves` times over.
    """
    tuning = tuning_for(target)
    group = tuning.group_size
    busy = target.compute_units * tuning.busy_items
    wanted = power_of_two_above(ceiling(items, tuning.vectors_per_item))
    large = min(LARGEST_TEAM, power_of_two_below(target.max_group_size))
    large = large if length <= SHORT_KERNEL and target.kind == "gpu" else group
    if rows * group <= busy:
        size = large if wanted >= large else group
    else:
        size = max(wanted, min(power_of_two_below(items), COALESCED))
        size = max(size, min(power_of_two_below(items), power_of_two_above(busy // rows)))
        size = min(size, large if stages > 1 else group)
    yield Teams(False, size, max(group // size, 1), max(group, size))

    size = tuning.split_group_size if length <= SHORT_KERNEL else group
    groups = target.compute_units * tuning.split_items // size
    if scans and target.kind == "gpu":  # Each tile ends in a barrier, which other groups hide.
        size = group
        groups = 4 * target.compute_units * tuning.split_items // size
    splits = _even_splits(rows, groups * waves)
    splits = min(splits, items // (size * LEAST_ITEMS_PER_SPLIT), MOST_SPLITS)
    if splits > 1:
        yield Teams(False, size, 1, size, splits)


def teams_across(
    rows: int, items: int, serial: bool, target: Target, waves: int
) -> Iterator[Teams]:
    """For `rows` vectors of rows, each of `items` steps, which `serial` says one item must take."""
    tuning = tuning_for(target)
    group = tuning.group_size
    if target.kind == "cpu":
        yield Teams(True, 1, 1, 1)
        # Short pieces let the next vector of columns find the same pages and lines in the caches.
        if items >= 1024:
            splits = math.isqrt(power_of_two_below(items) // LEAST_ITEMS_PER_SPLIT)
            yield Teams(True, 1, 1, 1, min(splits, MOST_SPLITS))
        return
    busy = target.compute_units * tuning.busy_items
    size = min(power_of_two_above(busy // rows), power_of_two_below(items // 4))
    size = 1 if serial else min(size, max(group // min(COALESCED, power_of_two_above(rows)), 1))
    yield Teams(True, size, group // size, group)

    group = group if serial else tuning.split_group_size
    columns = ceiling(rows, ceiling(rows, group if serial else min(group, 64)))
    size = 1 if serial else group // columns
    groups = target.compute_units * tuning.split_items // group
    splits = _even_splits(ceiling(rows, columns), groups * waves)
    splits = min(splits, items // (size * LEAST_ITEMS_PER_SPLIT), MOST_SPLITS)
    if splits > 1:
        yield Teams(True, size, columns, group, splits)


def _even_splits(rows: int, groups: int) -> int:
    """Splits that fill `groups` places at once, or many times over, but never once and a bit."""
    if rows >= groups:
        return 1
    splits = groups // rows
    return splits if splits * rows >= 0.9 * groups else 4 * groups // rows
