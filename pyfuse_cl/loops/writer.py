"""Collects the C of one kernel. Each variable is assigned in one place, but for those of joins."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pyfuse_cl.caller import Line
from pyfuse_cl.loops.values import HOLE, Atom, UnsupportedError, Value, Var, mapped

FINISHED, ENDED, FULL, UNSENT, HALTED = range(5)
"""How a batch ended, as templates/lifted.cl has them. Each higher number is a `Stop`."""

MOST_LINES = 12_000  # A kernel of more takes longer to build than most loops take to run.
MOST_EFFORT = 100_000  # lines, with those of earlier passes: about two seconds


class Stop(NamedTuple):
    """Why a turn is left to Python."""

    line: Line
    reason: str

    def __str__(self) -> str:
        return f"{self.reason}, at {self.line}"


class TooLongError(Exception):
    """The whole loop is refused, and not just one branch."""


def is_unrolled(count: Atom) -> bool:
    return isinstance(count, int) and count <= 4


class Writer:
    def __init__(self) -> None:
        self.lines: list[tuple[int, str | list[str]]] = []  # A list is filled in later.
        self.types: dict[Var, str] = {}
        self.stops: dict[Stop, int] = {}
        self.line = Line("", 0)  # of the user's, that is being translated
        self.successors: dict[Atom | None, Atom] = {}  # `i + 1`, by `i`
        self.least: dict[Atom, int] = {}  # that a variable can be, where it is known
        self.gathering: set[Atom] = set()  # counters that step through memory by unknown strides
        self.effort = 0
        self._depth = 1
        self._known: dict[Hashable, Var] = {}  # what has been computed or checked on every path

    def write(self, text: str | list[str]) -> None:
        self.effort += 1
        if len(self.lines) > MOST_LINES or self.effort > MOST_EFFORT:
            raise TooLongError("a body that is too long, with the functions that it calls")
        self.lines.append((self._depth, text))

    def text(self) -> str:
        rows = [(n, x) for n, text in self.lines for x in ([text] if type(text) is str else text)]
        return "\n".join(["    " * depth + str(row) for depth, row in rows])

    def variable(self, c_type: str = "long") -> Var:
        name = Var(f"v{len(self.types)}")
        self.types[name] = c_type
        return name

    def named(self, form: Value) -> Value:
        """A slot: the form, with a new variable in each hole."""
        return mapped(form, lambda part, x: self.variable(part.c_type) if x is HOLE else x)

    def now(self, text: Atom, c_type: str = "long") -> Var:
        """The value of an expression that may have another one later."""
        name = self.variable(c_type)
        self.write(f"{name} = {text};")
        return name

    def once(self, key: Hashable, statement: Callable[[Var], str], c_type: str = "long") -> Var:
        """A variable that a statement assigns, unless one like it has run already."""
        if key not in self._known:
            self._known[key] = self.variable(c_type)
            self.write(statement(self._known[key]))
        return self._known[key]

    def let(self, text: str, c_type: str = "long") -> Var:
        return self.once((text, c_type), lambda name: f"{name} = {text};", c_type)

    def add(self, a: Atom, b: Atom) -> Atom:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return a if b == 0 else b if a == 0 else self.let(f"{a} + {b}")

    def subtract(self, a: Atom, b: Atom) -> Atom:
        return self.add(a, -b) if isinstance(b, int) else self.let(f"{a} - {b}")

    def multiply(self, *factors: Atom) -> Atom:
        found: Atom = 1
        for x in factors:
            if isinstance(found, int) and isinstance(x, int):
                found *= x
            elif 0 in (found, x):
                found = 0
            else:
                found = x if found == 1 else found if x == 1 else self.let(f"{found} * {x}")
        return found

    def clamp(self, x: Atom, least: Atom, most: Atom | None = None) -> Atom:
        if isinstance(x, int) and isinstance(least, int) and not isinstance(most, str):
            return max(x, least) if most is None else min(max(x, least), most)
        raised = self.let(f"{x} < {least} ? {least} : {x}")
        return raised if most is None else self.let(f"{raised} > {most} ? {most} : {raised}")

    def stop(self, reason: str) -> str:
        number = self.stops.setdefault(Stop(self.line, reason), HALTED + 1 + len(self.stops))
        return f"STOP({number})"

    def stop_if(self, condition: str | bool, reason: str) -> None:
        if condition is True:
            raise UnsupportedError(reason)
        if condition and condition not in self._known:
            self._known[condition] = HOLE
            self.write(f"if (RARELY({condition})) {self.stop(reason)}")

    def require_equal(self, a: Atom, b: Atom, reason: str) -> Atom:
        """Returns the one that says more."""
        if a != b:
            self.stop_if((isinstance(a, int) and isinstance(b, int)) or f"{a} != {b}", reason)
        return b if isinstance(b, int) else a

    @contextmanager
    def scope(self, opening: str | None = None) -> Iterator[None]:
        """For code that may not run."""
        known, depth = self._known, self._depth
        if opening is not None:
            self.write(f"{opening} {{".lstrip())
        self._known, self._depth = dict(known), depth + (opening is not None)
        try:
            yield
        finally:
            self._known, self._depth = known, depth
        if opening is not None:
            self.write("}")

    @contextmanager
    def counted(self, count: Atom, is_independent: bool = False) -> Iterator[Atom]:
        """A C loop, in which no Python variable changes."""
        if count == 1:
            yield 0
            return
        index, pragma = self.variable(), list[str]()
        self.write(pragma)
        with self.scope(f"for ({index} = 0; {index} < {count}; {index}++)"):
            yield index
        # A vector's gathers take a CPU up to four times as long as single loads.
        kind = "INDEPENDENT" if is_independent and index not in self.gathering else "IN_ORDER"
        pragma.append("UNROLLED" if is_unrolled(count) else kind)
