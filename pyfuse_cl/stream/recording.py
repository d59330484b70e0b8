"""Adds work to a tape. Every op passes through here, so each step counts."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import NDArray

from pyfuse_cl.graph import Instruction, Kind, Options
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Cell, Check, Value

_EMPTY = Kind.EMPTY


def record(tape: Tape, instruction: Instruction, inputs: tuple[Any, ...]) -> Cell:
    """A cell for the instruction's result. The inputs are cells and scalars."""
    setting = current.get()
    options, trace = setting.options, setting.trace
    with tape.lock:
        if len(tape.pending) >= tape.limit and trace is None:
            tape.relieve()
        captured: tuple[Any, ...] = ()
        for operand in inputs:
            if isinstance(operand, Cell):
                if operand.tape is not tape:
                    raise _mixed_devices(instruction, tape, operand.tape)
                operand = operand.value
            captured += (operand,)
        if not options.reorder:
            options = _in_program_order(tape, instruction, options)
        value = Value(instruction.size, instruction.dtype, instruction, captured, options)
        if instruction.kind is not _EMPTY:
            tape.pending.append(value)
        if trace is not None:
            trace.note(tape, value, inputs)
        return Cell(tape, value)


def write(cell: Cell, instruction: Instruction, inputs: tuple[Any, ...]) -> None:
    """Make the instruction's result the cell's value."""
    with cell.tape.lock:
        value = record(cell.tape, instruction, inputs).value
        value.overwrites = cell in inputs
        if trace := current.get().trace:
            trace.note_write(cell)
        cell.assign(value)


def _in_program_order(tape: Tape, instruction: Instruction, options: Options) -> Options:
    before = tape.pending[-1].instruction if tape.pending else None
    if before is None or math.prod(before.shape) == math.prod(instruction.shape):
        return options
    return options._replace(after_break=True)


def _mixed_devices(instruction: Instruction, first: Tape, second: Tape) -> ValueError:
    return ValueError(
        f"{instruction.name}: the arrays are on different devices, {first.device.name} and "
        f"{second.device.name}; move one with .to_device()"
    )


def upload(tape: Tape, host: NDArray[Any]) -> Cell:
    """A cell with a copy of a C-contiguous array."""
    with tape.lock:
        tape.note_memory(host.nbytes)
    value = Value(host.size, host.dtype)
    value.buffer = tape.queue.upload(host)
    if trace := current.get().trace:
        trace.uploads[value] = host.copy()
    return Cell(tape, value)


def require(cell: Cell, flag: Cell, error: Exception) -> None:
    """Reading the cell's value, or anything derived from it, raises `error` if `flag` is true."""
    with cell.tape.lock:
        cell.value.checks += (check := Check(flag, error),)
        if trace := current.get().trace:
            trace.touch(cell)
            trace.checks.append((cell.value, flag.value, check))
