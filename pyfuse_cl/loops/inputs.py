"""The forms of the objects that a loop reads, learnt from those that are there at its entry."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Hashable
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from pyfuse_cl.loops import mappings, reader
from pyfuse_cl.loops.flow import Flow, Lessons
from pyfuse_cl.loops.reader import MISSING, Pin, Place, Reader
from pyfuse_cl.loops.residence import Residence, is_array, is_ours
from pyfuse_cl.loops.values import (
    HOLE,
    KINDS,
    NARROW,
    UNSET,
    WIDE,
    Atom,
    Choice,
    Items,
    Known,
    Letter,
    Method,
    Number,
    Stored,
    Strided,
    Transient,
    UnsupportedError,
    Value,
    blanked,
    constant,
    is_number,
    known,
    merged,
    options,
    parts,
)

ITEM = "[]"  # the one field of a list
MOST_SAMPLES = 1024  # at each end of a list, unless it has only numbers
SEQUENCES = (list, tuple, str)
MOST_OPTIONS = 32
FIXED_EXTENT = 4  # An axis of at most this many is a constant of the kernel.
MOST_MEMBERS = 64  # of a tuple
GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_LITERALS = (type(None), str, np.str_, type(...))


class StartAgainError(Exception):
    """Two things have proved to be one, so what was learnt of each is void."""


def is_plain_class(kind: type) -> bool:
    """Whether its instances keep their attributes in a dict, with no hooks."""
    bases = kind.__mro__[:-1]
    hooks = ("__getattribute__", "__getattr__", "__setattr__", "__slots__")
    is_hooked = any(vars(base).get(hook, ()) != () for base in bases for hook in hooks)
    return (
        bool(bases)
        and not kind.__module__.startswith("tqdm")  # which counts as turns are skipped
        and all(map(reader.is_heap_class, bases))
        and not is_hooked
        and kind.__dictoffset__ != 0
    )


def layout_of(x: Any) -> tuple[tuple[int, ...], bool]:
    """An array's order, and whether it is dense."""
    if x.flags.c_contiguous:
        return tuple(range(x.ndim)), True
    order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    rest = [axis for axis in order if x.shape[axis] != 1]
    order = sorted(order) if rest == sorted(rest) else order
    return tuple(order), bool(x.transpose(order).flags.c_contiguous)


