"""A loop's source and the objects that it names in, a kernel out."""

from __future__ import annotations

import ast
import dataclasses
import functools
import hashlib
import inspect
import itertools
import re
import string
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pyfuse_cl.caller import Line
from pyfuse_cl.codegen.templating import template_folder
from pyfuse_cl.loops import containers, reader
from pyfuse_cl.loops.expressions import Scope
from pyfuse_cl.loops.flow import MOST_PASSES, Lessons
from pyfuse_cl.loops.host_code import HostFunction
from pyfuse_cl.loops.inlining import Inlining
from pyfuse_cl.loops.inputs import StartAgainError
from pyfuse_cl.loops.iterables import Pattern
from pyfuse_cl.loops.reader import Place, Reader
from pyfuse_cl.loops.records import Host
from pyfuse_cl.loops.residence import Residence
from pyfuse_cl.loops.values import (
    NARROW,
    UNSET,
    Atom,
    Choice,
    Items,
    Known,
    Tally,
    UnsupportedError,
    Value,
    blanked,
    integer,
    options,
    tuple_of,
    variables,
)
from pyfuse_cl.loops.writer import Stop, TooLongError

ROW_HEAD = 2  # words before a work-item's variables: how it ended, and at which turn


@dataclass
class Translation:
    name: str
    text: str
    pattern: Pattern
    reader: Reader
    lessons: Lessons
    inputs: dict[Place, Value]  # forms, in the order of their words
    outputs: dict[Place, Value]
    given: list[Any]  # the words after the inputs
    written: set[Hashable]
    assigned: set[Hashable]
    fixed_bytes: int
    stops: list[Stop]
    independence: set[tuple[int, int]] | None
    """If turns are independent: counters, each with an offset, that must not be negative."""
    tallies: dict[Hashable, Hashable]  # by home, the input that independent turns only add to
    printers: list[Callable[[Any], str]]
    sent_whole: set[Hashable] = dataclasses.field(default_factory=set)  # families of lists
    unpaged_bytes: int = 0  # of a home that is saved whole for each batch, at most

    @property
    def calls_host(self) -> bool:
        return any(isinstance(key, HostFunction) for key in self.given)


class _Outermost(Inlining):
    def _item(self, pattern: Pattern) -> Value:
        kind, *parts = pattern
        if kind in ("enumerate", "zip"):
            return tuple_of(map(self._item, parts))
        if kind == "product":
            place = self._item(parts[0]).atoms[0]
            return tuple_of([self._factor(leaf, place) for leaf in parts[1:]])
        leaf, step, is_narrow = parts
        stride = self.multiply("turn", step or self._given(leaf, "step").atoms[0])
        place = self.now(self.add(self._given(leaf, "start").atoms[0], stride))
        counter = dataclasses.replace(
            integer(place, NARROW if is_narrow else 61), counter=(leaf, 0)
        )
        if kind == "range":
            return counter
        return self.subscript(False, self._whole(self._given(leaf, "items")), counter)

    def _factor(self, leaf: int, place: Atom) -> Value:
        step, length = [self._given(leaf, name).atoms[0] for name in ("step", "length")]
        index = integer(self.now(f"{place} / {step} % {length}"), NARROW)
        return self.subscript(False, self._whole(self._given(leaf, "items")), index)

    def _given(self, leaf: int, name: str) -> Value:
        return self.read(Place(reader.ITERATED, (leaf, name)), name)

    def _whole(self, items: Value) -> Value:
        self.iterated.append(containers.sequence(self, items))
        return items

    def outermost(self, node: ast.For | ast.While, pattern: Pattern) -> dict[Hashable, Value]:
        def turn(head: str) -> None:
            self.iterated: list[Any] = []
            ended, self.place, self.ordinals = (
                self.label("ended"),
                ((), id(node)),
                itertools.count(),
            )
            self.write("if (turn == last) goto finished;")
            self.write("SPEND(1)")
            if isinstance(node, ast.For):
                self.assign(node.target, self._item(pattern))
            else:
                self.unless(self.test(node.test), ended)
            self.turn(node.body, None if node.orelse else ended)
            self.stop_if(not self.is_reached, "a loop that never repeats")
            for items in self.iterated:
                items.check()
            self.write("turn++;")
            self.jump(head)
            self.can_end = self.is_jumped_to(ended)
            self.land(ended)
            if self.is_reached:
                self.write("turn++; status = ENDED;")
                self.jump("finished")

        return self.loop(id(node), turn, "finished")

    def independence(self, slots: dict[Hashable, Value]) -> set[tuple[int, int]] | None:
        """No variable is carried, and each turn has its own part of every array that is written."""
        if self.is_serial or self.can_end or any(UNSET not in options(x) for x in slots.values()):
            return None
        if any(self.lessons.read.get(key) is False for key in slots):
            return None
        counters = set()
        for home in self.written:
            uses = [x for x in self.accesses if home in x.homes]
            if all(x.source is None for x in uses) and home in self.temporaries:
                continue
            sources, owned = (
                {x.source for x in uses},
                frozenset.intersection(*[x.owned for x in uses]),
            )
            inputs = {x.of if isinstance(x, Tally) else x for x in sources}
            if len(inputs) > 1 or None in inputs:
                return None
            if owned:
                counters.add(max(owned)[1:])
            elif sources == set(map(Tally, inputs)):
                self.tallies[home] = inputs.pop()
            else:
                return None
        return counters


