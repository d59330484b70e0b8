"""What a lifted loop knows of a Python object: its type, and the C variables that hold it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pyfuse_cl.codegen.spelling import literal, register_type
from pyfuse_cl.promotion import DType, real_dtype


class Var(str):
    """The name of a C variable."""


Atom = int | str
"""An integer, a `Var`, or the text of a constant."""

HOLE = Var("?")
"""In a *form*, which is a value that stands for many, a place that needs a variable."""

PYTHON_KINDS = (bool, int, float, complex)
KINDS = frozenset([*PYTHON_KINDS, *[np.dtype(code).type for code in "?bhilqBHILQfdFD"]])
NARROW, WIDE = 31, 63  # bits of an integer


@dataclass(frozen=True)
class Tally:
    """The source of a view through which an input is only added to."""

    of: Hashable


class UnsupportedError(Exception):
    """Its text names the construct."""


@dataclass(frozen=True)
class Value:
    atoms: tuple[Atom, ...]

    @property
    def key(self) -> Any:
        """Two values can share variables if their keys are equal."""
        return type(self)

    @property
    def c_type(self) -> str:
        return "long"

    def joined(self, other: Any) -> Self:
        """With the facts that hold for both. Its atoms stay."""
        return self


@dataclass(frozen=True)
class Unset(Value):
    """A variable that the loop has not assigned. Python may have a value for it."""


@dataclass(frozen=True)
class Number(Value):
    kind: Any
    constant: Any = None
    bits: int = WIDE  # An integer is at most `2**bits` in size.
    counter: tuple[int, int] | None = None  # which counter of the outermost loop, plus what

    @property
    def key(self) -> Any:
        return self.kind

    @property
    def dtype(self) -> DType:
        found: DType = np.dtype(self.kind)
        return found

    @property
    def c_type(self) -> str:
        return register_type(real_dtype(self.dtype))

    @property
    def atom(self) -> Atom:
        return self.atoms[0]

    def joined(self, other: Number) -> Number:
        is_narrow = max(self.bits, other.bits) <= NARROW
        return Number(self.atoms, self.kind, None, NARROW if is_narrow else WIDE)


@dataclass(frozen=True)
class Letter(Value):
    """A string of one character. Its atom is the code point."""


@dataclass(frozen=True)
class Known(Value):
    """An object that the loop only names. With no `step` it is None, a string or a dtype."""

    step: int | None  # at which a `Reader` finds it again
    item: Any = field(compare=False)
    text: str = ""

    @property
    def key(self) -> Any:
        return self.step, self.text


@dataclass(frozen=True)
class Strided(Value):
    """Its atoms are its address, its owner's, its identity, its shape, and its strides in bytes."""

    dtype: DType
    order: tuple[int, ...]  # its axes, from the longest stride to the shortest
    is_dense: bool
    homes: frozenset[Hashable]  # Arrays with none in common share no memory.
    source: Hashable = None  # the input that it is a view of
    axes: tuple[int | None, ...] = ()  # For each axis, the source's that it is the whole of.
    owned: frozenset[tuple[int, int, int]] = frozenset()  # an axis of the source, and its counter

    @property
    def key(self) -> Any:
        return self.dtype.char, self.order

    @property
    def address(self) -> Atom:
        return self.atoms[0]

    @property
    def base(self) -> Atom:
        return self.atoms[1]

    @property
    def shape(self) -> tuple[Atom, ...]:
        return self.atoms[3 : 3 + len(self.order)]

    @property
    def strides(self) -> tuple[Atom, ...]:
        return self.atoms[3 + len(self.order) :]

    def joined(self, other: Strided) -> Strided:
        is_dense, homes = self.is_dense and other.is_dense, self.homes | other.homes
        if (self.source, self.axes, self.owned) == (other.source, other.axes, other.owned):
            return replace(self, is_dense=is_dense, homes=homes)
        return Strided(self.atoms, self.dtype, self.order, is_dense, homes)


@dataclass(frozen=True)
class Stored(Value):
    """A list, a long tuple, a string that is indexed, or an instance, dict or set that is data.

    Its atom is the address of its words.
    """

    family: Hashable  # Those of one family have one layout.
    kind: type
    homes: frozenset[Hashable] = frozenset()

    @property
    def key(self) -> Any:
        return self.kind, self.family

    def joined(self, other: Stored) -> Stored:
        return replace(self, homes=self.homes | other.homes)


@dataclass(frozen=True)
class Items(Value):
    """A tuple, or a list that is never changed. Its atom is a list's identity."""

    items: tuple[Value, ...]
    kind: Any = tuple
    origin: Hashable = None  # of a list: the display that made it

    @property
    def key(self) -> Any:
        return self.kind, len(self.items), self.origin


@dataclass(frozen=True)
class Choice(Value):
    """A value whose type is known only as the loop runs. Its atom is the place of the option."""

    items: tuple[Value, ...]


@dataclass(frozen=True)
class Transient(Value):
    """What has no variables, such as an iterator or a bound method. Python cannot be given one."""

    @property
    def key(self) -> Any:
        return Transient

    def joined(self, other: Transient) -> Any:
        return Transient(())


