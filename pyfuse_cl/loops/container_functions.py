"""Iterators, and the functions of lists and tables that are translated straight to C."""

from __future__ import annotations

import functools
import itertools
import operator
from types import FunctionType
from typing import Any

import numpy as np

from pyfuse_cl.loops import arrays, containers, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.containers import sequence
from pyfuse_cl.loops.functions import ONE, ZERO, array, intrinsic, shape_of, type_of
from pyfuse_cl.loops.inputs import Inputs, is_plain_class
from pyfuse_cl.loops.values import (
    NARROW,
    NONE,
    Atom,
    Entries,
    Items,
    Number,
    Sequence,
    Stored,
    UnsupportedError,
    Value,
    constant,
    integer,
    tuple_of,
)

_NOTHING = tuple_of([])

intrinsic(range)(containers.range_of)


@intrinsic(len)
def _len(flow: Inputs, x: Value) -> Value:
    if isinstance(x, Grid) and x.shape:
        return integer(x.shape[0], NARROW)
    items = sequence(flow, x)
    flow.stop_if(items.is_once and not isinstance(x, Entries), "the length of an iterator")
    return integer(items.count, NARROW if isinstance(x, Stored) else 62)


@intrinsic(enumerate)
def _enumerate(flow: Inputs, iterable: Value, start: Value = ZERO) -> Value:
    items, first = sequence(flow, iterable), containers.index_of(flow, start)
    flow.stop_if(
        first.bits > NARROW and f"abs({first.atom}) > {2**60}", "a count that is too large"
    )
    counts = containers.counting(flow, first, items.count, 1, 62)
    return containers.combined(flow, [items], lambda n: tuple_of([counts.item(n), items.item(n)]))


@intrinsic(zip)
def _zip(flow: Inputs, first: Value, *rest: Value) -> Value:
    columns = [sequence(flow, x) for x in (first, *rest)]
    return containers.combined(flow, columns, lambda n: tuple_of([x.item(n) for x in columns]))


@intrinsic(reversed)
def _reversed(flow: Inputs, x: Value) -> Value:
    items = sequence(flow, x)
    flow.stop_if(items.is_once, "a reversed iterator")
    last = flow.add(items.count, -1)
    return containers.combined(flow, [items], lambda n: items.item(flow.subtract(last, n)))


@intrinsic(itertools.product)
def _product(flow: Inputs, *factors: Value, repeat: Value = ONE) -> Sequence:
    def held(x: Value) -> Value:
        is_fixed = isinstance(x, Items) or (isinstance(x, Sequence) and not x.is_once)
        return x if is_fixed else containers.list_of(flow, sequence(flow, x))

    flow.stop_if(flow.fixed(repeat) not in range(1, 9), "so many repeats")
    columns = [sequence(flow, held(x)) for x in factors] * flow.fixed(repeat)

    def item(place: Atom) -> Value:
        found = []
        for x in reversed(columns):
            divisor = flow.clamp(x.count, 1)
            found.append(x.item(flow.let(f"{place} % {divisor}")))
            place = flow.let(f"{place} / {divisor}")
        return tuple_of(reversed(found))

    count = functools.reduce(
        functools.partial(scalars.operate, flow, operator.mul),
        [integer(x.count) for x in columns],
        constant(1),
    )
    return Sequence((), count.atom, item, True)


@intrinsic(np.ndindex)
def _ndindex(flow: Inputs, first: Value, *rest: Value) -> Sequence:
    shape = shape_of(flow, tuple_of([first, *rest]) if rest else first)
    flow.stop_if(" || ".join([f"{n} < 0" for n in shape]), "a negative extent")
    return _product(flow, *[containers.range_of(flow, integer(n)) for n in shape])


@intrinsic(np.ndenumerate)
def _ndenumerate(flow: Inputs, arr: Value) -> Value:
    x = array(flow, arr)
    places = _ndindex(flow, tuple_of([integer(n, NARROW) for n in x.shape]))

    def item(n: Atom) -> Value:
        place: Any = places.item(n)
        return tuple_of([place, arrays.element_of(flow, x, [i.atom for i in place.items])])

    return Sequence((), places.count, item, True)


