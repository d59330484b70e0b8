"""The part of a turn that stays on the host, as straight lines of Python.

A line runs once at *entry* if it is the same in all turns. One that *varies* runs *ahead* of the
launches, for the scalars and offsets that they take. One that needs a number from the device is
*late*: it runs after them, with the tests that say which turns really went the traced way.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.promotion import SCALAR_TYPES

ENTRY, AHEAD, LATE = range(3)
NUMBERS = frozenset(SCALAR_TYPES)
ATOMS = NUMBERS | {str, type(None), type(...)}


class HostValue:
    """A value that a line gives. Its `sample` is what it was in the traced turn."""

    def __init__(self, name: str, sample: Any, stage: int) -> None:
        self.name, self.sample, self.stage = name, sample, stage
        self.path: Hashable = None  # by which it was reached, if it is part of the program's state
        self.roots: frozenset[int] = frozenset()  # the program's arrays that it comes from, by `id`
        self.recipe: tuple[Any, tuple[Any, ...]] | None = None  # the call that gave it
        self.device: Any = None  # a scalar's `Array`, if it has one


class _Line(NamedTuple):
    text: str
    stage: int
    gives: str  # a name, or nothing if it is run for its own sake
    needs: list[str]


def leaves(tree: Any) -> Iterator[Any]:
    if type(tree) in (tuple, list):
        for item in tree:
            yield from leaves(item)
    elif type(tree) is slice:
        yield from (tree.start, tree.stop, tree.step)
    elif type(tree) is dict:
        yield from leaves(list(tree.values()))
    else:
        yield tree


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    if type(tree) in (tuple, list):
        return type(tree)([mapped(item, change) for item in tree])
    if type(tree) is slice:
        return slice(change(tree.start), change(tree.stop), change(tree.step))
    if type(tree) is dict:
        return {name: mapped(item, change) for name, item in tree.items()}
    return change(tree)


def sample_of(tree: Any) -> Any:
    return mapped(tree, lambda x: x.sample if type(x) is HostValue else x)


def stage_of(tree: Any) -> int:
    return max([x.stage for x in leaves(tree) if type(x) is HostValue], default=ENTRY)


def lists_in(tree: Any) -> list[Any]:
    if type(tree) not in (tuple, list):
        return []
    return [tree] * (type(tree) is list) + [inner for item in tree for inner in lists_in(item)]


def _is_inexact(x: Any) -> bool:
    return isinstance(x, float | complex | np.inexact)


def fingerprint(x: Any) -> Any:
    """Equal only for values that no call could tell apart."""
    kind = type(x)
    if kind is np.ndarray:
        return x.shape, x.strides, x.dtype, x.tobytes()
    if kind is tuple or kind is slice:
        return kind, *map(fingerprint, x if kind is tuple else leaves(x))
    if isinstance(x, np.generic):
        return kind, x.tobytes()
    return kind, x if kind is int or kind is str else repr(x)


_SOURCE = """
def enter(found):
    {entry}
    def ahead(count):
        {start}
        rows = []
        try:
            for t in range(count):
                {ahead}
        except Exception:
            pass  # That turn is Python's.
        return rows
    def after(count, fetched, lasts):
        {start}
        effects, t = [], 0
        try:
            for t, row in zip(range(count), fetched):
                {after}
            {last}
        except Exception:
            return t, None, None
        return count, effects, lambda arrays: {outputs}
    return {inputs}, ahead, after
