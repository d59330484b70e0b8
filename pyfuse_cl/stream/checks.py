"""Faults that surface late: they fail the values that depend on them, and nothing else."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np

from pyfuse_cl.caller import Line
from pyfuse_cl.runtime import Queue
from pyfuse_cl.stream.values import Check, Value
from pyfuse_cl.thresholds import FEW_ITEMS

# The errors of effects that nobody has seen yet, each with the rank that must see it.
unreported: dict[BaseException, object] = {}


class OutOfBounds(IndexError):
    """The error of a check whose flag is an index, before it is known which. Users never see it."""

    def __init__(self, axis: int, extent: int, is_signed: bool, line: Line | None) -> None:
        self.axis, self.extent, self.is_signed, self.line = axis, extent, is_signed, line
        self.fits: set[int] = set()  # is given the extent if the check passes

    def naming(self, bits: int) -> IndexError:
        index = bits - 2**64 if self.is_signed and bits >= 2**63 else bits
        place = f", at {self.line}" if self.line else ""
        return IndexError(
            f"index {index} is out of bounds for axis {self.axis} with size {self.extent}{place}"
        )


def raise_again(error: BaseException) -> NoReturn:
    """Raising the stored error itself would keep every reader's frames, and their arrays, alive."""
    unreported.pop(error, None)
    raise copy.copy(error) from error.__cause__


def spread_errors(pending: Iterable[Value]) -> bool:
    """Fail whatever reads a failed value. Returns whether anything did."""
    found = False
    for value in pending:
        for operand in value.inputs:
            if type(operand) is Value and operand.error is not None:
                value.fail(operand.error)
                found = True
                break
    return found


def inherit_checks(chosen: list[Value], start: int, end: int, queue: Queue) -> None:
    """Give each of these values, in order, the checks of its inputs that have not passed."""
    for index in range(start, end):
        value = chosen[index]
        for operand in value.inputs:
            if type(operand) is not Value:
                continue
            source: Value = operand
            if len(source.checks) > FEW_ITEMS and source.index < start:
                failure = first_failure(source.checks, queue)
                source.checks = (failure,) if failure else not_passed(source.checks)
            if not value.checks:
                value.checks = source.checks
            elif source.checks and source.checks is not value.checks:
                value.checks = not_passed(dict.fromkeys(source.checks + value.checks))


def not_passed(checks: Iterable[Check]) -> tuple[Check, ...]:
    return tuple([check for check in checks if check.flag is not None or check.failed])


def first_failure(checks: Sequence[Check], queue: Queue) -> Check | None:
    """Waits for the flags that have been submitted. A flag that could not be computed fails."""
    reads = []
    for check in checks:
        flag = check.flag
        if flag and flag.buffer:
            host = np.empty(1, flag.dtype)
            reads.append((check, host, queue.download(flag.buffer, 0, host)))
        elif flag and isinstance(flag.error, Exception):
            check.error, check.failed, check.flag = flag.error, True, None
    for check, host, transfer in reads:
        transfer.wait()
        if isinstance(check.error, OutOfBounds):
            if host[0]:
                check.error = check.error.naming(int(host[0]))
            else:
                check.error.fits.add(check.error.extent)
        check.failed, check.flag = bool(host[0]), None
    return next(iter([check for check in checks if check.failed]), None)