ITERATORS = (containers.range_of, _enumerate, _zip, _reversed, _product, _ndindex)
"""They take values of several types, since no variable could hold one result for each."""


def _usual_length(flow: Inputs, x: Value) -> int:
    """That which all the lists of its family were seen with, or were made with. Or 0."""
    if not isinstance(x, Stored) or x.kind is not list:
        return 0
    lengths = set(map(len, flow.lessons.samples.get(x.family, {}).values()))
    return lengths.pop() if len(lengths) == 1 else flow.lessons.lengths.get(x.family, 0)


@intrinsic(list)
def list_of(flow: Inputs, x: Value = _NOTHING) -> Value:
    items, origin = sequence(flow, x), (flow.place, next(flow.ordinals))
    if items.count in range(1, 9) and origin not in flow.lessons.changed_displays:
        return Items((flow.identity(False),), tuple_from(flow, items).items, list, origin)
    return containers.list_of(flow, items, _usual_length(flow, x))


@intrinsic(tuple)
def tuple_from(flow: Inputs, x: Value) -> Items:
    items, reason = sequence(flow, x), "a tuple whose length varies"
    count = items.count
    if usual := _usual_length(flow, x):
        count = flow.require_equal(count, usual, reason)
    if not isinstance(count, int) or count > 64:
        raise UnsupportedError(reason)
    return tuple_of(map(items.item, range(count)))


@intrinsic("append")
def _append(flow: Inputs, x: Value, item: Value) -> Value:
    containers.append(flow, x, item)
    return NONE


@intrinsic("extend")
def extend(flow: Inputs, x: Value, items: Value) -> Value:
    containers.extend(flow, containers.changeable(flow, x), sequence(flow, items))
    return NONE


def truncate(items: Any, count: int) -> None:
    del items[count:]


@intrinsic(truncate)
def _truncate(flow: Inputs, x: Value, count: Number) -> Value:
    containers.truncate(flow, x, count.atom)
    return NONE


def indexable(items: Any) -> Any:
    return list(items)


@intrinsic(indexable)
def _indexable(flow: Inputs, x: Value) -> Value:
    is_once = containers.is_mapping(x) or getattr(x, "is_once", False)
    return containers.list_of(flow, sequence(flow, x)) if is_once else x


def identity_of(x: Any) -> int:
    return id(x)


@intrinsic(identity_of)
def _identity_of(flow: Inputs, x: Value) -> Value:
    """Of an array or a list. Two objects may have the same one."""
    return integer(flow.kept(x).atoms[2 * isinstance(x, Grid)])


def is_opaque(x: Any) -> bool:
    """Stands for whether NumPy would keep it whole, in an array of objects."""
    raise NotImplementedError


@intrinsic(is_opaque)
def _is_opaque(flow: Inputs, x: Value) -> Value:
    kind, hooks = type_of(x), ("__len__", "__getitem__", "__array__", "__array_interface__")
    is_plain = kind is FunctionType or is_plain_class(kind)
    return constant(is_plain and not any(hasattr(kind, name) for name in hooks))


def new_table(kind: type, *arguments: Any) -> Any:
    """Stands for an empty set, `defaultdict` or deque. Only a kernel can make it."""
    raise NotImplementedError


intrinsic(new_table)(lambda flow, kind, *arguments: flow.table(kind.item, *arguments))


def is_text(x: Value) -> bool:
    return not isinstance(x, Sequence) and issubclass(type_of(x), str)


def is_any_dict(x: Value) -> bool:
    return containers.is_mapping(x) and issubclass(type_of(x), dict)


def is_dict(x: Any) -> bool:
    return isinstance(x, dict)


intrinsic(is_dict)(lambda flow, x: constant(is_any_dict(x)))
