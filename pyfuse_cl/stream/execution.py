"""A plan with its kernels built, ready to run on any values of the same form."""

from __future__ import annotations

import copy
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyfuse_cl.codegen.launch import Launch, launches
from pyfuse_cl.errors import DeviceError, LaunchError
from pyfuse_cl.fusion.plan import Plan, Step
from pyfuse_cl.fusion.sliding import Slack
from pyfuse_cl.fusion.window import SCALAR, Window
from pyfuse_cl.graph import DType
from pyfuse_cl.runtime import Kernel, LoopLimitError, Queue
from pyfuse_cl.stream.values import Value
from pyfuse_cl.target import Target

LABEL_OPS = 6


@dataclass(slots=True)
class _Call:
    kernel: Kernel
    buffers: list[int]  # nodes, and after them the step's scratch buffers
    sizes: bytes
    offsets: list[tuple[int, str, int]]  # where in `sizes`, in what format, into which node
    pack: Callable[..., bytes]
    scalars: list[int]
    dtypes: list[DType]
    rounds_first: bool  # `struct` cannot round to float16 in a float32 field
    groups: int
    group_size: int
    label: str
    bytes_moved: int


@dataclass(slots=True)
class _Step:
    allocations: list[tuple[int, int]]  # slot, bytes
    reuses: list[tuple[int, int]]  # slot, the slot whose buffer it takes
    copies: list[tuple[int, int, int]]  # slot, source, bytes
    cleared: list[tuple[int, int]]
    calls: list[_Call]
    outputs: list[int]
    released: list[int]


def label(window: Window, step: Step) -> str:
    """The distinct ops of a step, in order."""
    instructions = (window[op].instruction for part in step.parts for op in part.block.members)
    names = list(dict.fromkeys(instruction.name for instruction in instructions if instruction))
    return "+".join(names if len(names) <= LABEL_OPS else [*names[: LABEL_OPS - 1], "..."])


