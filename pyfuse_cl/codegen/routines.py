"""Prepares sorts and tallies for their templates."""

from __future__ import annotations

import math

import numpy as np

from pyfuse_cl.codegen.frame import Parameter, Slot
from pyfuse_cl.codegen.loop import unravel
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.spelling import literal, register_type, storage_type
from pyfuse_cl.codegen.templating import render_def
from pyfuse_cl.fusion.fusers import sorting
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule
from pyfuse_cl.fusion.fusers.sorting import SortSchedule
from pyfuse_cl.fusion.fusers.tallies import POINTS_PER_ITEM, TallySchedule
from pyfuse_cl.fusion.tuning import ceiling
from pyfuse_cl.graph import DType, Kind


class Routine:
    """The hooks that every routine's template has."""

    def __init__(self, scope: Scope, schedule: RoutineSchedule) -> None:
        self._scope, self._frame, self._kernel = scope, scope.frame, schedule.kernel
        self.instruction = schedule.instruction
        self.index = scope.frame.index
        self.group_size = schedule.group_size
        self._sizes = {
            "chunk": schedule.chunk,
            "points": math.prod(self.instruction.shape),
            "results": self.instruction.size,
        }

    def size(self, name: str) -> str:
        return self._frame.size(name, self._sizes[name])

    def type(self, operand: int) -> str:
        return register_type(self.instruction.operands[operand].dtype)

    @property
    def out(self) -> str:
        return self._frame.array(self._kernel.outputs[0])

    def load(self, operand: int, position: str, into: str) -> str:
        """The prologue hook: an operand at a position in C order."""
        store = self._kernel.stores[operand]
        point = self._scope.inside(unravel(self._frame, position, store.domain))
        statements = point.compute([store.value])
        return f"{{\n{point.opening}\n{statements}\n{into} = {point.value(store.value, 1)};\n}}"

    def store(self, address: str, value: str) -> str:
        return Place(self.out, self.instruction.dtype, (address,)).write(value)

    def scratch(self, number: int, element: str, name: str) -> str:
        """Named for its use, so that passes which differ only in their buffers share a source."""
        self._frame.buffers[Slot(number, True)] = Parameter(f"__global {element} *", name)
        return name

    def local(self, name: str, element: str, count: int) -> str:
        self._frame.local_arrays[Parameter(element, name)] = count
        return name


