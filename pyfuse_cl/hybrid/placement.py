"""Where work runs. These functions are pure: sizes, residence and a device's costs go in.

Time is counted in *elements*: one is what NumPy takes to add two numbers of a large array. No clock
is read, so a program makes the same choices, and gets the same bits, on every run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pyfuse_cl.deferring import deferred

if TYPE_CHECKING:
    from pyfuse_cl.fusion import tuning
    from pyfuse_cl.target import Target
else:
    tuning = deferred("pyfuse_cl.fusion.tuning")

ELEMENTS_PER_SECOND = 1e9
MOVE = 4  # an element's way over the bus
SMALL_USES = 32  # that any array on the device is allowed in a row

SMALL = "it is small"
BORROWED = "NumPy or a library holds its arrays"


class Costs(NamedTuple):
    launch: int
    wait: int  # for a value, with the launches that nothing then overlaps
    byte: float  # either way
    element: float
    product: float  # for an element's worth of the BLAS's work


class Usage(NamedTuple):
    """What a stretch of the program asked of the device."""

    elements: int
    products: int  # in elements too
    calls: int
    waits: int  # reads and uploads
    nbytes: int


def costs_of(target: Target) -> Costs:
    launch = int(tuning.tuning_for(target).launch_seconds * ELEMENTS_PER_SECOND)
    if target.kind == "gpu":
        return Costs(launch, 24 * launch, 0.15, 0.02, 0.1)
    return Costs(launch, 8 * launch, 0.15, 0.6, 1)


def prefers_device(
    is_large: bool, elements: int, borrowed: int, held: int, is_stale: bool, is_overdue: bool
) -> bool:
    """For one call, which would take NumPy so many `elements`.

    Of its operands' elements, `held` can stay on the device, and `borrowed` cannot. It `is_stale`
    if NumPy would first need a download, and `is_overdue` if an operand has had its small uses.
    """
    if not is_large:
        return is_stale and not is_overdue
    return MOVE * borrowed < elements + MOVE * held


def small_uses_of_a_move(nbytes: int) -> int:
    """That take as long as these bytes' way over the bus."""
    return nbytes // 2**15


def small_uses_allowed(nbytes: int) -> int:
    """Between two large uses. After so many, a move to the host would have been as quick."""
    return SMALL_USES + small_uses_of_a_move(nbytes)


def repays_upload(size: int, part: int, earlier_parts: int) -> bool:
    """Whether work on a part of an array is a reason to send all of it."""
    return 8 * part >= size or earlier_parts >= size


def pays(costs: Costs, usage: Usage) -> bool:
    """Whether the device was quicker than NumPy would have been."""
    computing = usage.elements * costs.element + usage.products * costs.product
    overheads = usage.calls * costs.launch / 2 + usage.waits * costs.wait
    return computing + overheads + usage.nbytes * costs.byte < usage.elements + usage.products