class Inputs(Flow):
    def __init__(self, lessons: Lessons, found: Reader, residence: Residence) -> None:
        super().__init__(lessons)
        self.reader, self._residence = found, residence
        self.inputs: dict[Place, Value] = {}

    def initial(self, key: Hashable) -> Value:
        if not isinstance(key, Place) or key not in self.lessons.read:
            return UNSET
        if key not in self.inputs:
            step = self.reader.step(reader.item_of, *key)
            try:
                form = self.described(self.reader.found[step], step, key)
            except UnsupportedError:
                if not self.lessons.read[key]:
                    raise
                form = UNSET
            if self.lessons.read[key]:
                form = merged(UNSET, form)
            self.inputs[key] = self.named(form)
        return self.inputs[key]

    def read(self, key: Hashable, name: Any) -> Value:
        value = self.variables.get(key)
        if isinstance(key, Place) and key not in self.lessons.read:
            if value is None:
                step = self.reader.step(reader.item_of, *key)
                self.inputs[key] = self.named(self.described(self.reader.found[step], step, key))
                self.lessons.read[key] = False
            elif UNSET in options(value):
                self.lessons.read[key], self.lessons.is_new = value != UNSET, True
        return self.when_set(value or self.initial(key), name)

    def exists(self, place: Place) -> bool:
        """If not, a later namespace is searched."""
        step = self.reader.step(reader.item_of, *place)
        if place in self.variables or self.reader.found[step] is not MISSING:
            return True
        self.reader.guard(step)
        return False

    def named_at(self, step: int) -> Value:
        """An object that is taken to be the same at each entry, if it is data."""
        item = self.reader.found[step]
        data = *KINDS, tuple, list, *_LITERALS, *mappings.KINDS, *self.lessons.records
        if type(item) in data or is_array(item):
            holder = self.reader.step(reader.applied, step, _boxed)
            return self.read(Place(holder, 0), "a default")
        return self.described(item, step, None)

    def fixed(self, value: Value) -> Any:
        """The value of what a kernel cannot leave open, such as an axis."""
        if isinstance(value, Known):
            return value.item
        if isinstance(value, Items):
            return tuple(map(self.fixed, value.items))
        if isinstance(value, Number) and value.constant is not None:
            return value.constant
        for place, given in self.inputs.items():
            if given == value and isinstance(value, Number):
                self.lessons.constants.add(place)
                raise StartAgainError
        raise UnsupportedError("an axis or an option that varies")

    def described(self, item: Any, step: int | None, name: Hashable) -> Value:
        """`name` says where it is. It has no `step` if that is within a list."""
        if is_array(item) or isinstance(item, np.generic):
            self.lessons.namespaces.add("pyfuse_cl" if is_ours(item) else "numpy")
        item = self._residence.plain(item)
        kind: Any = type(item)
        if item is MISSING:
            return UNSET
        if kind in KINDS:
            if not is_number(item):
                raise UnsupportedError("an integer of over 64 bits")
            if name in self.lessons.constants:
                return constant(item)
            is_narrow = kind is int and step is not None and abs(item) < 2**NARROW
            return Number(
                (HOLE,) * (1 + (np.dtype(kind).kind == "c")),
                kind,
                None,
                NARROW if is_narrow else WIDE,
            )
        if kind is str and item in self.lessons.texts:
            return self._stored(item, self.lessons.canonical((name, kind)))
        if kind in _LITERALS or isinstance(item, np.dtype | np.finfo):
            return known(item)
        if is_array(item):
            return self._array(self._residence.to_numpy(item), name, step is not None)
        if kind is tuple and len(item) <= MOST_MEMBERS:
            steps = [step and self.reader.step(reader.member_of, step, n) for n in range(len(item))]
            return Items(
                (0,), tuple([self.described(x, steps[n], (name, n)) for n, x in enumerate(item)])
            )
        if kind is list or kind is tuple:
            return self._stored(item, self.lessons.canonical((name, kind)))
        if kind in mappings.KINDS and (
            kind is not dict or step is None or id(item) in self.lessons.dicts
        ):
            return self._mapping(item, self.lessons.canonical((name, kind)))
        if is_plain_class(kind) and (step is None or kind in self.lessons.records):
            if kind not in self.lessons.records:
                self.lessons.records.add(kind)
                raise StartAgainError
            return self._stored(item, kind)
        step = self.reader.step(reader.pinned, 0, Pin(item)) if step is None else step
        self.reader.guard(step)
        if kind in (MethodType, BuiltinFunctionType) and type(item.__self__) in GENERATORS:
            return Method(
                (),
                item.__name__,
                self.named_at(self.reader.step(reader.attribute_of, step, "__self__")),
            )
        if kind is MethodType and type(item.__func__) is FunctionType:
            function, owner = [
                self.reader.step(reader.attribute_of, step, x) for x in ("__func__", "__self__")
            ]
            return Method((), self.named_at(function), self.named_at(owner))
        return Known((), step, item)

    def _array(self, x: Any, name: Hashable, is_alone: bool) -> Strided:
        if x.dtype.type not in KINDS or not x.dtype.isnative:
            raise UnsupportedError(f"an array of {x.dtype}")
        (order, is_dense), shape = layout_of(x), [n if n <= FIXED_EXTENT else HOLE for n in x.shape]
        strides: list[Atom] = [HOLE] * x.ndim
        for axis in reversed(order):
            if is_dense or x.strides[axis] == x.itemsize:
                strides[axis] = x.strides[axis]
            if not is_dense or shape[axis] is HOLE:
                break
        homes, source = frozenset([self.lessons.canonical(name)]), name if is_alone else None
        atoms = HOLE, HOLE, HOLE, *shape, *strides
        return Strided(atoms, x.dtype, order, is_dense, homes, source, tuple(range(x.ndim)))

    def _mapping(self, item: Any, family: Hashable) -> Stored:
        is_first = family not in self.lessons.samples and not self.lessons.fields.get(family)
        if type(item) is not dict or (is_first and type(next(iter(item), 0)) is not str):
            self.lessons.tables.add(family)
        if type(item) is dict and id(item) not in self.lessons.dicts:
            self.lessons.dicts.add(id(item))
            if any(self.reader.found[step] is item for step in self.reader.holders):
                raise StartAgainError
        return self._stored(item, family)

    def _stored(self, item: Any, family: Hashable) -> Stored:
        samples = self.lessons.samples.setdefault(family, {})
        if id(item) not in samples:
            samples[id(item)] = item
            for field, is_read in list(self.lessons.fields.get(family, {}).items()):
                self._learn(family, field, [item] * is_read)
        return Stored((HOLE,), family, type(item))

    def _learn(self, family: Hashable, field: str, samples: list[Any]) -> None:
        if samples and type(samples[0]) is str:
            self.widen(family, field, Letter((HOLE,)))
            return
        if field == ITEM:
            items = list(itertools.chain.from_iterable(samples))
        else:
            is_table = family in self.lessons.tables
            items = [mappings.field_of(sample, field, is_table) for sample in samples]
        if KINDS.issuperset(kinds := set(map(type, items))):
            items = [kind(0) for kind in sorted(kinds, key=repr)]
        del items[MOST_SAMPLES:-MOST_SAMPLES]
        forms: dict[Value, None] = {}
        for item in items:
            forms[self.described(item, None, (family, field))] = None
            self.stop_if(
                len(forms) > MOST_OPTIONS, "a list of many strings, or of many kinds of item"
            )
        if forms:
            self.widen(family, field, functools.reduce(merged, forms))

    def field(self, family: Hashable, field: str, is_read: bool = True) -> Value | None:
        """The form of a list's items or of an attribute. The host sends those that are read."""
        fields = self.lessons.fields.setdefault(family, {})
        if field not in fields or is_read > fields[field]:
            self.lessons.is_new, fields[field] = True, is_read
            self._learn(
                family, field, list(self.lessons.samples.get(family, {}).values()) * is_read
            )
        return self.lessons.forms.get((family, field))

    def widen(self, family: Hashable, field: str, value: Value) -> Value:
        if any(isinstance(part, Transient) for part in parts(value)):
            raise UnsupportedError("an iterator or a method in a list")
        old, new = self.lessons.forms.get((family, field)), _anonymous(value)
        new = new if old is None else blanked(merged(old, new))
        self.stop_if(len(options(new)) > MOST_OPTIONS, "a list of many kinds of item")
        self.join_lists(new)
        if new != old:
            self.lessons.forms[family, field], self.lessons.is_new = new, True
        return new

    def join_lists(self, value: Value) -> None:
        """Lists or dicts that meet in one place get one layout, so code is not written for each."""
        for part in parts(value):
            for kind in (list, *mappings.KINDS) if isinstance(part, Choice) else ():
                met = [x.family for x in options(part) if isinstance(x, Stored) and x.kind is kind]
                if len(met) > 1:
                    self.lessons.aliases |= dict.fromkeys(met[1:], met[0])
                    raise StartAgainError


def _boxed(item: Any) -> dict[int, Any]:
    return {0: item}


def _anonymous(value: Value) -> Value:
    """A form with no facts about one turn."""
    if isinstance(value, Strided):
        return blanked(Strided(value.atoms, value.dtype, value.order, value.is_dense, value.homes))
    if isinstance(value, Number):
        return Number((HOLE,) * len(value.atoms), value.kind)
    if isinstance(value, Choice):
        return Choice((HOLE,), tuple(map(_anonymous, value.items)))
    if isinstance(value, Items):
        return Items(
            blanked(value).atoms, tuple(map(_anonymous, value.items)), value.kind, value.origin
        )
    return blanked(value)