def translated(
    node: ast.For | ast.While,
    pattern: Pattern,
    found: list[Any],
    lessons: Lessons,
    host: Host,
) -> Translation:
    """Raises `UnsupportedError`, with a `Stop` as its second argument."""
    frame: FrameType = found[reader.FRAME]
    code, line = frame.f_code, Line(frame.f_code.co_filename, node.lineno)
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    names = frozenset(code.co_varnames + code.co_cellvars + code.co_freevars if is_function else ())
    steps, residence, may_read = Reader(found), Residence(host), host.is_users_file
    effort = 0
    for _ in range(3 * MOST_PASSES):
        flow, lessons.is_new = _Outermost(lessons, steps, residence), False
        flow.scope_, flow.line, flow.may_read = (
            Scope((), names, code.co_qualname, line.path, reader.GLOBALS),
            line,
            may_read,
        )
        flow.effort = effort
        try:
            flow.stop_if(
                not is_function and found[reader.LOCALS] is not frame.f_globals,
                "locals that are not globals",
            )
            slots = flow.outermost(node, pattern)
            flow.stop_if(len(lessons.namespaces) > 1, "arrays of both NumPy and pyfuse_cl")
            if not lessons.is_new:
                return _finished(flow, slots, pattern)
        except StartAgainError:
            lessons, steps = lessons.afresh(), Reader(found[: reader.FRAME + 1])
        except TooLongError as error:
            raise UnsupportedError(error.args[0], Stop(line, error.args[0])) from None
        except UnsupportedError as error:
            if not lessons.is_new:
                raise UnsupportedError(*(*error.args, Stop(flow.line, error.args[0]))[:2]) from None
        effort = flow.effort
    raise UnsupportedError("types that never settle", Stop(line, "types that never settle"))


@functools.cache
def _frame() -> string.Template:
    return string.Template((template_folder() / "lifted.cl").read_text())


def _form(slot: Value) -> Value:
    if isinstance(slot, Choice | Items):
        slot = dataclasses.replace(slot, items=tuple(map(_form, slot.items)))
    return (
        Known((), slot.step, None)
        if isinstance(slot, Known) and slot.step is not None
        else blanked(slot)
    )


def _finished(flow: _Outermost, slots: Any, pattern: Pattern) -> Translation:
    inputs: dict[Place, Value] = flow.inputs | slots
    words = [*[name for slot in inputs.values() for name in variables(slot)], *flow.given.values()]
    results = [name for slot in slots.values() for name in variables(slot)]
    types = {name: containers.word_type(flow.types[name]) for name in words}
    loads = [f"    {x} = AT({types[x]}, batch.inputs + {8 * n});" for n, x in enumerate(words)]
    stores = [f"    AT({types[x]}, row + {8 * n}) = {x};" for n, x in enumerate(results, ROW_HEAD)]
    body = "\n".join([*loads, flow.text()])
    used = sorted({int(n) for n in re.findall(r"\bv(\d+)\b", body)})
    declarations = [f"    {flow.types[f'v{n}']} v{n} = 0;" for n in used]  # type: ignore[index]
    parts = {
        "helpers": flow.library.source(),
        "fixed_bytes": flow.fixed_bytes,
        "declarations": "\n".join(declarations),
        "body": body,
        "outputs": "\n".join(stores),
    }
    flow.lessons.holders = flow.reader.holders
    flow.reader.found = []  # A translation keeps nothing of the program's alive.
    for samples in flow.lessons.samples.values():
        samples.clear()
    name = f"loop_{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    return Translation(
        name,
        _frame().substitute(parts),
        pattern,
        flow.reader,
        flow.lessons,
        {key: _form(slot) for key, slot in inputs.items()},
        {key: _form(slot) for key, slot in slots.items()},
        list(flow.given),
        flow.written,
        flow.assigned,
        flow.fixed_bytes,
        list(flow.stops),
        flow.independence(slots),
        flow.tallies,
        flow.printers,
    )