class Sort(Routine):
    """Elements travel as their own bits, so the sign of a zero survives."""

    def __init__(self, scope: Scope, schedule: SortSchedule, phase: int) -> None:
        super().__init__(scope, schedule)
        self._dtype: DType = self.instruction.operands[0].dtype
        self._bits_dtype: DType = np.dtype(f"u{self._dtype.itemsize}")
        self._digit = schedule.jobs[phase].digit
        self.digits = self._dtype.itemsize
        self.bits = storage_type(self._bits_dtype)
        self.key = "ulong" if self.digits == 8 else "uint"
        self.finds_positions = self.instruction.kind is Kind.ARGSORT
        self.first, self.last = self._digit == 0, self._digit == self.digits - 1
        self.scanned = any(job == "scan" for job, _ in schedule.jobs)
        self.tile = schedule.tile
        self.per_item = schedule.tile // schedule.group_size
        self.team = min(sorting.TEAM, schedule.group_size)
        self.teams = schedule.group_size // self.team
        self.votes = self._frame.target.inline_ptx and self.team == sorting.TEAM
        length = self.instruction.shape[-1]
        self._sizes |= {
            "length": length,
            "rows": self.instruction.size // length,
            "chunks": ceiling(length, schedule.chunk),
            "levels": (length - 1).bit_length(),
            "shift": 8 * self._digit,
            "flip": -(self.instruction.fold == "descending"),
        }

    @property
    def counts(self) -> str:
        return self.scratch(sorting.COUNTS, self.index, "counts")

    @property
    def totals(self) -> str:
        return self.scratch(sorting.TOTALS, self.index, "totals")

    def ordered(self, bits: str) -> str:
        """The unsigned key that sorts as these bits should: zeros tie, and every NaN is last."""
        width = 8 * self.digits
        held = np.dtype(f"u{max(self.digits, 4)}")
        ones, sign = literal(2**width - 1, held), literal(2 ** (width - 1), held)
        flip = f"(({self.key}){self.size('flip')} & {ones})"
        if self._dtype.kind != "f":
            return f"({bits} ^ {flip}{f' ^ {sign}' if self._dtype.kind == 'i' else ''})"
        infinity = int(np.array(np.inf, self._dtype).view(self._bits_dtype))
        magnitude = f"({bits} & ({sign} - 1))"
        negative = f"({bits} >> {width - 1})"  # a branch on it would be mispredicted half the time
        rising = f"({sign} + ({magnitude} ^ -{negative}) + {negative})"
        return f"({magnitude} > {infinity:#x} ? {ones} : {rising} ^ {flip})"

    def digit(self, bits: str) -> str:
        return f"((uint)({self.ordered(bits)} >> {self.size('shift')}) & 255)"

    def load_bits(self, position: str, into: str) -> str:
        """An element as the previous pass left it."""
        if not self.first:
            keys = self.scratch(sorting.KEYS + (self._digit - 1) % 2, self.bits, "keys_in")
            return f"{into} = {keys}[{position}];"
        bits = self._frame.call("bitcast", (self._dtype,), self._bits_dtype, ("element",), 1)
        loading = self.load(0, position, "element")
        return f"{{\n{self.type(0)} element;\n{loading}\n{into} = {bits};\n}}"

    def origin(self, position: str, along_row: str) -> str:
        """Where in its row the element at `position` started."""
        if self.first:
            return along_row
        turn = (self._digit - 1) % 2
        return f"{self.scratch(sorting.POSITIONS + turn, self.index, 'origins_in')}[{position}]"

    def put(self, position: str, bits: str, origin: str) -> str:
        """Leaves an element for the next pass or, after the last, in the result."""
        if self.last:
            return self.finish(position, bits, origin)
        turn = self._digit % 2
        text = f"{self.scratch(sorting.KEYS + turn, self.bits, 'keys_out')}[{position}] = {bits};"
        if self.finds_positions:
            origins = self.scratch(sorting.POSITIONS + turn, self.index, "origins_out")
            text += f"\n{origins}[{position}] = {origin};"
        return text

    def finish(self, position: str, bits: str, origin: str) -> str:
        if self.finds_positions:
            return f"{self.out}[{position}] = {origin};"
        return f"((__global {self.bits} *){self.out})[{position}] = {bits};"


class Tally(Routine):
    def __init__(self, scope: Scope, schedule: TallySchedule) -> None:
        super().__init__(scope, schedule)
        self.per_item = POINTS_PER_ITEM
        self.local_bins = schedule.local_bins
        self.blocked = schedule.block > 0
        self.may_carry = self._sizes["points"] >= 2**32
        self.result_type = register_type(self.instruction.dtype)
        length = math.prod(self.instruction.shape[:1])
        self._sizes |= {
            "length": length,
            "inner": self._sizes["points"] // length,
            "block": schedule.block,
        }

    def fold(self, total: str, value: str) -> str:
        """One step along a run, with the casts that NumPy's `ufunc.at` makes."""
        op, stored, library = self.instruction.op, self.instruction.dtype, self._frame.library
        assert op is not None
        dtypes = tuple(operand.dtype for operand in self.instruction.operands[1:])
        arguments = (f"({library.cast(total, stored, dtypes[0], 1)})", value)[: op.arity]
        result = library.call(op, dtypes, dtypes[0], arguments, 1)
        return self.stored(f"({result})")

    def stored(self, value: str) -> str:
        """A value of the dtype that runs are folded in, as the result holds it."""
        source = self.instruction.operands[1].dtype
        return self._frame.library.cast(value, source, self.instruction.dtype, 1)


def body(scope: Scope, schedule: RoutineSchedule, phase: int) -> str:
    device = scope.frame.target.kind
    if isinstance(schedule, SortSchedule):
        sort = Sort(scope, schedule, phase)
        return render_def(f"sort_{device}.mako", schedule.jobs[phase].job, k=sort)
    assert isinstance(schedule, TallySchedule)
    kind, last = schedule.instruction.kind, phase == len(schedule.phases) - 1
    file = f"compress_{device}" if kind is Kind.COMPRESS else kind.value
    return render_def(f"{file}.mako", "finish" if last else "prepare", k=Tally(scope, schedule))
