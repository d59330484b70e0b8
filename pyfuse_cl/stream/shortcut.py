"""The plans that one flush ran, kept so that they can run on other arrays with no recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyfuse_cl.stream.execution import Executable
from pyfuse_cl.stream.values import Value, new_value
from pyfuse_cl.stream.windows import Description, is_unwritten


class _Leg:
    """One plan, with stand-ins for the values of its window."""

    __slots__ = ("executable", "numbers", "places", "scalars", "slots", "values")

    def __init__(self, executable: Executable, window: Description) -> None:
        self.executable, self.numbers, self.scalars = executable, window.numbers, window.scalars
        self.values: list[Value] = []
        self.slots: list[int] = []  # of the values that each run is given,
        self.places: list[int] = []  # and which of those they are


class Shortcut:
    __slots__ = ("_leg", "_legs", "_made", "_runs", "_uses")

    def __init__(self, legs: list[_Leg], made: list[Value], firsts: Sequence[Any]) -> None:
        self._legs, self._made = legs, made
        self._uses = [
            (leg.scalars, slot, place)
            for leg in legs
            for slot, scalar in enumerate(leg.scalars)
            for place, first in enumerate(firsts)
            if scalar is first
        ]

    def begin(self, firsts: list[Any]) -> list[Value]:
        """The outputs, which `advance` will store."""
        outputs = []
        for like in self._made:
            outputs.append(new_value(like.size, like.dtype, like.itemsize))
        for scalars, slot, place in self._uses:
            scalars[slot] = firsts[place]
        self._leg, self._runs = 0, -1  # what its plan had run before
        return outputs

    def advance(self, given: list[Value]) -> None:
        """Runs the plans that are left. It is given the inputs, and then the outputs."""
        while self._leg < len(self._legs):
            leg = self._legs[self._leg]
            if self._runs < 0 or self._runs == leg.executable.runs:
                self._runs = leg.executable.runs
                values = leg.values.copy()
                for place in range(len(leg.slots)):
                    values[leg.slots[place]] = given[leg.places[place]]
                leg.executable.bind(leg.numbers)
                leg.executable.run(values, leg.scalars, 0)
            self._leg, self._runs = self._leg + 1, -1


def shortcut_of(
    ran: Sequence[tuple[Executable, Description] | None],
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    firsts: Sequence[Any],
) -> Shortcut | None:
    """For a dispatcher's log of the flush that stored `outputs`, if that took plans alone.

    It serves for other stored inputs that are needed later, or not, just as these were. `firsts`
    are the scalars that differ from run to run.
    """
    places = {value: place for place, value in reversed([*enumerate([*inputs, *outputs])])}
    stand_ins: dict[Value, Value] = {}
    legs = []
    for entry in ran:
        if entry is None:
            return None
        leg, window = _Leg(*entry), entry[1]
        for slot, value in enumerate(window.values):
            if value in places:
                leg.slots.append(slot)
                leg.places.append(places[value])
            elif not (value in stand_ins or window.computes(value) or is_unwritten(value)):
                return None
            leg.values.append(stand_ins.setdefault(value, _like(value)))
        legs.append(leg)
    if len({*inputs, *outputs}) < len({*inputs}) + len(outputs):
        return None
    if any([value not in stand_ins or value.buffer is None for value in outputs]):
        return None
    return Shortcut(legs, [stand_ins[value] for value in outputs], firsts)


def _like(value: Value) -> Value:
    return new_value(value.size, value.dtype, value.itemsize)