"""


class HostCode:
    """No text of the user's goes into it: every object is a name in its globals."""

    def __init__(self, found: list[Any]) -> None:
        self._globals: dict[str, Any] = {"__name__": __name__}
        self._lines: list[_Line] = []
        self._made: dict[str, HostValue] = {}
        self._tests: set[str] = set()
        self._fixed: set[HostValue] = set()
        self._numbers = itertools.count()
        self._carried: dict[
            HostValue, tuple[HostValue, Any]
        ] = {}  # the first value of each, and the next
        self.fetched: list[HostValue] = []
        self.found, self.turn = HostValue("found", found, ENTRY), HostValue("t", 0, AHEAD)

    def text(self, tree: Any, arrays: Callable[[Array], str] | None = None) -> str:
        kind = type(tree)
        if kind is HostValue:
            return str(tree.name)
        if kind is Array and arrays is not None:
            return arrays(tree)
        if kind in (tuple, list, slice):
            items = leaves(tree) if kind is slice else tree
            inner = "".join([f"{self.text(item, arrays)}, " for item in items])
            return {tuple: "({})", list: "[{}]", slice: "slice({})"}[kind].format(inner)
        if kind is dict:
            pairs = [f"{self.text(key)}: {self.text(item)}" for key, item in tree.items()]
            return f"{{{', '.join(pairs)}}}"
        if kind is Array or isinstance(tree, Iterator | tuple):
            raise UnsupportedError("an iterator or a method that is kept")
        return self.constant(tree).name

    def constant(self, item: Any) -> HostValue:
        self._globals[name := f"k{id(item)}"] = item
        return HostValue(name, item, ENTRY)

    def _add(self, text: str, gives: str, operands: Any) -> None:
        needs = [x.name for x in leaves(operands) if type(x) is HostValue]
        self._lines.append(_Line(text, stage_of(operands), gives, needs))

    def _new(self, sample: Any, stage: int) -> HostValue:
        return HostValue(f"v{next(self._numbers)}", sample, stage)

    def apply(self, function: Any, *arguments: Any, **options: Any) -> HostValue:
        """A line that calls a function with no side effects."""
        text = f"{self.text(function)}(*{self.text(arguments)}, **{self.text(options)})"
        if not options:
            text = self.text(function) + self.text(arguments)
        if text not in self._made:
            operands = (arguments, options)
            sample = function(*sample_of(arguments), **sample_of(options))
            made = self._made[text] = self._new(sample, stage_of(operands))
            made.roots = made.roots.union(
                *[x.roots for x in leaves(operands) if type(x) is HostValue]
            )
            made.recipe = None if options else (function, arguments)
            self._add(f"{made.name} = {text}", made.name, operands)
            varying = [x.sample for x in leaves(operands) if stage_of(x) != ENTRY]
            is_harmless = isinstance(sample, np.generic) and all(map(_is_inexact, varying))
            if made.stage == LATE and not is_harmless:
                self._add("pass", "", made)  # It may raise, in any turn.
        return self._made[text]

    def apart(self, made: HostValue) -> None:
        """The same call is to give another object next time."""
        self._made = {text: x for text, x in self._made.items() if x is not made}

    def require(self, test: str, *operands: Any) -> None:
        """The turn goes the traced way only if this holds. It has a `{}` for each operand."""
        text = f"if not ({test.format(*map(self.text, operands))}): raise ValueError"
        if text not in self._tests:
            self._tests.add(text)
            self._add(text, "", operands)

    def typed(self, x: HostValue) -> HostValue:
        self.require("type({}) is {}", x, type(x.sample))
        return x

    def fixed(self, tree: Any) -> Any:
        """Its sample, which from now on it must equal."""
        for x in leaves(tree):
            if type(x) is HostValue and x not in self._fixed:
                self._fixed.add(x)
                self.require("{}({}) == {}", fingerprint, x, self.constant(fingerprint(x.sample)))
        return sample_of(tree)

    def effect(self, function: Any, *arguments: Any) -> None:
        """A call that is made only if the turn counts."""
        self._add(f"effects.append({self.text((function, arguments))})", "", arguments)
        self._lines[-1] = self._lines[-1]._replace(stage=LATE)

    def carried(self, first: HostValue, stage: int) -> HostValue:
        """A variable that starts as `first`, and keeps its value unless it is given a `next`."""
        made = self._new(first.sample, stage)
        made.path, self._carried[made] = first.path, (first, made)
        return made

    def set_next(self, carried: HostValue, value: Any) -> None:
        self._carried[carried] = self._carried[carried][0], value

    def fetch(self, sample: Any, device: Any) -> HostValue:
        made = self._new(sample, LATE)
        made.device = device
        self.fetched.append(made)
        return made

    def _needed(self, names: set[str]) -> set[str]:
        """Those, and all that they come from in the same turn."""
        for line in reversed(self._lines):
            if line.gives in names:
                names.update(line.needs)
        return names

    def compiled(
        self, inputs: Any, row: Any, outputs: Any, arrays: Callable[[Array], str]
    ) -> tuple[Any, list[HostValue], list[HostValue]]:
        """The function `enter`, and what it needs fetched from each turn, and from the last one."""
        lines = [line for line in self._lines if line.stage != ENTRY]
        roots = {name for x in lines if x.stage == LATE and not x.gives for name in x.needs}
        roots |= {x.name for _, x in self._carried.values() if type(x) is HostValue}
        steady = self._needed(roots)
        last = self._needed({x.name for x in leaves(outputs) if type(x) is HostValue}) - steady
        each, once = ([x for x in self.fetched if x.name in names] for names in (steady, last))

        def assigned(pairs: list[tuple[str, Any]]) -> str:
            names = "".join([f"{name}, " for name, _ in pairs])
            return f"({names}) = {self.text(tuple([value for _, value in pairs]))}"

        def body(stage: int, texts: list[str]) -> str:
            carried = [(x, pair[1]) for x, pair in self._carried.items() if x.stage <= stage]
            first = [f"{x.name} = next_{x.name}" for x, _ in carried]
            nexts = assigned([(f"next_{x.name}", value) for x, value in carried])
            return f"\n{' ' * 16}".join([*first, *texts, nexts])

        ahead = [line.text for line in lines if line.stage == AHEAD]
        after = [x.text for x in lines if x.gives in steady or (x.stage == LATE and not x.gives)]
        lasts = [line.text for line in lines if line.gives in last]
        source = _SOURCE.format(
            entry="\n    ".join([line.text for line in self._lines if line.stage == ENTRY]),
            start=assigned([(f"next_{x.name}", first) for x, (first, _) in self._carried.items()]),
            ahead=body(AHEAD, [*ahead, f"rows.append({self.text(row)})"]),
            after=body(LATE, [f"{self.text(tuple(each))} = row", *after]),
            last=f"\n{' ' * 12}".join([f"{self.text(tuple(once))} = lasts", *lasts]),
            outputs=self.text(outputs, arrays),
            inputs=self.text(inputs),
        )
        exec(compile(source, __file__, "exec"), self._globals)
        return self._globals.pop("enter"), each, once
