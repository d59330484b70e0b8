"""Runs small ops with no plan: writes them out as code, and launches the interpreter on it."""

from __future__ import annotations

import contextlib
import itertools
import math
import struct
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from pyfuse_cl.codegen.interpreter import BUFFERS, Case, group_size
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.graph import DType, Kind
from pyfuse_cl.operation import Operation, flat_operation
from pyfuse_cl.runtime import Buffer, CompiledKernel, LoopLimitError, Queue
from pyfuse_cl.stream.execution import is_refusal
from pyfuse_cl.stream.translation import GPU_TERM_SECONDS, CodeStep, Translation, Translator
from pyfuse_cl.stream.values import Value

LABEL = "interpreted"
CODE_WORDS = 2**16
LONGEST_SECONDS = 0.01  # of one batch, so that a watchdog or a Ctrl-C does not wait for more
_MOST_OPEN = 80  # values that wait for a reader: past this, a batch is not worth lengthening
_MOST_LATER_CASES = 16
_SLOTS = BUFFERS - 2  # for arrays
_LARGEST_ARRAY = 2**29  # elements, so that every address fits in 32 bits
_NEVER = math.inf
_FLOAT64, _FLOAT32, _INT64 = np.dtype("float64"), np.dtype("float32"), np.dtype("int64")
_RANGE = struct.Struct("=ii")
_UPDATE = Kind.UPDATE
_STAMPS = itertools.count(-1, -1)  # They count down, so they never meet a window's.

# A value's `position`, while a batch is measured
_STORED = 0
_OPEN = 1
_CLOSED = 2
# and while it is encoded, where it is the value's buffer.
_CODE = 0
_TEMPORARIES = 1
_FREED = -1

Build = Callable[[Collection[Case]], tuple[CompiledKernel, dict[Case, int]]]
"""Gives an interpreter that has at least these cases, and the number of each."""


def _works_in_place(value: Value, base: Value) -> bool:
    """Whether an update or a scatter may write into the memory of its first input."""
    if base.last_use != value.index or (base.index < 0 and base.operation is not None):
        return False
    if base.stays:  # The end of a batch may yet store it for good.
        return False
    assert value.operation is not None
    if value.operation.structure.kind is not _UPDATE:
        for source in value.inputs[1:]:
            if source is base:
                return False
    return True


def _overlaps_its_source(value: Value, operation: Operation) -> bool:
    if value.inputs[1] is not value.inputs[0] or operation.points == 1:
        return False
    reach = 0
    for axis in range(len(operation.shape)):
        for strides in operation.strides:
            assert strides is not None
            extent, stride = operation.shape[axis], strides[axis]
            reach += abs(stride) * (extent - 1)
    return bool(abs(value.offsets[0] - value.offsets[1]) <= reach)


