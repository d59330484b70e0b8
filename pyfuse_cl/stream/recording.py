"""Adds ops, checks and effects to a tape. Every op passes through here, so each step counts."""

from __future__ import annotations

from functools import cache
from typing import Any

from numpy.typing import NDArray

from pyfuse_cl.events import open_records, recorded
from pyfuse_cl.graph import Kind, Options
from pyfuse_cl.operation import Operation, Structure, flat_operation
from pyfuse_cl.promotion import FLOAT64
from pyfuse_cl.stream.arrivals import Arrival, receive
from pyfuse_cl.stream.cells import Cell, another_cell, new_cell, value_in
from pyfuse_cl.stream.context import current, forbid_replay
from pyfuse_cl.stream.effects import Effect, Inputs, Parts, Run
from pyfuse_cl.stream.flushing import flush_cells, stored
from pyfuse_cl.stream.known import HOLDERS, fold, folder_of, pass_mirror_on
from pyfuse_cl.stream.limits import note_memory, submit_oldest
from pyfuse_cl.stream.sharing import write_shared
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Check, Mirror, Value, new_value
from pyfuse_cl.thresholds import FEW_ITEMS, MIRRORED_BYTES

_UPDATE = Kind.UPDATE
_stream = current.get
_records = open_records


def record(
    tape: Tape, operation: Operation, inputs: tuple[Any, ...], offsets: tuple[int, ...]
) -> Cell:
    """A cell for the operation's result. The inputs are cells and scalars, each with an offset."""
    stream = _stream()
    options, trace = stream.options, stream.trace
    with tape.lock:
        if len(tape.pending) >= tape.limit and trace is None:
            submit_oldest(tape)
        cell = new_cell(tape, add(tape, operation, inputs, offsets, options, stream.number, True))
    if trace is not None:
        trace.note(cell, False, operation, inputs, offsets, options)
    return cell


def known_cell(tape: Tape, like: Structure, number: Any) -> Cell | None:
    """A cell for a result that the host has worked out. None in a trace, which must log its op."""
    stream = _stream()
    if number is None or stream.trace is not None:
        return None
    value = new_value(1, like.dtype, like.itemsize)
    value.number = number
    return new_cell(tape, value)


def write(
    cell: Cell, operation: Operation, inputs: tuple[Any, ...], offsets: tuple[int, ...]
) -> None:
    """Make the operation's result the cell's value."""
    stream = _stream()
    options, trace = stream.options, stream.trace
    tape = cell.tape
    with tape.lock:
        if len(tape.pending) >= tape.limit and trace is None:
            submit_oldest(tape)
        overwrite(cell, operation, inputs, offsets, options, stream.number, True)
    if trace is not None:
        trace.note(cell, True, operation, inputs, offsets, options)


def overwrite(
    cell: Cell,
    operation: Operation,
    inputs: tuple[Any, ...],
    offsets: tuple[int, ...],
    options: Options,
    stream: int,
    may_fold: bool,
) -> None:
    """`write`, under the tape's lock."""
    if cell.held is None:
        cell = cell.storage
    old = value_in(cell)
    value = add(
        cell.tape, operation, inputs, offsets, options, stream, may_fold and not cell.shared
    )
    for source in value.inputs:
        if source is old:
            value.overwrites = True
    if cell.shared:
        write_shared(cell, value)
        return
    if operation.points == 1 and operation.structure.kind is _UPDATE:
        number = value.inputs[1]
        if type(number) is not Value and value.overwrites:
            pass_mirror_on(old, value, offsets[0], number)
    cell.assign(value)


def add(
    tape: Tape,
    operation: Operation,
    inputs: tuple[Any, ...],
    offsets: tuple[int, ...],
    options: Options,
    stream: int,
    may_fold: bool,
) -> Value:
    """The operation's result. The caller holds the tape's lock until a cell points to it."""
    if _records:
        recorded()
    tape.ops += 1
    tape.points += operation.points
    if len(inputs) == 2:
        inputs = (_captured(tape, operation, inputs[0]), _captured(tape, operation, inputs[1]))
    elif len(inputs) == 1:
        inputs = (_captured(tape, operation, inputs[0]),)
    else:
        inputs = tuple([_captured(tape, operation, operand) for operand in inputs])
    structure = operation.structure
    value = new_value(operation.size, structure.dtype, structure.itemsize)
    if structure.is_scalar_map and may_fold:
        value.number = fold(structure, inputs, offsets, 0)
        if value.number is not None:
            return value
    if tape.is_narrow and structure.uses_float64:
        raise _lacks_float64(tape)
    for operand in inputs:
        if type(operand) is Value:
            source: Value = operand
            if source.number is not None and (may_fold or source.buffer is None):
                replaced = list(inputs)
                operation = _with_numbers(tape, operation, replaced, options, stream)
                inputs = tuple(replaced)
                break
    if options is not tape.usual_options:
        options = _in_program_order(tape, operation, options)
    value.operation, value.inputs, value.offsets = operation, inputs, offsets
    value.options, value.stream = options, stream
    if not structure.unwritten:
        tape.pending.append(value)
    return value


def _captured(tape: Tape, operation: Operation, operand: Any) -> Any:
    if not isinstance(operand, Cell):
        return operand
    cell: Cell = operand
    if cell.tape is not tape:
        raise _mixed_devices(operation, tape, cell.tape)
    return value_in(cell)