class Executable:
    def __init__(self, plan: Plan, target: Target, queue: Queue) -> None:
        self._queue = queue
        self._plan = plan
        self._slack: Slack | None = None
        window = self._window = plan.window
        uses = (
            (n, k)
            for n, node in enumerate(window)
            for k, x in enumerate(node.inputs)
            if x == SCALAR
        )
        self._scalar_slots = {use: slot for slot, use in enumerate(uses)}
        rendered = [launches([part.schedule for part in step.parts], target) for step in plan.steps]
        kernels: dict[tuple[str, bool], Kernel] = {}
        for fast in (False, True):
            sources = {
                launch.source: None
                for step, own in zip(plan.steps, rendered, strict=True)
                for launch in own
                if step.parts[0].schedule.kernel.fast_math is fast
            }
            if sources:
                built = queue.build(list(sources), fast)
                kernels.update(zip(((source.name, fast) for source in sources), built, strict=True))
        self._steps = [
            self._step(step, own, kernels) for step, own in zip(plan.steps, rendered, strict=True)
        ]
        self._calls = [call for step in self._steps for call in step.calls]
        scratch = (len(part.schedule.scratch) for step in plan.steps for part in step.parts)
        self._spare: list[None] = [None] * max(scratch, default=0)

    def _step(
        self, step: Step, rendered: Sequence[Launch], kernels: dict[tuple[str, bool], Kernel]
    ) -> _Step:
        window, parts = self._window, step.parts
        outputs = [output for part in parts for output in sorted(part.block.outputs)]
        reuses = {output: source for part in parts for output, source in part.reuses.items()}
        allocations = [
            (output, window[output].nbytes) for output in outputs if output not in reuses
        ]
        allocations += enumerate(parts[0].schedule.scratch, len(window))
        moved = sum(part.schedule.bytes_moved for part in parts) // len(rendered)
        calls = []
        for launch in rendered:
            kernel = kernels[launch.source.name, parts[0].schedule.kernel.fast_math]
            if kernel.max_group_size < launch.group_size and not self._queue.target.inline_ptx:
                # NVIDIA reports 256 for every kernel, and launches the size that it was built for.
                raise LaunchError(
                    f"{label(window, step)} needs groups of {launch.group_size}, "
                    f"and {self._queue.device.name} allows it {kernel.max_group_size}"
                )
            dtypes = [scalar.dtype for scalar in launch.scalars]
            call = _Call(
                kernel=kernel,
                buffers=[
                    len(window) + slot.number if slot.scratch else parts[part].nodes[slot.number]
                    for part, slot in launch.buffers
                ],
                sizes=launch.sizes,
                offsets=[(at, code, parts[p].nodes[n]) for at, code, p, n in launch.offsets],
                pack=struct.Struct(launch.scalar_format).pack,
                scalars=[self._scalar_slots[parts[p].nodes[n], k] for p, n, k, _ in launch.scalars],
                dtypes=dtypes,
                rounds_first=any(dtype == np.float16 or dtype.kind == "b" for dtype in dtypes),
                groups=launch.groups,
                group_size=launch.group_size,
                label=label(window, step),
                bytes_moved=moved,
            )
            calls.append(call)
        return _Step(
            allocations,
            list(reuses.items()),
            [(n, source, window[n].nbytes) for part in parts for n, source in part.copies.items()],
            [(node, window[node].nbytes) for part in parts for node in part.cleared],
            calls,
            outputs,
            step.released,
        )

    def slid(self, distances: dict[int, int]) -> Executable | None:
        """The same launches with views moved along their tracks, if the plan holds for that."""
        slack = self._slack = self._slack or Slack(self._plan)
        if not slack.allows(distances):
            return None
        moved = copy.copy(self)
        moved._calls = []
        for call in self._calls:
            sizes = bytearray(call.sizes)
            for start, code, node in call.offsets:
                if distance := distances.get(slack.tracks.get(node, -1)):
                    (offset,) = struct.unpack_from(code, sizes, start)
                    struct.pack_into(code, sizes, start, offset + distance)
            moved._calls.append(replace(call, sizes=bytes(sizes)))
        return moved

    def pack(self, scalars: Sequence[Any]) -> list[bytes]:
        """The by-value argument of each launch."""
        return [_constants(call, scalars) if call.scalars else call.sizes for call in self._calls]

    def run(self, values: Sequence[Value], constants: Sequence[bytes]) -> None:
        """Each step's results are given to their values at once, so a failure loses nothing."""
        queue = self._queue
        slots: list[Any] = [value.buffer for value in values]
        slots += self._spare
        packed = iter(constants)
        for step in self._steps:
            for slot, nbytes in step.allocations:
                slots[slot] = queue.allocate(nbytes)
            for slot, source in step.reuses:
                slots[slot] = slots[source]
            for slot, source, nbytes in step.copies:
                queue.copy(slots[source], slots[slot], nbytes)
            for slot, nbytes in step.cleared:
                queue.clear(slots[slot], nbytes)
            try:
                for call in step.calls:
                    call.kernel.launch(
                        [slots[slot] for slot in call.buffers],
                        next(packed),
                        call.groups,
                        call.group_size,
                        call.label,
                        call.bytes_moved,
                    )
                for slot in step.outputs:
                    value = values[slot]
                    value.buffer, value.instruction, value.inputs = slots[slot], None, ()
            except LoopLimitError as error:
                for _, source in step.reuses:
                    values[source].fail(LoopLimitError(*error.args))
                raise
            except (DeviceError, MemoryError):
                raise  # The launch was refused, and only a step's last launch works in place.
            except BaseException as interruption:
                _fail_overwritten(step, values, interruption)
                raise
            for slot in step.released:
                slots[slot] = values[slot].buffer = None


def _constants(call: _Call, scalars: Sequence[Any]) -> bytes:
    own = [scalars[slot] for slot in call.scalars]
    if not call.rounds_first:
        try:
            return call.sizes + call.pack(*own)
        except (struct.error, OverflowError, TypeError):
            pass  # a float that rounds to infinity, or a scalar of another kind: NumPy converts it
    with np.errstate(all="ignore"):
        pairs = zip(own, call.dtypes, strict=True)
        return call.sizes + call.pack(*(dtype.type(x).item() for x, dtype in pairs))


def _fail_overwritten(step: _Step, values: Sequence[Value], interruption: BaseException) -> None:
    """Nobody knows whether the launch ran, and running it twice in place would be wrong."""
    for _, source in step.reuses:
        error = RuntimeError(
            "the computation of this array was interrupted while it worked in place"
        )
        error.__cause__ = interruption
        values[source].fail(error)