class Interpreter:
    """Use it under the tape's lock, on values that a `Selector` has just chosen."""

    def __init__(self, queue: Queue, build: Build) -> None:
        target = queue.target
        self._queue, self._build = queue, build
        self._translator, self._group_size = Translator(target), group_size(target)
        self._longest = target.loop_limit * GPU_TERM_SECONDS / 4 or LONGEST_SECONDS
        self._most_bytes = min(2**26, target.memory_bytes // 64, target.max_buffer_bytes // 8)
        self._kernel: CompiledKernel | None = None
        self._unused: Buffer | None = None  # for the spare arguments, which then need no setting
        self._codes: dict[Case, int] = {}
        self._generation = 1
        self._stamp = 0
        self._memory = memoryview(bytearray(4 * CODE_WORDS))
        self._words, self._longs = self._memory.cast("i"), self._memory.cast("q")
        self._floats, self._doubles = self._memory.cast("f"), self._memory.cast("d")

    def seconds(self, value: Value) -> float:
        """An estimate for one op, which is infinite if it cannot be interpreted."""
        operation = value.operation
        assert operation is not None
        if not (value.options[0] and value.options[1]):  # `fuse` and `reorder` promise kernels.
            return _NEVER
        for operand in value.inputs:
            if type(operand) is Value:
                source: Value = operand
                if source.size > _LARGEST_ARRAY:
                    return _NEVER
                if (
                    source.index < 0
                    and source.operation is not None
                    and not (
                        operation.structure.is_map
                        or (operation.structure.writes and source is value.inputs[0])
                    )
                ):
                    return _NEVER  # It reads what was never written, and not as one scalar could.
        seconds = self._translator.translation(operation).seconds
        if operation.structure.writes and self._needs_copy(value):
            seconds += self._copying(value).seconds
        return seconds if seconds <= self._longest else _NEVER

    def _needs_copy(self, value: Value) -> bool:
        base: Value = value.inputs[0]
        return not _works_in_place(value, base) and (base.index >= 0 or base.operation is None)

    def _copying(self, value: Value) -> Translation:
        return self._translator.translation(
            flat_operation(Kind.MAP, value.dtype, value.size, value.dtype)
        )

    def _translation(self, value: Value) -> Translation:
        operation = value.operation
        assert operation is not None
        if operation.structure.kind is _UPDATE and _overlaps_its_source(value, operation):
            return self._translator.through_copy(operation)
        return self._translator.translation(operation)

    def prepare(self, chosen: list[Value], start: int, end: int) -> None:
        """Makes sure of an interpreter for these ops, each of which has a finite estimate.

        A build costs far more than a case does, so it provides for the rest of the flush too.
        """
        for index in range(start, end):
            value = chosen[index]
            assert value.operation is not None
            known = self._has_cases(self._translator.translation(value.operation))
            if known and value.operation.structure.writes and self._needs_copy(value):
                known = self._has_cases(self._copying(value))
            if not known:
                self._rebuild(chosen, start, end)
                return

    def _rebuild(self, chosen: list[Value], start: int, end: int) -> None:
        later: dict[Case, None] = {}
        for index in range(end, len(chosen)):
            if len(later) < _MOST_LATER_CASES and self.seconds(chosen[index]) < _NEVER:
                cases = self.cases(chosen, index, index + 1)
                later.update(dict.fromkeys([case for case in cases if not case.is_dear]))
        self._kernel, self._codes = self._build(self.cases(chosen, start, end).union(later))
        self._generation += 1

    def cases(self, chosen: list[Value], start: int, end: int) -> set[Case]:
        found: set[Case] = set()
        for index in range(start, end):
            value = chosen[index]
            assert value.operation is not None
            for step in self._translator.translation(value.operation).steps:
                found.add(step.case)
            if value.operation.structure.writes and self._needs_copy(value):
                found.add(self._copying(value).steps[0].case)
        return found

    def _has_cases(self, translation: Translation) -> bool:
        if translation.generation != self._generation:
            for step in translation.steps:
                if step.case not in self._codes:
                    return False
            translation.generation = self._generation
        return True

    def run_batch(self, chosen: list[Value], start: int, end: int) -> None:
        """Runs prepared ops, up to where `batch_end` has just said."""
        self._stamp = next(_STAMPS)
        self._slots: list[Any] = [None, None]
        self._free: dict[int, list[int]] = {}
        self._launches: list[tuple[int, int]] = []  # where each starts, and its work-groups
        self._length = self._top = 0
        inputs: list[Value] = []
        overwritten: list[Value] = []
        for index in range(start, end):
            self._encode(chosen[index], inputs, overwritten)
        self._send()
        before = self._queue.commands.launches
        try:
            self._launch(before, overwritten)
            self._store(chosen, start, end, inputs)
        except BaseException as error:
            if not is_refusal(error):  # A batch works in place, so Ctrl-C waits for all of it.
                with contextlib.suppress(DeviceError, MemoryError):
                    self._launch(before, overwritten)
                    self._store(chosen, start, end, inputs)
            raise
        self._slots = []

    def _store(self, chosen: list[Value], start: int, end: int, inputs: list[Value]) -> None:
        for index in range(start, end):
            value = chosen[index]
            if value.last_use >= end:
                value.store(self._slots[value.position])
        for value in inputs:
            if value.last_use < end:
                value.buffer = None

    def batch_end(self, chosen: list[Value], start: int, end: int) -> int:
        """The end of as many ops as one launch has room for.

        It sets the `age` of each value that needs a buffer of its own.
        """
        self._stamp = next(_STAMPS)
        stamp, best = self._stamp, start + 1
        stored = waiting = words = nbytes = 0
        seconds = self._seconds = 0.0
        for index in range(start, end):
            value = chosen[index]
            operation = value.operation
            assert operation is not None
            translation = self._translator.translation(operation)
            words += 3 * translation.words if operation.structure.writes else translation.words
            seconds += translation.seconds
            for operand in value.inputs:
                if type(operand) is not Value:
                    continue
                source: Value = operand
                if source.placed != stamp:
                    source.placed = stamp
                    source.position = _CLOSED if source.buffer is None else _STORED
                    stored += source.buffer is not None
                elif source.position == _OPEN and source.last_use == index:
                    source.position = _CLOSED
                    waiting -= 1
            value.placed, value.age, value.position = stamp, 0, _OPEN
            if operation.structure.writes and _works_in_place(value, value.inputs[0]):
                source = value.inputs[0]
                if source.position == _STORED:
                    value.position = _STORED
            else:
                nbytes += value.nbytes
            waiting += value.position == _OPEN
            full = words > CODE_WORDS or seconds > self._longest or nbytes > self._most_bytes
            if full or stored > _SLOTS or waiting > _MOST_OPEN:
                break
            if stored + waiting <= _SLOTS:
                best, self._seconds = index + 1, seconds
        for index in range(best - 1, start - 1, -1):
            value = chosen[index]
            if value.last_use >= best or value.age:
                value.age = 1
                assert value.operation is not None
                if value.operation.structure.writes and _works_in_place(value, value.inputs[0]):
                    source = value.inputs[0]
                    source.age = 1
        return best

    def _encode(self, value: Value, inputs: list[Value], overwritten: list[Value]) -> None:
        operation = value.operation
        assert operation is not None
        for operand in value.inputs:
            if type(operand) is Value:
                source: Value = operand
                if source.placed != self._stamp:
                    self._place_input(source, inputs)
        value.placed, shift, taken = self._stamp, 0, None
        if operation.structure.writes and _works_in_place(value, value.inputs[0]):
            taken = source = value.inputs[0]
            value.position, value.address = source.position, source.address
            if source.buffer is not None:
                overwritten.append(source)
        elif value.age:
            value.position, value.address = len(self._slots), 0
            self._slots.append(self._queue.allocate(value.nbytes))
        else:
            value.position = _TEMPORARIES
            value.address = self._take(value.nbytes) // value.itemsize
        if operation.structure.writes:
            shift = value.offsets[0]
            if self._needs_copy(value):
                self._emit(self._copying(value).steps[0], value, (0,), 0, 0)

        translation = self._translation(value)
        nbytes = translation.temporary * value.itemsize
        between = self._take(nbytes) if nbytes else 0
        for step in translation.steps:
            self._emit(step, value, value.offsets, shift, between // value.itemsize)
        if nbytes:
            self._give_back(between, nbytes)
        for operand in value.inputs:
            if type(operand) is Value and operand is not taken:
                source = operand
                if source.position == _TEMPORARIES and source.last_use == value.index:
                    source.position = _FREED
                    self._give_back(source.address * source.itemsize, source.nbytes)

    def _place_input(self, source: Value, inputs: list[Value]) -> None:
        source.placed, source.position, source.address = self._stamp, len(self._slots), 0
        if source.buffer is not None:
            self._slots.append(source.buffer)
            inputs.append(source)
        else:
            source.position = _CODE  # Nothing was ever written to it, and it reads as zeros.

    def _take(self, nbytes: int) -> int:
        """Where among the temporaries some bytes can lie."""
        size = 16
        while size < nbytes:
            size *= 2
        free = self._free.get(size)
        if free:
            return free.pop()
        alignment = min(size, 128)
        start = (self._top + alignment - 1) & -alignment
        self._top = start + size
        return start

    def _give_back(self, start: int, nbytes: int) -> None:
        size = 16
        while size < nbytes:
            size *= 2
        free = self._free.get(size)
        if free is None:
            self._free[size] = [start]
        else:
            free.append(start)

    def _emit(
        self, step: CodeStep, value: Value, offsets: tuple[int, ...], shift: int, between: int
    ) -> None:
        """Spelt in numbers: the layout of a step is that of codegen/interpreter.py."""
        if step.generation != self._generation:
            step.code, step.generation = self._codes[step.case], self._generation
        first = end = self._length
        for word in step.words:
            self._words[end] = word
            end += 1
        slots = 0
        for role in range(4):
            place, slot = step.places[role], _CODE
            if place == -1:  # the result
                slot = value.position
                self._words[first + 6 + role] += value.address + shift
            elif place == -2:  # between two of the op's steps
                slot = _TEMPORARIES
                self._words[first + 6 + role] += between
            elif place >= 0 and type(value.inputs[place]) is Value:
                source: Value = value.inputs[place]
                slot = source.position
                if slot == _CODE:
                    end = self._add_zero(first, end, role, source.itemsize)
                else:
                    offset = offsets[place]
                    self._words[first + 6 + role] += source.address + offset
            elif place >= 0:
                assert value.operation is not None
                dtype = value.operation.structure.dtypes[place]
                self._words[first + 6 + role] = self._add_scalar(end, value.inputs[place], dtype)
                end += 2
            slots |= slot << 8 * role
        self._words[first], self._words[first + 1], self._words[first + 5] = (
            step.code,
            end - first,
            slots,
        )
        self._length = end
        if step.groups > 1 or not self._launches or self._launches[-1][1] > 1:
            self._launches.append((first, step.groups))

    def _add_zero(self, first: int, end: int, role: int, itemsize: int) -> int:
        """Makes an operand a scalar zero, by clearing every stride that it has."""
        for loop in range(self._words[first + 3]):
            self._words[first + 15 + 5 * loop + role] = 0
        self._words[first + 6 + role] = 4 * end // itemsize
        self._longs[end // 2] = 0
        return end + 2

    def _add_scalar(self, at: int, scalar: Any, dtype: DType) -> int:
        """Puts a scalar in the two words from `at`. Returns where it is, in elements."""
        if type(scalar) is float or (type(scalar) is int and -(2**53) <= scalar <= 2**53):
            if dtype is _FLOAT64:
                self._doubles[at // 2] = scalar
                return at // 2
            if dtype is _FLOAT32 and -3e38 < scalar < 3e38:
                self._floats[at] = scalar
                return at
            if dtype is _INT64 and type(scalar) is int:
                self._longs[at // 2] = scalar
                return at // 2
        if type(scalar) is not dtype.type:
            with np.errstate(all="ignore"):
                scalar = dtype.type(scalar)
        self._longs[at // 2] = int.from_bytes(scalar.tobytes(), "little", signed=True)
        return int(4 * at // dtype.itemsize)

    def _send(self) -> None:
        queue, slots = self._queue, self._slots
        slots[_CODE] = slots[_TEMPORARIES] = queue.send(self._memory[: 4 * self._length])
        if self._top:
            slots[_TEMPORARIES] = queue.allocate(1 << (self._top - 1).bit_length())
        if self._unused is None:
            self._unused = queue.pool.allocate(1, reported=False)
        slots += [self._unused] * (BUFFERS - len(slots))
        queue.expect(self._seconds)

    def _launch(self, before: int, overwritten: list[Value]) -> None:
        """Those launches that have not been made since the queue had made `before`."""
        slots, kernel = self._slots, self._kernel
        assert kernel is not None
        for number in range(self._queue.commands.launches - before, len(self._launches)):
            first, groups = self._launches[number]
            end = (
                self._launches[number + 1][0] if number + 1 < len(self._launches) else self._length
            )
            try:
                kernel.launch(slots, _RANGE.pack(first, end), groups, self._group_size, LABEL, 0)
            except (DeviceError, MemoryError) as error:
                if number or isinstance(error, LoopLimitError):
                    for value in overwritten:
                        value.fail(type(error)(*error.args))
                raise
