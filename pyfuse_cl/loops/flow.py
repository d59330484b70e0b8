"""Branches, loops and temporary memory: what each Python variable holds at each point of the C."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.loops.values import (
    NONE,
    UNSET,
    Atom,
    Choice,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    Var,
    blanked,
    merged,
    moves,
    options,
    parts,
)
from pyfuse_cl.loops.writer import Stop, TooLongError, Writer
from pyfuse_cl.target import Target

Variables = dict[Hashable, Value]
Condition = str | bool

HEADER_BYTES = 64  # before a temporary. Its last word is the temporary's size.
MOST_PASSES = 24
_RESULT, _HEAD = "result", "head"
_ANY_DEVICE = Target(vendor="intel", float64=True, exact_division=True, subnormals=True, fma=True)


@dataclass
class Lessons:
    """What one pass over a loop learns for the next. The last pass learns nothing."""

    changed_displays: set[Hashable] = field(default_factory=set)
    records: set[type] = field(default_factory=set)  # classes whose instances are `Stored`
    aliases: dict[Hashable, Hashable] = field(default_factory=dict)  # of homes, and of families
    paged: set[Hashable] = field(default_factory=set)  # homes that are saved a page at a time
    constants: set[Hashable] = field(default_factory=set)  # inputs whose values the kernel needs
    texts: set[str] = field(default_factory=set)  # strings that are data, and not names
    dicts: set[int] = field(default_factory=set)  # by `id`, those that are data, and not namespaces
    tables: set[Hashable] = field(default_factory=set)  # families, as `mappings.py` has them

    read: dict[Hashable, bool] = field(default_factory=dict)  # inputs, and if each may be unset
    samples: dict[Hashable, dict[int, Any]] = field(default_factory=dict)  # of each family
    fields: dict[Hashable, dict[str, bool]] = field(default_factory=dict)  # and if each is read
    forms: dict[Hashable, Value] = field(default_factory=dict)  # by family and field
    escaping: set[Hashable] = field(default_factory=set)  # homes whose memory is never reused
    growing: set[Hashable] = field(default_factory=set)  # families that are appended to
    namespaces: set[str] = field(default_factory=set)  # whose arrays it names or makes
    lengths: dict[Hashable, int] = field(default_factory=dict)  # of a family's lists, when made
    text_numbers: dict[str | None, int] = field(default_factory=dict)
    holders: list[int] = field(default_factory=list)  # the steps of the dicts of its variables
    is_new: bool = False

    def canonical(self, name: Hashable) -> Hashable:
        while name in self.aliases:
            name = self.aliases[name]
        return name

    def afresh(self) -> Lessons:
        return Lessons(
            self.changed_displays,
            self.records,
            self.aliases,
            self.paged,
            self.constants,
            self.texts,
            self.dicts,
            self.tables,
        )


class _Edge(NamedTuple):
    label: str
    variables: Variables
    lines: list[str]


class Flow(Writer):
    def __init__(self, lessons: Lessons) -> None:
        super().__init__()
        self.lessons = lessons
        self.library = Library(_ANY_DEVICE, False)
        self.variables: Variables = {}
        self.is_reached = True
        self.failure: Stop | None = None  # the latest construct that was not supported
        self.pending: list[Any] = []  # expressions on arrays, that nothing has yet used
        self.place: Hashable = None  # the statement, and the calls that led to it
        self.ordinals = itertools.count()  # of the temporaries in that statement
        self.fixed_bytes = 0  # of the temporaries whose size is a constant
        self.given: dict[Hashable, Var] = {}  # words that the host supplies
        self.accesses: list[Strided] = []
        self.written: set[Hashable] = set()  # homes
        self.temporaries: set[Hashable] = set()  # homes
        self.tallies: dict[Hashable, Hashable] = {}
        self.printers: list[Callable[[Any], str]] = []
        self.assigned: set[Hashable] = set()  # fields of instances
        self.is_serial = False  # It changes what all turns share, other than arrays.
        self._edges: list[_Edge] = []
        self._heads: list[Variables] = []
        self._remembered: dict[Hashable, Variables] = {}
        self._labels = itertools.count()

    def initial(self, key: Hashable) -> Value:
        """What a variable holds until the loop assigns it."""
        return UNSET

    def supplied(self, key: Hashable) -> Var:
        if key not in self.given:
            self.given[key] = self.variable()
        return self.given[key]

    def label(self, name: str) -> str:
        return f"{name}_{next(self._labels)}"

    def jump(self, label: str, condition: str | None = None) -> None:
        if self.is_reached:
            with self.scope(condition and f"if ({condition})"):
                self._edges.append(_Edge(label, dict(self.variables), []))
                self.write(self._edges[-1].lines)
                self.write("continue;" if label.startswith(_HEAD) else f"goto {label};")
            self.is_reached = condition is not None

    def land(self, label: str) -> None:
        """Joins the jumps to a label, and the code just before it."""
        self.jump(label)
        edges = [edge for edge in self._edges if edge.label == label]
        self.is_reached = bool(edges)
        if edges:
            slots = self._slots(self._widened(edges[0].variables, edges[1:]))
            self.variables = edges[0].variables | slots
            for edge in edges:
                edge.lines.extend(self._moves(slots, edge.variables))
            self.write(f"{label}:;")

    def _held(self, variables: Variables, key: Hashable) -> Value:
        return variables.get(key) or self.initial(key)

    def _widened(self, start: Variables, edges: Sequence[_Edge]) -> Variables:
        """The forms of the variables that differ from `start` on some edge."""
        forms: Variables = {}
        for edge in edges:
            for key in start | edge.variables:
                old, new = forms.get(key) or self._held(start, key), self._held(edge.variables, key)
                if old is not new and (old != new or key not in start):
                    forms[key] = merged(old, new)
        return forms

    def _slots(self, forms: Variables) -> Variables:
        return {key: self.named(form) for key, form in forms.items()}

    def _moves(self, slots: Variables, values: Variables) -> list[str]:
        pairs = [
            (target, source)
            for key, slot in slots.items()
            for target, source in moves(slot, self._held(values, key))
            if target != source
        ]
        targets, first = {target for target, _ in pairs}, []
        for place, (target, source) in enumerate(pairs):
            if source in targets or (type(source) is str and "?" in source):
                copy = self.variable(self.types[Var(target)])
                first.append(f"{copy} = {source};")
                pairs[place] = target, copy
        return [*first, *[f"{target} = {source};" for target, source in pairs]]

    def _mark(self) -> Callable[[], None]:
        lines, edges, known = len(self.lines), len(self._edges), dict(self._known)
        accesses, fixed_bytes = len(self.accesses), self.fixed_bytes

        def rewind() -> None:
            del self.lines[lines:], self._edges[edges:], self.accesses[accesses:], self.pending[:]
            self._known, self.fixed_bytes, self.is_reached = known, fixed_bytes, True

        return rewind

    def attempt(self, translate: Callable[[], object]) -> None:
        """Code that cannot be translated becomes a stop, since it may never be reached."""
        rewind, line = self._mark(), self.line
        try:
            translate()
        except UnsupportedError as error:
            rewind()
            self.failure = error.args[1] if error.args[1:] else Stop(self.line, error.args[0])
            self.line = self.failure.line
            self.write(self.stop(self.failure.reason))
            self.line, self.is_reached = line, False

    def dead_end(self) -> UnsupportedError:
        """For a construct that every path stops in."""
        failure = self.failure or Stop(self.line, "a loop that never ends")
        return UnsupportedError(failure.reason, failure)

    def settle(self) -> None:
        """Computes the pending expressions, before what may change their operands, or not run."""
        while self.pending:
            self.pending[0].stored()

    def branch(self, arms: Sequence[tuple[Condition, Callable[[], object]]]) -> None:
        """`if`, `elif` and so on. The last condition is taken to hold."""
        live = [arm for arm in arms[:-1] if arm[0] is not False] + [(True, arms[-1][1])]
        if live[0][0] is True:
            live[0][1]()
            return
        self.settle()
        end, before = self.label("joined"), self.variables
        for condition, translate in live:
            self.variables, self.is_reached = dict(before), True
            with self.scope("" if condition is True else f"if ({condition})"):
                self.attempt(translate)
                self.jump(end)
            if condition is True:
                break
        self.land(end)

    def choose(self, arms: Sequence[tuple[Condition, Callable[[], Value]]]) -> Value:
        """`branch`, for an expression."""
        first = next(arm for arm in arms if arm[0] is not False or arm is arms[-1])
        if first[0] is True or first is arms[-1]:
            return first[1]()

        def keeping(evaluate: Callable[[], Value]) -> None:
            value = self.kept(evaluate())
            self.variables[_RESULT] = value

        self.branch([(test, functools.partial(keeping, evaluate)) for test, evaluate in arms])
        if not self.is_reached:
            raise self.dead_end()
        return self.variables.pop(_RESULT, NONE)

    def kept(self, value: Any) -> Value:
        """What a variable can hold."""
        found: Value = value.stored() if hasattr(value, "stored") else value
        return found

    def spread(self, function: Callable[..., Value], *values: Value) -> Value:
        """Calls a function for each type that its arguments may have."""
        for place, value in enumerate(values):
            if isinstance(value, Choice):
                rest = functools.partial(self.spread, function, *values[:place])
                return self.choose(
                    [
                        (
                            f"{value.atoms[0]} == {n}",
                            functools.partial(rest, x, *values[place + 1 :]),
                        )
                        for n, x in enumerate(value.items)
                    ]
                )
        return function(*values)

    def when_set(self, value: Value, name: str) -> Value:
        """Stops if a variable has no value."""
        if UNSET not in options(value):
            return value
        place, tag = options(value).index(UNSET), (*value.atoms, 0)[0]
        self.stop_if(value == UNSET or f"{tag} == {place}", f"`{name}` has no value")
        rest = tuple([option for option in options(value) if option != UNSET])
        return (
            rest[0] if len(rest) == 1 else Choice((self.let(f"{tag} - ({tag} > {place})"),), rest)
        )

    def loop(self, name: Hashable, turn: Callable[[str], None], *exits: str) -> Variables:
        """Repeats `turn` until the variables at its head are wide enough for what it leaves.

        It is given the head's label. Jumps to `exits` take the head's variables too: only the
        outermost loop has such, and the host fills its head. Returns those variables.
        """
        self.settle()
        entry, head = self.variables, self.label(_HEAD)
        earlier = self._remembered.get(name, {})
        forms = {key: merged(self._held(entry, key), form) for key, form in earlier.items()}
        for _ in range(MOST_PASSES):
            rewind, slots = self._mark(), self._slots(forms)
            if self._heads:
                self.write(self._moves(slots, entry))
            self.variables = entry | slots
            self._heads.append(slots)
            try:
                with self.scope("IN_ORDER for (;;)"):
                    turn(head)
            finally:
                self._heads.pop()
            edges = [edge for edge in self._edges if edge.label in (head, *exits)]
            wider = forms | self._widened(entry | forms, edges)
            if wider == forms:
                for edge in edges:
                    edge.lines.extend(self._moves(slots, edge.variables))
                self._remembered[name] = {
                    key: blanked(form) for key, form in forms.items() if slots[key] != form
                }
                self.is_reached = False
                return slots
            forms = wider
            rewind()
        raise TooLongError("variables whose types never settle")

    def is_jumped_to(self, *labels: str) -> bool:
        return any(edge.label in labels for edge in self._edges)

    def scratch(self, nbytes: int) -> Atom:
        """Memory that no variable refers to."""
        start = self.fixed_bytes + HEADER_BYTES
        self.fixed_bytes = start + -(-nbytes // HEADER_BYTES) * HEADER_BYTES
        return self.add("scratch", start)

    def allocate(self, nbytes: Atom) -> tuple[Atom, Hashable]:
        """The address and the home of a temporary.

        An earlier one from this place can be alive only in a variable at the head of a loop. So
        the place has a buffer for each such variable, and one more.
        """
        home = self.place, next(self.ordinals)
        self.temporaries.add(home)
        live = [
            part.atoms[isinstance(part, Strided)]
            for slots in self._heads
            for slot in slots.values()
            for part in parts(slot)
            if isinstance(part, Strided | Stored) and home in part.homes
        ]
        if home in self.lessons.escaping:
            address: Atom = self.variable()
            self.write(f"TAKE({address}, {nbytes})")
        elif isinstance(nbytes, int) and not live:
            address = self.scratch(nbytes)
        else:
            start, room = self.variable(), self.variable()
            for _ in live:
                is_taken = " || ".join([f"{start} == {other}" for other in live])
                spare = self.variable(), self.variable()
                self.write(
                    f"if ({is_taken}) {{ SWAP({start}, {spare[0]}) SWAP({room}, {spare[1]}) }}"
                )
            self.write(f"RESERVE({start}, {room}, {nbytes})")
            address = self.now(start)
        self.write(f"AT(long, {address} - 8) = {nbytes};")
        return address, home

    def identity(self, is_owner: bool) -> Var:
        """For a new object. That of an array which owns its memory is odd."""
        return self.now(f"(serial += 2) + {int(is_owner)}")
