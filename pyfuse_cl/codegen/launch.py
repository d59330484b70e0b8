"""A plan's step in; source, arguments and launch shape out."""

from __future__ import annotations

import hashlib
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.codegen import hooks
from pyfuse_cl.codegen.frame import Frame, Parameter, Slot
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.spelling import register_dtype
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import DType
from pyfuse_cl.target import Target

NAME = "KERNEL_NAME"
_STRUCT_CODES = {"b1": "B", "f4": "f", "f8": "d"} | {
    f"{kind}{size}": code if kind == "i" else code.upper()
    for kind in "iu"
    for size, code in zip((1, 2, 4, 8), "bhiq", strict=True)
}


class Source(NamedTuple):
    name: str
    text: str


class ScalarUse(NamedTuple):
    part: int
    node: int
    operand: int
    dtype: DType


class Launch(NamedTuple):
    """The kernel takes `buffers`, then a struct of `sizes` followed by `scalars`.

    If the target splits long launches, the struct starts with the number of the first work-group.
    """

    source: Source
    groups: int
    group_size: int
    buffers: tuple[tuple[int, Slot], ...]  # each with the part that it belongs to
    sizes: tuple[int, ...]
    scalars: tuple[ScalarUse, ...]
    size_format: str  # for the `struct` module, as is the next
    scalar_format: str


class Member(NamedTuple):
    """One part of a launch: where its work-groups end, and the argument for each of its names."""

    end: str | None
    bindings: Sequence[tuple[Parameter, str]]


class Branch(NamedTuple):
    """Parts with the same body. They differ only in their arguments."""

    body: str
    has_barriers: bool
    start: str | None
    members: Sequence[Member]


def launches(schedules: Sequence[Schedule], target: Target) -> list[Launch]:
    """The launches of one kernel, or the one launch that several independent kernels share."""
    return [_launch(schedules, phase, target) for phase in range(len(schedules[0].phases))]


def _launch(schedules: Sequence[Schedule], phase: int, target: Target) -> Launch:
    library, group_size = Library(target, schedules[0].kernel.fast_math), schedules[0].group_size
    frames = [Frame(schedule.kernel, library) for schedule in schedules]
    alike: dict[tuple[str, tuple[Parameter, ...]], list[int]] = {}
    for part, (frame, schedule) in enumerate(zip(frames, schedules, strict=True)):
        body = hooks.body(frame, schedule, phase)
        alike.setdefault((body, tuple(_parameters(frame))), []).append(part)

    arguments = _Arguments(shared=len(schedules) > 1)
    branches: list[Branch] = []
    groups, end = 0, None
    for (body, _), parts in alike.items():
        start, members = end, []
        for part in parts:
            groups += schedules[part].phases[phase]
            end = arguments.add_end(part, groups)
            members.append(Member(end, arguments.add_frame(part, frames[part])))
        # Work-items that share local memory wait for each other, and no others do.
        branches.append(Branch(body, bool(frames[parts[0]].local_arrays), start, members))

    fields, sizes, scalars, formats = arguments.layout()
    local_arrays: dict[Parameter, int] = {}
    for frame in frames:
        for array, count in frame.local_arrays.items():
            local_arrays[array] = max(count, local_arrays.get(array, 0))
    text = render(
        "kernel.mako",
        name=NAME,
        helpers=library.source(),
        shuffles=any(frame.shuffles for frame in frames),
        subgroup_size=target.subgroup_size * any(frame.shuffles for frame in frames),
        on_cpu=target.kind == "cpu",
        splits_launches=target.longest_launch > 0,
        group_size=group_size,
        index="long" if any(frame.kernel.wide for frame in frames) else "int",
        buffers=arguments.buffers.values(),
        fields=fields,
        local_arrays=local_arrays,
        branches=branches,
    )
    buffers = tuple(arguments.buffers)
    return Launch(named(text), groups, group_size, buffers, sizes, scalars, *formats)


