"""The plans that one flush ran, kept so that they can run on other arrays with no recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.values import Value, new_value
from pyfuse_cl.stream.windows import Binding


class _PlanRun:
    """One plan, with stand-ins for the values of its window."""

    def __init__(self, executable: Executable, window: Binding) -> None:
        self.executable, self.numbers, self.scalars = (
            executable,
            window.program.numbers,
            window.scalars,
        )
        self.values: list[Value] = []
        self.slots: list[int] = []  # of the values that each run is given,
        self.places: list[int] = []  # and which of those they are
        self.moves: list[tuple[int, int, int]] = []  # a number's place, its shift's, and the rest


class Shortcut:
    def __init__(self, plans: list[_PlanRun], made: list[Value], firsts: Sequence[Any]) -> None:
        self._plans, self._made = plans, made
        places = {id(first): place for place, first in enumerate(firsts)}
        self._uses = [
            (plan.scalars, slot, places[id(scalar)])
            for plan in plans
            for slot, scalar in enumerate(plan.scalars)
            if id(scalar) in places
        ]

    def fits(self, shifts: list[int]) -> bool:
        """Whether its plans hold with their offsets so shifted. If so, it is to run with those."""
        for plan in self._plans:
            if plan.moves:
                numbers = plan.numbers = plan.numbers.copy()
                for place, shift, rest in plan.moves:
                    numbers[place] = rest + shifts[shift]
                if not plan.executable.fits(numbers):
                    return False
        return True

    def begin(self, firsts: list[Any]) -> list[Value]:
        """The outputs, which `advance` will store."""
        outputs = []
        for like in self._made:
            outputs.append(new_value(like.size, like.dtype, like.itemsize))
        for scalars, slot, place in self._uses:
            scalars[slot] = firsts[place]
        self._next, self._runs = 0, -1  # what its plan had run before
        return outputs

    def advance(self, given: list[Value]) -> None:
        """Runs the plans that are left. It is given the inputs, and then the outputs."""
        while self._next < len(self._plans):
            plan = self._plans[self._next]
            if self._runs < 0 or self._runs == plan.executable.runs:
                self._runs = plan.executable.runs
                values = plan.values.copy()
                for place in range(len(plan.slots)):
                    values[plan.slots[place]] = given[plan.places[place]]
                plan.executable.fits(plan.numbers)
                plan.executable.run(values, plan.scalars, 0)
            elif plan.executable.broke_off():
                raise DeviceError("an interrupted plan could not be completed")
            self._next, self._runs = self._next + 1, -1


def shortcut_of(
    ran: Sequence[tuple[Executable, Binding] | None],
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    firsts: Sequence[Any],
    shifted: dict[Value, list[tuple[int, int, int]]],
) -> Shortcut | None:
    """For a dispatcher's log of the flush that stored `outputs`, if that took plans alone.

    It serves for other stored inputs that are needed later, or not, just as these were. `firsts`
    are the scalars that differ from run to run. For each value with offsets that do, `shifted` has
    the place of each, the number of its shift, and what that is now.
    """
    places = {value: place for place, value in reversed([*enumerate([*inputs, *outputs])])}
    stand_ins: dict[Value, Value] = {}
    plans = []
    for entry in ran:
        if entry is None:
            return None
        plan, window = _PlanRun(*entry), entry[1]
        end = 0  # of the node's numbers
        for slot, value in enumerate(window.values):
            node = window.program.nodes[slot]
            end += 1 if node.operation is None else len(node.operation.numbers) + len(node.offsets)
            for at, number, shift in shifted.get(value, ()) if node.operation else ():
                plan.moves.append((end - len(node.offsets) + at, number, node.offsets[at] - shift))
            if value in places:
                plan.slots.append(slot)
                plan.places.append(places[value])
            elif not (value in stand_ins or node.operation is not None or node.unwritten):
                return None
            plan.values.append(stand_ins.setdefault(value, _like(value)))
        plans.append(plan)
    if len({*inputs, *outputs}) < len({*inputs}) + len(outputs):
        return None
    if any([value not in stand_ins or value.buffer is None for value in outputs]):
        return None
    return Shortcut(plans, [stand_ins[value] for value in outputs], firsts)


def _like(value: Value) -> Value:
    return new_value(value.size, value.dtype, value.itemsize)
