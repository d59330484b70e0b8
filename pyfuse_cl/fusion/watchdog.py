"""Keeps each launch brief, on a device whose driver may reset it during a long one.

Work-groups are independent, so a long launch is made as several, each of a run of its groups.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.target import Target

TOLERATED = 4  # times the limit. Past it, a slower schedule with briefer work-groups is preferred


def _main_groups(schedule: Schedule) -> int:
    """Of the phase that does the work. Only a routine has phases that prepare for it."""
    return max(map(estimate, schedule.phases[: None if schedule.kernel.routine else 1]))


def phase_seconds(schedules: Sequence[Schedule], groups: int) -> float:
    """For a phase of kernels that share their launches. Up to half the phases may be brief."""
    longest = sum(own.seconds for own in schedules) * min(2 / len(schedules[0].phases), 1)
    return longest * min(estimate(groups) / sum(map(_main_groups, schedules)), 1)


def wave(schedule: Schedule, target: Target) -> int:
    """The work-groups that keep the device busy."""
    items = schedule.group_size * schedule.in_flight
    return target.compute_units * ceiling(tuning_for(target).busy_items, items)


def overrun(schedule: Schedule, target: Target) -> float:
    """How many times the limit a launch takes, when it is cut down to a single wave."""
    if not target.longest_launch:
        return 0
    return phase_seconds([schedule], wave(schedule, target)) / target.longest_launch


def groups_at_once(schedules: Sequence[Schedule], groups: int, target: Target) -> int:
    """How many of a phase's work-groups one launch may take. 0 is any number."""
    if not target.longest_launch:
        return 0
    room = target.longest_launch / phase_seconds(schedules, groups)
    _guard_growth(schedules, max(room, 2))
    if room >= 2:
        return 0
    fitting, full = int(estimate(groups) * room), wave(schedules[0], target)
    return fitting // full * full or max(fitting, target.compute_units)


def _guard_growth(schedules: Sequence[Schedule], factor: float) -> None:
    """A plan with symbols serves other sizes, but its estimates are for the present ones."""
    ops = [node.instruction for own in schedules for node in own.kernel.window if node.instruction]
    points = sum(math.prod(op.shape) for op in ops)
    bool(points <= min(int(estimate(points) * factor), 2**62))  # A symbol notes each test.
