"""What the templates of routines have as `k`. routine.mako makes the load and store hooks of it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyfuse_cl.codegen.frame import Frame, Parameter, Slot
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.loop import unravel
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.scope import Lanes, Scope
from pyfuse_cl.codegen.spelling import converted, literal, register_type, storage_type
from pyfuse_cl.fusion.expression import Term, reachable
from pyfuse_cl.fusion.fusers import sorting
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule, instruction_of
from pyfuse_cl.fusion.index import Variable
from pyfuse_cl.fusion.kernel import Store, roots_of
from pyfuse_cl.promotion import DType


class RoutineHooks(Hooks[RoutineSchedule]):
    """Operands and outputs go by their names, and a position in one counts in C order."""

    def __init__(self, frame: Frame, schedule: RoutineSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.instruction, self.wanted = instruction_of(self.kernel), self.kernel.results
        self.tile, self.per_item = schedule.tile, schedule.tile // schedule.group_size
        self.lanes = schedule.lanes
        self.has_epilogue = any(own.value.source != own.node for own in self.kernel.stores)

    def dtype(self, name: str) -> DType:
        return (self.wanted.get(name) or self.kernel.operands[name].value).dtype

    def type(self, name: str, width: int = 1) -> str:
        return register_type(self.dtype(name), width)

    def table(self, name: str) -> str:
        """The buffer of an operand that is read at will."""
        return self.frame.array(self.kernel.operands[name].value.source)

    def cast(self, value: str, source: str, result: str, width: int = 1) -> str:
        """From the dtype of one operand or output to that of another."""
        return self.frame.library.cast(f"({value})", self.dtype(source), self.dtype(result), width)

    def out(self, name: str) -> str:
        """The buffer of an output that has no epilogue."""
        return self.frame.array(self.wanted[name].source)

    def point(self, store: Store, position: str, width: int = 1) -> Scope:
        lanes = Lanes(store.domain[-1], width) if width > 1 else None
        return self.scope.inside(unravel(self.frame, position, store.domain), lanes)

    def write(self, name: str, position: str, value: str, width: int = 1) -> str:
        return Place(self.out(name), self.dtype(name), (position,) * width, True).write(value)

    def epilogue(self, position: str, values: Mapping[str, str], width: int = 1) -> str:
        """The stores that follow from these elements of some outputs."""
        given = {
            self.wanted[name].source: own for name, own in values.items() if name in self.wanted
        }
        by_loops: dict[tuple[Variable, ...], list[Store]] = {}
        for store in self.kernel.stores:
            if any(e.term is Term.RESULT and e.source in given for e in reachable(store.roots)):
                by_loops.setdefault(store.domain, []).append(store)
        lines = []
        for stores in by_loops.values():
            point = self.point(stores[0], position, width)
            lines.append(point.opening)
            for e in reachable(roots_of(stores)):
                if e.term is Term.RESULT:
                    lines.append(point.define(e, converted(given[e.source], e.dtype, width)))
            lines.append(point.store(stores))
        return "\n".join(lines)

    def scratch(self, number: int, element: str, name: str) -> str:
        """Named for its use, so that passes which differ only in their buffers share a source."""
        self.frame.buffers[Slot(number, True)] = Parameter(f"__global {element} *", name)
        return name

    def local(self, name: str, element: str, count: int) -> str:
        self.frame.local_arrays[Parameter(element, name)] = count
        return name


class SortHooks(RoutineHooks):
    """Elements travel as their own bits, so the sign of a zero survives."""

    def __init__(self, frame: Frame, schedule: RoutineSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self._dtype, self.digits = self.dtype("keys"), self.dtype("keys").itemsize
        self._bits_dtype: DType = np.dtype(f"u{self.digits}")
        self._digit = schedule.jobs[:phase].count("move")
        self.bits = storage_type(self._bits_dtype)
        self.key = "ulong" if self.digits == 8 else "uint"
        self.finds_positions = "argsort" in self.wanted
        self.first, self.last = self._digit == 0, phase == len(schedule.phases) - 1
        self.team = min(sorting.TEAM, schedule.group_size)
        self.teams = schedule.group_size // self.team
        self.votes = frame.target.inline_ptx and self.team == sorting.TEAM

    def buffer(self, name: str) -> str:
        """A pass reads the keys and origins that the one before it wrote."""
        now, before = self._digit % 2, 1 - self._digit % 2
        numbers = {"counts": sorting.COUNTS, "totals": sorting.TOTALS}
        numbers |= {"keys_in": sorting.KEYS + before, "origins_in": sorting.POSITIONS + before}
        numbers |= {"keys_out": sorting.KEYS + now, "origins_out": sorting.POSITIONS + now}
        return self.scratch(numbers[name], self.bits if "keys" in name else self.index, name)

    def to_bits(self, element: str) -> str:
        return self.frame.call("bitcast", (self._dtype,), self._bits_dtype, (element,), 1)

    def from_bits(self, bits: str) -> str:
        narrowed = f"({converted(bits, self._bits_dtype, 1)})"
        return self.frame.call("bitcast", (self._bits_dtype,), self._dtype, (narrowed,), 1)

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
        key, shift = self.ordered(bits), self.frame.size("shift", 8 * self._digit)
        return f"((uint)({key} >> {shift}) & 255)"

    def origin(self, position: str, along_row: str) -> str:
        """Where in its row the element at `position` started."""
        return along_row if self.first else f"{self.buffer('origins_in')}[{position}]"


class FoldRunsHooks(RoutineHooks):
    def fold(self, total: str, value: str) -> str:
        """One step along a run, with the casts that NumPy's `ufunc.at` makes."""
        op, stored, library = self.instruction.op, self.instruction.dtype, self.frame.library
        assert op is not None
        dtypes = tuple(operand.dtype for operand in self.instruction.operands[1:])
        arguments = (f"({library.cast(total, stored, dtypes[0], 1)})", value)[: op.arity]
        result = library.call(op, dtypes, dtypes[0], arguments, 1)
        return self.stored(f"({result})")

    def stored(self, value: str) -> str:
        """A value of the dtype that runs are folded in, as the result holds it."""
        return self.frame.library.cast(value, self.dtype("starts"), self.instruction.dtype, 1)