@dataclass(frozen=True)
class Sequence(Transient):
    """A `range`, a `zip` or the like."""

    count: Atom
    item: Callable[[Atom], Value]
    is_once: bool = False  # It is an iterator, which no variable of the user's may hold.
    check: Callable[[], object] = field(default=bool)  # stops if the count has changed
    has_form: Callable[[], bool] = field(
        default=lambda: True
    )  # A list has none before it has items.


class Entries(Sequence):
    """Those of a table, which can be counted."""


@dataclass(frozen=True)
class Slice(Transient):
    parts: tuple[Value, ...]


@dataclass(frozen=True)
class Keywords(Transient):
    """A function's `**options`, which can only be passed on."""

    pairs: tuple[tuple[str, Value], ...]


@dataclass(frozen=True)
class Method(Transient):
    """`function` is called with the `receiver` first."""

    function: Any
    receiver: Value


UNSET = Unset(())


def known(item: Any) -> Known:
    return Known((), None, item, repr(item))


NONE = known(None)


def is_number(item: Any) -> bool:
    return type(item) in KINDS and (type(item) is not int or abs(item) < 2**WIDE)


def constant(item: Any) -> Number:
    if not is_number(item):
        raise UnsupportedError("an integer of over 64 bits")
    dtype = np.dtype(type(item))
    if type(item) is int or (dtype.kind == "i" and dtype.itemsize == 8 and int(item) > -(2**WIDE)):
        return Number((int(item),), type(item), item, int(item).bit_length())
    parts = (item.real, item.imag) if dtype.kind == "c" else (item,)
    return Number(tuple([literal(part, real_dtype(dtype)) for part in parts]), type(item), item)


def integer(atom: Atom, bits: int = WIDE) -> Number:
    return constant(atom) if isinstance(atom, int) else Number((atom,), int, None, bits)


def tuple_of(items: Any) -> Items:
    return Items((0,), tuple(items))


def options(value: Value) -> tuple[Value, ...]:
    return value.items if isinstance(value, Choice) else (value,)


def parts(value: Value) -> Iterator[Value]:
    """The value, and all within it."""
    yield value
    if isinstance(value, Choice | Items):
        for item in value.items:
            yield from parts(item)


def mapped(value: Value, change: Callable[[Value, Atom], Atom]) -> Value:
    changed = replace(value, atoms=tuple([change(value, atom) for atom in value.atoms]))
    if isinstance(changed, Choice | Items):
        return replace(changed, items=tuple([mapped(item, change) for item in changed.items]))
    return changed


def blanked(value: Value) -> Value:
    """The form that has a hole for each variable."""
    if isinstance(value, Transient):
        return Transient(())
    if isinstance(value, Choice | Items):
        value = replace(value, items=tuple(map(blanked, value.items)))
    elif isinstance(value, Number) and value.constant is None:
        return replace(value.joined(value), atoms=(HOLE,) * len(value.atoms))
    return replace(value, atoms=tuple([HOLE if type(x) is Var else x for x in value.atoms]))


def merged(first: Value, second: Value) -> Value:
    """The narrowest form of both."""
    if first is second or first == second:
        return first
    ours, theirs = ({x.key: x for x in options(value)} for value in (first, second))
    found = [
        _joined(ours[key], theirs[key])
        if key in ours and key in theirs
        else blanked(ours.get(key) or theirs[key])
        for key in ours | theirs
    ]
    return found[0] if len(found) == 1 else Choice((HOLE,), tuple(found))


def _joined(first: Value, second: Any) -> Value:
    if first == second:
        return first
    atoms = tuple([a if a == b else HOLE for a, b in zip(first.atoms, second.atoms, strict=True)])
    if isinstance(first, Number) and (HOLE in atoms or first.constant is not None):
        atoms = (HOLE,) * len(atoms)
    if isinstance(first, Items):
        return replace(first, atoms=atoms, items=tuple(map(merged, first.items, second.items)))
    return replace(first.joined(second), atoms=atoms)


def moves(slot: Value, value: Value) -> Iterator[tuple[Atom, Atom]]:
    """What to assign to each variable of a slot, whose form is wide enough for the value."""
    if isinstance(slot, Choice):
        keys = [option.key for option in slot.items]
        places = [keys.index(option.key) for option in options(value)]
        yield slot.atoms[0], _renumbered(value, places)
        for place, option in zip(places, options(value), strict=True):
            yield from moves(slot.items[place], option)
        return
    yield from zip(slot.atoms, value.atoms, strict=True)
    if isinstance(slot, Items) and isinstance(value, Items):
        for pair in zip(slot.items, value.items, strict=True):
            yield from moves(*pair)


def _renumbered(value: Value, places: list[int]) -> Atom:
    if len(places) == 1:
        return places[0]
    tag = value.atoms[0]
    changes = [f"{tag} == {old} ? {new} : " for old, new in enumerate(places) if old != new]
    return f"({''.join(changes)}{tag})" if changes else tag


def variables(value: Value) -> Iterator[Var]:
    return (atom for part in parts(value) for atom in part.atoms if isinstance(atom, Var))


def name_of(value: Value) -> str:
    """For a report."""
    if isinstance(value, Known):
        item = value.item
        name = getattr(item, "__name__", None) if callable(item) else None
        return f"`{name}`" if isinstance(name, str) else f"a `{type(item).__name__}`"
    if isinstance(value, Number | Stored | Items):
        return f"a `{value.kind.__name__}`"
    return "an array" if hasattr(value, "dtype") else "an iterator or a method"