def _parameters(frame: Frame) -> list[Parameter]:
    sizes = [parameter for parameter, _ in frame.sizes.values()]
    return [*frame.buffers.values(), *sizes, *frame.scalars.values()]


class _Arguments:
    """The arguments of a launch. If parts share it, each part's names get its number."""

    def __init__(self, shared: bool) -> None:
        self._shared = shared
        self.buffers: dict[tuple[int, Slot], Parameter] = {}
        self._sizes: list[tuple[Parameter, int]] = []
        self._scalars: list[tuple[Parameter, ScalarUse]] = []

    def _own(self, parameter: Parameter, part: int) -> Parameter:
        return parameter._replace(name=f"{parameter.name}_{part}") if self._shared else parameter

    def add_end(self, part: int, groups: int) -> str | None:
        if not self._shared:
            return None
        self._sizes.append((Parameter("int", f"end_{part}"), groups))
        return f"constants.end_{part}"

    def add_frame(self, part: int, frame: Frame) -> list[tuple[Parameter, str]]:
        bindings = []
        for slot, parameter in frame.buffers.items():
            self.buffers[part, slot] = self._own(parameter, part)
            if self._shared:
                bindings.append((parameter, self._own(parameter, part).name))
        for parameter, value in frame.sizes.values():
            self._sizes.append((self._own(parameter, part), value))
        for expression, parameter in frame.scalars.items():
            scalar = ScalarUse(part, expression.source, expression.number, expression.dtype)
            self._scalars.append((self._own(parameter, part), scalar))
        for parameter in _parameters(frame)[len(frame.buffers) :]:
            bindings.append((parameter, f"constants.{self._own(parameter, part).name}"))
        return bindings

    def layout(self) -> tuple[list[Parameter], Shape, tuple[ScalarUse, ...], tuple[str, str]]:
        """Fields go from wide to narrow in two runs, each padded to 8 bytes, so C adds no gaps."""
        sizes = sorted(self._sizes, key=lambda size: size[0].type != "long")
        codes = "".join("q" if parameter.type == "long" else "i" for parameter, _ in sizes)
        fields = [parameter for parameter, _ in sizes]
        if gap := (-struct.calcsize(f"={codes}") % 8 if sizes or self._scalars else 8):
            fields.append(Parameter("char", f"gap[{gap}]"))
        size_format = f"={codes}{gap}x"
        dtypes = {scalar: register_dtype(scalar.dtype) for _, scalar in self._scalars}
        scalars = sorted(self._scalars, key=lambda entry: -dtypes[entry[1]].itemsize)
        codes = "".join(_STRUCT_CODES[dtypes[scalar].str[1:]] for _, scalar in scalars)
        fields += [parameter for parameter, _ in scalars]
        if tail := -struct.calcsize(f"={codes}") % 8:
            fields.append(Parameter("char", f"tail[{tail}]"))
        ordered = tuple(scalar for _, scalar in scalars)
        return (
            fields,
            tuple(value for _, value in sizes),
            ordered,
            (size_format, f"={codes}{tail}x"),
        )


def named(text: str, stem: str = "fused") -> Source:
    """The kernel that `text` calls `NAME`, named for its content."""
    text = _indented(text)
    if "double" in text and re.search(r"\bdouble|_double", text):
        text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" + text
    if "atom_add(" in text:
        text = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n" + text
    name = f"{stem}_" + hashlib.sha256(text.encode()).hexdigest()[:20]
    return Source(name, text.replace(NAME, name))


def _indented(text: str) -> str:
    """Indent by braces, so that templates and hooks need not know how deep they are."""
    lines, depth, continued = [], 0, False
    for line in filter(None, map(str.strip, text.splitlines())):
        level = depth - line.startswith("}") + (continued and not line.startswith("{"))
        lines.append("    " * level + line)
        depth += line.count("{") - line.count("}")
        continued = not line.endswith((";", "{", "}")) and not line.startswith(
            ("#", "//", "__attr")
        )
    return "\n".join(lines) + "\n"
