"""Runs a blueprint of either tier, on any window that its guards accept."""

from __future__ import annotations

import contextlib
import math
import struct
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfuse_cl.codegen.blueprint import Blueprint, BlueprintStep, KernelCall
from pyfuse_cl.errors import DeviceError, LaunchError
from pyfuse_cl.formulas import Formulas
from pyfuse_cl.planning import Planner
from pyfuse_cl.ready.assembly import Assembled
from pyfuse_cl.runtime import CompiledKernel, LoopLimitError, Queue
from pyfuse_cl.stream.values import Value

_GROUP_OFFSET = struct.Struct("=q")
_NEVER = math.inf
_PATIENCE_SECONDS = 0.25  # after Ctrl-C, for a driver that takes a launch only as another ends


def _check_group_size(kernel: CompiledKernel, group_size: int, label: str, queue: Queue) -> None:
    # NVIDIA reports 256 for every kernel, and launches the size that it was built for.
    if kernel.max_group_size < group_size and not queue.target.inline_ptx:
        raise LaunchError(
            f"{label} needs groups of {group_size}, "
            f"and {queue.device.name} allows it {kernel.max_group_size}"
        )


class _BuiltCall:
    def __init__(self, call: KernelCall, kernel: CompiledKernel, takes_offset: bool) -> None:
        self.kernel, self.takes_offset, self.at_once = kernel, takes_offset, call.groups_at_once
        self.buffers, self.scalars = list(call.buffers), list(call.scalars)
        self.first, self.end = call.first, call.end
        self.group_size, self.label = call.group_size, call.label
        self.pack_sizes = struct.Struct(call.size_format).pack
        self.pack_scalars = struct.Struct(call.scalar_format).pack
        self.dtypes = [np.dtype(name) for name in call.dtypes]
        # `struct` cannot round to float16 in a float32 field.
        self.rounds_first = "float16" in call.dtypes or "bool" in call.dtypes

    def take_sizes(self, table: list[int]) -> None:
        self.groups, self.bytes_moved = table[self.first], table[self.first + 1]
        self.sizes = self.pack_sizes(*table[self.first + 2 : self.end])
        self.launches = max(-(-self.groups // self.at_once), 1) if self.at_once else 1

    def launch(self, number: int, slots: list[Any], scalars: list[Any]) -> None:
        """Makes one of its `launches`."""
        constants, groups, moved = self.constants(scalars), self.groups, self.bytes_moved
        if self.takes_offset:
            offset = number * self.at_once
            constants = _GROUP_OFFSET.pack(offset) + constants
            if self.launches > 1:
                groups = min(self.at_once, groups - offset)
                moved = moved * (offset + groups) // self.groups - moved * offset // self.groups
        buffers = [slots[slot] for slot in self.buffers]
        self.kernel.launch(buffers, constants, groups, self.group_size, self.label, moved)

    def constants(self, scalars: list[Any]) -> bytes:
        """The launch's by-value argument."""
        if not self.scalars:
            return self.sizes
        own = [scalars[slot] for slot in self.scalars]
        if not self.rounds_first:
            try:
                return self.sizes + self.pack_scalars(*own)
            except (struct.error, OverflowError, TypeError):
                pass  # a float that rounds to infinity, or a scalar of another kind
        return self.sizes + self.pack_scalars(*_converted(own, self.dtypes))


def _converted(scalars: Sequence[Any], dtypes: Sequence[np.dtype[Any]]) -> list[Any]:
    with np.errstate(all="ignore"):
        return [dtype.type(x).item() for x, dtype in zip(scalars, dtypes, strict=True)]


class _BuiltStep:
    def __init__(
        self, step: BlueprintStep, kernels: Sequence[CompiledKernel], splits: bool
    ) -> None:
        self.calls = [_BuiltCall(call, kernels[call.kernel], splits) for call in step.calls]
        self.allocations, self.scratch = list(step.allocations), list(step.scratch)
        self.reuses = [(slot, source) for slot, source in step.reuses]
        self.copies = [(slot, source) for slot, source in step.copies]
        self.cleared, self.outputs = list(step.cleared), list(step.outputs)
        self.released, self.harmless = list(step.released), self.calls[: step.harmless]


class Executable:
    """Its kernels are loaded when it first fits a window."""

    def __init__(
        self, blueprint: Blueprint, planner: Planner, fallback: int, ready: Assembled | None
    ) -> None:
        self.blueprint, self.fallback, self._planner = blueprint, fallback, planner
        self._queue, self._seconds = planner.queue, blueprint.seconds
        self._ready, self.loss = ready, 0.0 if ready is None else ready.loss
        self._constants: bytes | None = None  # with which the interpreter's code was last sent
        self._formulas = Formulas(blueprint.words, blueprint.table)
        self._steps: list[_BuiltStep] = []
        self._bound: list[int] | None = None
        self.runs = 0

    def _load(self) -> None:
        blueprint, queue = self.blueprint, self._queue
        kernels, splits = self._planner.kernels(blueprint), queue.target.longest_launch > 0
        steps = [_BuiltStep(step, kernels, splits) for step in blueprint.steps]
        self._calls = [call for step in steps for call in step.calls]
        for call in self._calls:
            _check_group_size(call.kernel, call.group_size, call.label, queue)
        self._spare: list[Any] = [None] * (max([len(own.scratch) for own in blueprint.steps]) + 2)
        self._steps = steps

    def fits(self, numbers: list[int]) -> bool:
        """Whether it holds for these numbers. If so, it is ready to run with them."""
        if numbers is self._bound or numbers == self._bound:
            self._bound = numbers
            return True
        if self._formulas.words:
            self._bound = None
            if not self._formulas.fit(numbers):
                return False
        elif numbers != self.blueprint.numbers:
            return False
        if not self._steps:
            self._load()
        for call in self._calls:
            call.take_sizes(self._formulas.table)
        self._bound = numbers
        return True

    def _send_code(self, ready: Assembled, scalars: list[Any]) -> None:
        constants = ready.constants(scalars)
        if constants != self._constants:
            self._spare[-2:] = self._queue.unused_buffer(), self._queue.send(constants + ready.code)
            self._constants = constants

    def run(self, values: list[Value], scalars: list[Any], end: int) -> None:
        """Each step's results are given to their values at once, so a failure loses nothing.

        Launches take the host little time, so once `runs` has risen, Ctrl-C waits for them all.
        """
        if self._ready is not None and self._ready.code:
            self._send_code(self._ready, scalars)
        slots: list[Any] = [value.buffer for value in values]
        slots += self._spare
        self._queue.expect(self._seconds)
        try:
            self.runs += 1
            self._step, self._launched = 0, -1  # what the queue had launched before the step
            self._advance(values, slots, scalars, end, _NEVER)
        except BaseException as error:
            if not is_refusal(error):
                self._queue.commands.interrupted = True
                with contextlib.suppress(DeviceError, MemoryError):
                    self._advance(values, slots, scalars, end, time.monotonic() + _PATIENCE_SECONDS)
            raise

    def broke_off(self) -> bool:
        return self._step < len(self._steps)

    def _advance(
        self, values: list[Value], slots: list[Any], scalars: list[Any], end: int, deadline: float
    ) -> None:
        """Goes on from wherever the run has got to."""
        commands = self._queue.commands
        while self._step < len(self._steps):
            step = self._steps[self._step]
            if self._launched < 0:
                self._prepare(step, values, slots)
                self._launched = commands.launches
            made, before_last = commands.launches - self._launched, self._launched
            for call in step.harmless:
                before_last += call.launches
            try:
                for call in step.calls:
                    for number in range(made, call.launches):
                        call.launch(number, slots, scalars)
                        if call.launches > 1:
                            commands.flush()  # A watchdog times all that is submitted together.
                            if number + 1 < call.launches and time.monotonic() > deadline:
                                raise DeviceError("Ctrl-C broke off a long update of this array")
                    made = max(made - call.launches, 0)
            except (DeviceError, MemoryError) as error:
                # Until a call that works in place starts, the step's inputs are whole.
                if commands.launches > before_last or isinstance(error, LoopLimitError):
                    for _, source in step.reuses:
                        value = values[source]
                        if not value.stays:
                            value.fail(type(error)(*error.args))
                raise
            for slot in step.outputs:
                value = values[slot]
                if not value.stays or value.last_use >= end:
                    value.store(slots[slot])
            self._step, self._launched = self._step + 1, -1
            for slot in step.released:
                value = values[slot]
                slots[slot] = value.buffer = None

    def _prepare(self, step: _BuiltStep, values: list[Value], slots: list[Any]) -> None:
        queue = self._queue
        allocate = queue.allocate
        for slot in step.allocations:
            value = values[slot]
            slots[slot] = allocate(value.nbytes)
        for slot in range(len(step.scratch)):
            slots[len(values) + slot] = allocate(self._formulas.table[step.scratch[slot]])
        for slot, source in step.reuses:
            slots[slot] = slots[source]
        for slot, source in step.copies:
            queue.copy(slots[source], slots[slot], values[slot].nbytes)
        for slot in step.cleared:
            queue.clear(slots[slot], values[slot].nbytes)


def is_refusal(error: BaseException) -> bool:
    """Anything else may be what a signal's handler raised, at any point."""
    return isinstance(error, DeviceError | MemoryError)