def _with_numbers(
    tape: Tape, operation: Operation, inputs: list[Any], options: Options, stream: int
) -> Operation:
    """Puts a scalar, or else a fill, in the place of each input whose number the host has."""
    structure = operation.structure
    for place in range(len(inputs)):
        if type(inputs[place]) is not Value:
            continue
        source: Value = inputs[place]
        if source.number is None:
            continue
        number = None
        if structure.is_map or (place == 1 and structure.kind is _UPDATE):
            number = folder_of(structure).operand(place, source.number)
        if number is None:
            inputs[place] = _filled(tape, source, options, stream)
        else:
            inputs[place] = number
            operation = operation.with_scalar(place)
    return operation


def _filled(tape: Tape, known: Value, options: Options, stream: int) -> Value:
    fill = flat_operation(Kind.MAP, known.dtype, 1)
    return add(tape, fill, (known.number,), (0,), options, stream, False)


def _in_program_order(tape: Tape, operation: Operation, options: Options) -> Options:
    if options.reorder:
        tape.usual_options = options
        return options
    before = tape.pending[-1].operation if tape.pending else None
    if before is None or before.points == operation.points:
        return options
    return _after_break(options)


@cache
def _after_break(options: Options) -> Options:
    return options._replace(after_break=True)


def _mixed_devices(operation: Operation, first: Tape, second: Tape) -> ValueError:
    return ValueError(
        f"{operation.structure.name}: the arrays are on different devices, {first.device.name} and "
        f"{second.device.name}; move one with .to_device()"
    )


def _lacks_float64(tape: Tape) -> TypeError:
    return TypeError(f"it needs float64, which {tape.device.name} lacks")


def upload(tape: Tape, host: NDArray[Any]) -> Cell:
    """A cell with a copy of a flat, contiguous array."""
    if tape.is_narrow and host.dtype == FLOAT64:
        raise _lacks_float64(tape)
    with tape.lock:
        note_memory(tape, host.nbytes)
    value = new_value(host.size, host.dtype, host.itemsize)
    value.buffer = tape.queue.upload(host)
    if 0 < host.nbytes <= MIRRORED_BYTES and host.dtype in HOLDERS:
        value.mirror = Mirror(0, host.copy())
    cell = new_cell(tape, value)
    trace = current.get().trace
    if trace is not None:
        trace.keep(cell)
    if trace is None or not host.size:
        return cell
    # Each replay gets a copy of its own, which it may write to.
    return record(tape, flat_operation(Kind.MAP, host.dtype, host.size, host.dtype), (cell,), (0,))


def constant(tape: Tape, host: NDArray[Any]) -> Cell:
    """`upload` of a few numbers that will only be read, outside a trace. The latest are kept."""
    key = (host.dtype, host.tobytes())
    kept = tape.constants.get(key)
    if kept is None:
        if len(tape.constants) >= 2 * FEW_ITEMS:
            tape.constants.clear()
        cell = upload(tape, host)
        tape.constants[key] = cell.value, cell.claim  # The cell would keep the tape alive.
        return cell
    return another_cell(tape, kept[0])


def require(cell: Cell, flag: Cell, error: Exception) -> None:
    """Reading the cell's value, or anything derived from it, raises `error` if `flag` is true."""
    stream = current.get()
    with cell.tape.lock:
        value = cell.value
        if value.number is not None:
            cell.storage.assign(value := _filled(cell.tape, value, stream.options, stream.number))
        value.checks += (Check(flag.value, error),)
        value.mirror = value.span = value.picked = None
    if stream.trace is not None:
        stream.trace.note_check(cell, flag, error)


def record_effect(effect: Effect, parts: Parts) -> dict[int, Cell]:
    """Submits what computes the parts, and starts the effect. No tape's lock may be held.

    Ops on the cells of its outputs can be recorded at once. They run once those have arrived.
    """
    stream, tape, cells = current.get(), effect.tape, {}
    arrival = Arrival(stream.rank)
    try:
        outputs = effect.start(_inputs_of(parts, effect.on_device()), arrival)
    except BaseException:
        forbid_replay("a collective or a move raised an error in it")
        raise
    for number, (size, dtype) in outputs.items():
        value = new_value(size, dtype, dtype.itemsize)
        with tape.lock:
            receive(tape.arriving)
            tape.arriving[value] = arrival, number
            cells[number] = new_cell(tape, value)
    if stream.trace is not None:
        stream.trace.note_effect(effect, parts, cells)
    return cells


def _inputs_of(parts: Parts, on_device: bool) -> Inputs:
    """An error is left to the effect: a rank still takes its turn, to tell the others why."""
    inputs = Inputs()
    try:
        flush_cells([run.cell for part in parts for run in part if run.size])
        for part in parts:
            tape = part[0].cell.tape
            nbytes = sum([run.size * run.cell.dtype.itemsize for run in part])
            staging = None if on_device else tape.queue.staging.take(nbytes)
            with tape.lock:
                for cell, start, size in part:
                    if size:
                        buffer, itemsize = stored(cell), cell.dtype.itemsize
                        inputs.checks += cell.value.checks
                        if staging is not None:
                            staging.append(buffer, start * itemsize, size * itemsize)
                    if on_device:  # A trace would take the cell itself for state that was kept.
                        inputs.kept.append(Run(another_cell(tape, cell.value), start, size))
                if staging is not None:
                    tape.queue.submit()
                    inputs.staged.append(staging)
            inputs.queue, inputs.nbytes = tape.queue, inputs.nbytes + nbytes
    except Exception as error:
        inputs.error = error.with_traceback(None)
    return inputs
