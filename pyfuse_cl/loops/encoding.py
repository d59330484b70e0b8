"""Python's objects as the words that a kernel reads."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.loops.containers import CAPACITY, FIRST, LENGTH, LIST_BYTES, ROWS, width_of
from pyfuse_cl.loops.flow import Lessons
from pyfuse_cl.loops.inputs import ITEM, SEQUENCES, layout_of
from pyfuse_cl.loops.limits import limits
from pyfuse_cl.loops.mappings import field_of
from pyfuse_cl.loops.reader import MISSING, MismatchError
from pyfuse_cl.loops.residence import Residence, is_array, is_ours
from pyfuse_cl.loops.values import (
    HOLE,
    NARROW,
    PYTHON_KINDS,
    WIDE,
    Choice,
    Items,
    Known,
    Letter,
    Number,
    Stored,
    Strided,
    Unset,
    Value,
    constant,
    options,
)

MANY = 32  # numbers, which are quicker to convert together


class SharedError(MismatchError):
    """Its arguments name two homes, or two families, that are one."""


def address_of(x: NDArray[Any]) -> int:
    return x.__array_interface__["data"][0]  # type: ignore[no-any-return]


class Words:
    """Words, which a kernel knows by an address."""

    def __init__(self, words: NDArray[np.int64], address: int | None = None) -> None:
        self.words, self.address = words, address_of(words) if address is None else address
        self.integers: Any = words.data
        self.reals: Any = self.integers.cast("B").cast("d")


class Input(NamedTuple):
    """An array that a kernel is given."""

    item: Any  # as the program has it
    array: NDArray[Any]
    owner: NDArray[Any]
    home: Hashable
    address: int
    word: int  # the one with its address


def is_plain_number(form: Value) -> bool:
    return isinstance(form, Number) and form.atoms == (HOLE,) and form.dtype != np.uint64


def column_dtype(form: Number) -> Any:
    return np.float64 if form.dtype.kind == "f" else np.int64


@dataclass
class Encoder:
    lessons: Lessons
    found: list[Any]  # by a `Reader`
    residence: Residence
    sent_whole: set[Hashable]  # Of the other families of lists that grow, only tails are sent.
    shortened: list[Hashable] = field(default_factory=list)  # the family of each that was cut
    arrays: list[Input] = field(default_factory=list)
    blocks: list[Words] = field(default_factory=list)
    stored: dict[int, tuple[Any, Hashable, int]] = field(default_factory=dict)  # by address
    _places: dict[int, int] = field(default_factory=dict)  # in `arrays`, or addresses; by `id`
    _widths: dict[int, int] = field(default_factory=dict)
    _fields: dict[Hashable, list[tuple[str, Value, int]]] = field(default_factory=dict)
    _later: list[Any] = field(default_factory=list)  # since objects may be linked in a long chain
    _free: int = 0  # words at the end of the last block

    @functools.cached_property
    def is_ours(self) -> bool:
        """Whether the loop's arrays are `pyfuse_cl`'s, and not NumPy's."""
        return "pyfuse_cl" in self.lessons.namespaces

    def width(self, form: Value | None) -> int:
        if id(form) not in self._widths:
            self._widths[id(form)] = width_of(form)
        return self._widths[id(form)]

    def reserve(self, count: int) -> tuple[Words, int]:
        count = max(count, 1)
        if count > self._free:
            self._free = max(count, 256 << min(len(self.blocks), 10))
            self.blocks.append(Words(np.zeros(self._free, np.int64)))
        self._free -= count
        return self.blocks[-1], len(self.blocks[-1].words) - self._free - count

    def put(self, form: Any, item: Any, name: Hashable, block: Words, at: int) -> None:
        """`name` is as `Inputs.described` has it. Raises `MismatchError` unless the item fits."""
        kind = type(form)
        if (
            kind is not Choice
            and type(item) not in PYTHON_KINDS
            and (isinstance(item, np.generic) or is_array(item))
        ):
            if is_ours(item) != self.is_ours:
                raise MismatchError
            item = self.residence.plain(item)
        if kind is Number:
            if type(item) is not form.kind:
                raise MismatchError
            self._put_number(form, item, block, at)
        elif kind is Choice:
            start = at + 1
            for place, option in enumerate(form.items):
                if type(option) is not Number or option.kind is type(item) or self.is_ours:
                    try:
                        block.integers[at] = place
                        return self.put(option, item, name, block, start)
                    except MismatchError as error:
                        if error.args:
                            raise
                start += self.width(option)
            raise MismatchError
        elif kind is Letter and type(item) is str and len(item) == 1 and form.atoms[0] is HOLE:
            block.integers[at] = ord(item)
        elif kind is Strided and is_array(item):
            self._put_array(form, item, self.lessons.canonical(name), block, at)
        elif kind is Stored and type(item) is form.kind and form.family in self.lessons.samples:
            block.integers[at] = self._address_of_stored(form.family, item)
        elif kind is Items and type(item) is form.kind is tuple and len(item) == len(form.items):
            for place, (part, member) in enumerate(zip(form.items, item, strict=True)):
                self.put(part, member, (name, place), block, at)
                at += self.width(part)
        elif kind is Known and form.step is None:
            if type(item) is not type(form.item) or item != form.item:
                raise MismatchError
        elif not (
            item is (self.found[form.step] if kind is Known else MISSING)
            if kind in (Known, Unset)
            else not form.atoms and callable(item)
        ):
            raise MismatchError
        return None

    def finish(self) -> None:
        """Puts what is in the lists and the instances that have been met."""
        while self._later:
            operator.call(*self._later.pop())

    def _put_number(self, form: Number, item: Any, block: Words, at: int) -> None:
        if form.kind is int and abs(item) >= 2 ** (NARROW if form.bits <= NARROW else WIDE):
            raise MismatchError
        if form.constant is not None:
            if constant(item).atoms != form.atoms:
                raise MismatchError
        elif len(form.atoms) > 1:
            block.reals[at], block.reals[at + 1] = float(item.real), float(item.imag)
        elif isinstance(item, float | np.floating):
            block.reals[at] = float(item)
        else:
            block.integers[at] = (int(item) + 2**63) % 2**64 - 2**63

    def _put_array(self, form: Strided, item: Any, home: Hashable, block: Words, at: int) -> None:
        x = owner = self.residence.to_numpy(item)
        if x.dtype.char != form.dtype.char or not x.dtype.isnative or x.ndim != len(form.order):
            raise MismatchError
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        order, is_dense = layout_of(x)
        is_private = type(owner.base).__name__ in (
            "NoneType",
            "bytes",
            "PyCapsule",
        )  # No other process writes it.
        if (
            order != form.order
            or is_dense < form.is_dense
            or home not in form.homes
            or max(x.shape, default=0) >> NARROW
        ):
            raise MismatchError
        if not (
            is_private and x.flags.aligned and ((owner is x and is_dense) or layout_of(owner)[1])
        ):
            raise MismatchError
        place, address = self._places.setdefault(id(item), len(self.arrays)), address_of(x)
        values = address, -1 - place, -1 - place, *x.shape, *x.strides
        for atom, value in zip(form.atoms, values, strict=True):
            if atom is not HOLE and atom != value:
                raise MismatchError
        self.arrays.append(Input(item, x, owner, home, address, at))
        for atom, value in zip(form.atoms, values, strict=True):
            if atom is HOLE:
                block.integers[at] = value
                at += 1

    def fields(self, family: Hashable) -> list[tuple[str, Value, int]]:
        """Of an instance, each with its first word."""
        if (found := self._fields.get(family)) is None:
            found, at = self._fields.setdefault(family, []), 0
            for name in self.lessons.fields.get(family, ()):
                if (form := self.lessons.forms.get((family, name))) is not None:
                    found.append((name, form, at))
                    at += self.width(form)
        return found

    def _address_of_stored(self, family: Hashable, item: Any) -> int:
        if (address := self._places.get(id(item))) is not None:
            if self.stored[address][1] != family:
                raise SharedError(family, self.stored[address][1])
            return address
        if type(item) in SEQUENCES:
            return self._address_of_list(family, item)
        fields = self.fields(family)
        block, at = self.reserve(fields[-1][2] + self.width(fields[-1][1]) if fields else 0)
        address = self._places[id(item)] = block.address + 8 * at
        self.stored[address] = item, family, 0
        if type(item) is dict and any(self.found[step] is item for step in self.lessons.holders):
            raise MismatchError
        for name, form, offset in fields:
            member = field_of(item, name, family in self.lessons.tables)
            self._later.append((self.put, form, member, (family, name), block, at + offset))
        return address

    def _address_of_list(self, family: Hashable, item: Any) -> int:
        form = self.lessons.forms.get((family, ITEM))
        is_read = form is not None and self.lessons.fields[family][ITEM]
        width, first, spare = self.width(form), 0 if is_read else len(item), 0
        if family in self.lessons.growing and family not in self.sent_whole:
            first = max(first, len(item) - limits.tail)
            if is_read and first:
                self.shortened.append(family)
        elif family in self.lessons.growing:
            spare = len(item)  # so that it need not be copied at once
        block, at = self.reserve(LIST_BYTES // 8 + (len(item) - first + spare) * width)
        address = self._places[id(item)] = block.address + 8 * at
        self.stored[address] = item, family, len(item)
        rows = address + LIST_BYTES - 8 * first * width
        for offset, value in {
            LENGTH: len(item),
            CAPACITY: len(item) + spare,
            ROWS: rows,
            FIRST: first,
        }.items():
            block.integers[at + offset // 8] = value
        self._later.append(
            (self._put_rows, form, item[first:], (family, ITEM), block, at + LIST_BYTES // 8)
        )
        return address

    def _put_rows(self, form: Any, items: Any, name: Hashable, block: Words, at: int) -> None:
        width = self.width(form)
        if len(items) < MANY or self.is_ours or not all(map(is_plain_number, options(form))):
            for place, item in enumerate(items):
                self.put(form, item, name, block, at + place * width)
            return
        rows, is_choice = block.words[at : at + len(items) * width].reshape(-1, width), width > 1
        places = {x.kind: place for place, x in enumerate(options(form))}  # type: ignore[attr-defined]
        try:
            if not is_choice and set(map(type, items)) == {form.kind}:
                rows[:, 0] = np.fromiter(items, column_dtype(form), len(items)).view(np.int64)
                return
            tags = np.fromiter(map(places.__getitem__, map(type, items)), np.int64, len(items))
            for place, option in enumerate(options(form)):
                chosen = tags == place
                members = (
                    items if chosen.all() else list(itertools.compress(items, chosen.tolist()))
                )
                column = np.fromiter(members, column_dtype(option), len(members))  # type: ignore[arg-type]
                rows[chosen, is_choice + place] = column.view(np.int64)
        except (KeyError, OverflowError):
            raise MismatchError from None
        if is_choice:
            rows[:, 0] = tags
