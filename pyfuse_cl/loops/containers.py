"""Lists, tuples, the instances in them, and whatever else can be iterated over."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from pyfuse_cl.loops import arrays, indexing, mappings, reader, scalars
from pyfuse_cl.loops.inputs import ITEM, SEQUENCES, Inputs, StartAgainError
from pyfuse_cl.loops.values import (
    HOLE,
    NARROW,
    NONE,
    UNSET,
    Atom,
    Choice,
    Entries,
    Items,
    Known,
    Letter,
    Number,
    Sequence,
    Slice,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    integer,
    moves,
    name_of,
    options,
    parts,
    tuple_of,
    variables,
)
from pyfuse_cl.promotion import DType

LENGTH, CAPACITY, ROWS, IS_CHANGED, FIRST, LIST_BYTES = range(0, 48, 8)
"""A list's words. `ROWS` is where item 0 would be. The host has not sent those before `FIRST`."""

FIRST_CAPACITY = 16
_WAS_EMPTY = "an item of an empty list"
_RESIZED = "a list that changes as it is iterated over"


def width_of(form: Value | None) -> int:
    """In words."""
    return 0 if form is None else sum([part.atoms.count(HOLE) for part in parts(form)])


def _load(flow: Inputs, form: Value, address: Atom) -> Value:
    slot = flow.named(form)
    for place, name in enumerate(variables(slot)):
        flow.write(f"{name} = AT({word_type(flow.types[name])}, {address} + {8 * place});")
    return slot


def word_type(c_type: str) -> str:
    return "double" if c_type in ("float", "double") else "long"


def _store(flow: Inputs, form: Value, address: Atom, value: Value) -> None:
    slot = flow.named(form)
    places = {name: place for place, name in enumerate(variables(slot))}
    for target, source in moves(slot, value):
        if target in places:
            c_type = word_type(flow.types[target])  # type: ignore[index]
            flow.write(f"AT({c_type}, {address} + {8 * places[target]}) = {source};")  # type: ignore[index]


def _admitted(flow: Inputs, family: Hashable, field: str, value: Value) -> Value:
    """The form of a field that this is to be stored in. Its memory must then outlive the turn."""
    flow.is_serial |= family in flow.lessons.samples
    homes = {home for part in parts(value) for home in getattr(part, "homes", ())}
    flow.lessons.is_new |= not homes <= flow.lessons.escaping
    flow.lessons.escaping |= homes
    flow.field(family, field, is_read=False)
    return flow.widen(family, field, value)


def length(flow: Inputs, x: Stored) -> Atom:
    return flow.now(f"AT(long, {x.atoms[0]} + {LENGTH})")


def _row(flow: Inputs, x: Stored, form: Value, place: Atom) -> Atom:
    if x.family in flow.lessons.growing and x.family in flow.lessons.samples:
        flow.write(f"if (RARELY({place} < AT(long, {x.atoms[0]} + {FIRST}))) STOP(UNSENT)")
    return flow.now(f"AT(long, {x.atoms[0]} + {ROWS}) + {place} * {8 * width_of(form)}")


def _item_at(flow: Inputs, x: Stored, place: Atom) -> Value:
    form = flow.field(x.family, ITEM)
    if form is None:
        raise UnsupportedError(_WAS_EMPTY)
    return _load(flow, form, _row(flow, x, form, place))


def new_family(flow: Inputs, kind: type) -> Hashable:
    return flow.lessons.canonical((flow.place, next(flow.ordinals), kind))


def new_list(flow: Inputs, usual_length: Atom = 0) -> Stored:
    family = new_family(flow, list)
    if isinstance(usual_length, int) and usual_length:
        flow.lessons.lengths[family] = usual_length
    form = flow.lessons.forms.get((family, ITEM))
    address, home = flow.allocate(LIST_BYTES + 8 * width_of(form) * FIRST_CAPACITY)
    flow.write(f"NEW_LIST({address}, {FIRST_CAPACITY})")
    return Stored((address,), family, list, frozenset([home]))


def changeable(flow: Inputs, x: Value) -> Stored:
    if isinstance(x, Items) and x.kind is list:
        flow.lessons.changed_displays.add(x.origin)
        raise StartAgainError
    if not isinstance(x, Stored) or x.kind is not list:
        raise UnsupportedError(f"a change to {name_of(x)}")
    return x


def append(flow: Inputs, target: Value, item: Value) -> None:
    x, item = changeable(flow, target), flow.kept(item)
    form, row = _admitted(flow, x.family, ITEM, item), flow.variable()
    flow.lessons.is_new |= x.family not in flow.lessons.growing
    flow.lessons.growing.add(x.family)
    flow.write(f"APPEND({row}, {x.atoms[0]}, {8 * width_of(form)})")
    _store(flow, form, row, item)


def put(flow: Inputs, target: Value, index: Value, item: Value) -> None:
    x, item = changeable(flow, target), flow.kept(item)
    flow.field(x.family, ITEM)
    form = _admitted(flow, x.family, ITEM, item)
    place = indexing.position(flow, scalars.as_index(flow, index).atom, length(flow, x))
    flow.write(f"AT(long, {x.atoms[0]} + {IS_CHANGED}) = 1;")
    _store(flow, form, _row(flow, x, form, place), item)


def truncate(flow: Inputs, target: Value, count: Atom) -> None:
    x = changeable(flow, target)
    flow.is_serial |= x.family in flow.lessons.samples
    width = width_of(flow.field(x.family, ITEM, is_read=False))
    flow.write(f"TRUNCATE({x.atoms[0]}, {count}, {8 * width})")


def list_of(flow: Inputs, items: Sequence, usual_length: int = 0) -> Stored:
    found = new_list(flow, usual_length or items.count)
    extend(flow, found, items)
    return found


def extend(flow: Inputs, target: Value, items: Sequence) -> None:
    if (count := turns_of(flow, items)) != 0:
        with flow.counted(count) as place:
            append(flow, target, items.item(place))


def turns_of(flow: Inputs, items: Sequence) -> Atom:
    """A loop over a list that has never had items is passed over, since later code may add some."""
    return items.count if items.has_form() else flow.require_equal(items.count, 0, _WAS_EMPTY)


def get(flow: Inputs, x: Value, index: Value) -> Value:
    if isinstance(index, Slice):
        if isinstance(x, Items):
            start, count, step = indexing.sliced(flow, index, len(x.items))
            if (
                isinstance(start, int)
                and isinstance(count, int)
                and isinstance(step, int)
                and x.kind is not list
            ):
                return Items((0,), tuple([x.items[start + n * step] for n in range(count)]))
        if not isinstance(x, Items | Stored) or x.kind is not list:
            raise UnsupportedError(f"a slice of {name_of(x)}")
        items = sequence(flow, x)
        start, count, step = indexing.sliced(flow, index, items.count)
        item = lambda n: items.item(flow.add(start, flow.multiply(n, step)))  # noqa: E731
        return list_of(flow, Sequence((), count, item, has_form=items.has_form))
    place = scalars.as_index(flow, index).atom
    if isinstance(x, Sequence) and x.is_once:
        raise UnsupportedError("a subscript of an iterator")
    items = sequence(flow, x)
    return items.item(indexing.position(flow, place, items.count))


def _offset(flow: Inputs, x: Stored, name: str) -> Atom:
    fields = list(flow.lessons.fields[x.family])
    earlier = [flow.lessons.forms.get((x.family, field)) for field in fields[: fields.index(name)]]
    return flow.add(x.atoms[0], 8 * sum(map(width_of, earlier)))


def new_record(flow: Inputs, family: Hashable, kind: type) -> Stored:
    """An instance, a record or a table, with no field set."""
    names = list(flow.lessons.fields.get(family, ()))
    forms = [flow.widen(family, name, UNSET) for name in names]
    address, home = flow.allocate(8 * max(sum(map(width_of, forms)), 1))
    found = Stored((address,), family, kind, frozenset([home]))
    for name, form in zip(names, forms, strict=True):
        _store(flow, form, _offset(flow, found, name), UNSET)
    return found


def attribute(flow: Inputs, x: Stored, name: str) -> Value:
    """Of an instance, which may not have it."""
    form = flow.field(x.family, name)
    return UNSET if form is None else _load(flow, form, _offset(flow, x, name))


def set_attribute(flow: Inputs, x: Stored, name: str, value: Value) -> None:
    flow.field(x.family, name)
    flow.assigned.add((x.family, name))
    _store(flow, _admitted(flow, x.family, name, value), _offset(flow, x, name), value)


def is_mapping(x: Value) -> bool:
    if isinstance(x, Known):
        return type(x.item) is dict
    return isinstance(x, Stored) and x.kind in mappings.KINDS


def field_name(flow: Inputs, x: Value, key: Value) -> str | None:
    """If this is a record, and the key can be one of a record's."""
    is_record = isinstance(x, Stored) and x.kind is dict and x.family not in flow.lessons.tables
    if is_record and isinstance(key, Known) and type(key.item) is str:
        return None if key.item in (ITEM, mappings.KEYS) else key.item
    return None


def as_table(flow: Inputs, x: Any) -> Stored:
    if isinstance(x, Known):
        flow.lessons.dicts.add(id(x.item))
    elif x.family in flow.lessons.tables:
        return x  # type: ignore[no-any-return]
    else:
        flow.lessons.tables.add(x.family)
    raise StartAgainError


def entries(flow: Inputs, x: Stored, *names: str) -> Sequence:
    """Of a table: those in one of its lists, or in a pair."""

    def field(name: str) -> Any:
        return flow.when_set(attribute(flow, x, name), name)

    flow.stop_if(x.kind in mappings.SETS, "the order of a set")
    columns, is_deque = [sequence(flow, field(name)) for name in names], x.kind is deque
    count, marker = columns[0].count, "_changes" if is_deque else "_count"
    mark, first = field(marker).atoms[0], field("_first").atoms[0] if is_deque else 0
    if not is_deque:
        flow.require_equal(mark, count, "a loop over a dict that has lost keys")

    def item(place: Atom) -> Value:
        found = [column.item(flow.add(place, first)) for column in columns]
        return found[0] if len(found) == 1 else tuple_of(found)

    def check() -> None:
        columns[0].check()
        flow.require_equal(field(marker).atoms[0], mark, _RESIZED)

    return Entries((), flow.subtract(count, first), item, True, check, columns[0].has_form)


def counting(flow: Inputs, start: Number, count: Atom, step: Atom, bits: int) -> Sequence:
    def item(place: Atom) -> Value:
        found = flow.add(start.atom, flow.multiply(place, step))
        found = found if isinstance(found, int) else flow.now(found)
        least = start.atom if isinstance(start.atom, int) else flow.least.get(start.atom)
        if least is not None and isinstance(found, str) and isinstance(step, int) and step > 0:
            flow.least[found] = least
        return integer(found, bits)

    return Sequence((), count, item)


def index_of(flow: Inputs, x: Value) -> Number:
    """Whichever type of integer it has."""
    convert = functools.partial(scalars.as_index, flow)
    return convert(flow.spread(convert, as_one_index(flow, x)))


def as_one_index(flow: Inputs, x: Value) -> Value:
    """One integer, for one of several types, so that code is not written for each."""
    has_bool = any(getattr(y, "kind", None) in (bool, np.bool) for y in options(x))
    return x if has_bool or not isinstance(x, Choice) else scalars.as_whole(flow, x) or x


def range_of(flow: Inputs, *bounds: Value) -> Sequence:
    given = [index_of(flow, x) for x in bounds]
    start, stop, step = [*[integer(0)] * (len(given) == 1), *given, integer(1)][:3]
    flow.stop_if(step.atom == 0 or (step.constant is None and f"{step.atom} == 0"), "a step of 0")
    for x in given:
        far = f"{x.atom} > {2**61} || {x.atom} < {-(2**61)}"
        flow.stop_if(x.bits > 61 and far, "a range that is too long")
    count = indexing.count_between(flow, start.atom, stop.atom, step.atom)
    return counting(flow, start, count, step.atom, min(max(start.bits, stop.bits), 61))


def _member(flow: Inputs, x: Items, place: Atom) -> Value:
    if isinstance(place, int):
        return x.items[place]
    if not x.items:
        raise UnsupportedError("an item of an empty tuple")
    return flow.choose(
        [(f"{place} == {n}", functools.partial(_member, flow, x, n)) for n in range(len(x.items))]
    )


def sequence(flow: Inputs, x: Any) -> Sequence:
    x = flow.kept(x)
    if isinstance(x, Sequence):
        return x
    if isinstance(x, Strided) and x.shape:
        return Sequence((), x.shape[0], lambda place: indexing.get(flow, x, [integer(place)]))
    if isinstance(x, Items):
        return Sequence((), len(x.items), functools.partial(_member, flow, x))
    if isinstance(x, Known) and type(x.item) is str:
        if x.item not in flow.lessons.texts:  # It may be an input, and another one next time.
            flow.lessons.texts.add(x.item)
            raise StartAgainError
        return sequence(flow, tuple_of([Letter((flow.now(ord(letter)),)) for letter in x.item]))
    if isinstance(x, Stored) and x.kind in SEQUENCES:
        count = length(flow, x)
        item = functools.partial(_item_at, flow, x)
        return Sequence(
            (),
            count,
            item,
            check=lambda: flow.require_equal(length(flow, x), count, _RESIZED),
            has_form=lambda: flow.field(x.family, ITEM) is not None,
        )
    if isinstance(x, Known) and type(x.item) is range and x.step is not None:
        steps = [
            flow.reader.step(reader.attribute_of, x.step, name)
            for name in ("start", "stop", "step")
        ]
        return range_of(flow, *map(flow.named_at, steps))
    if is_mapping(x):
        table = as_table(flow, x)
        return entries(flow, table, "_values" if table.kind is deque else "_keys")
    if isinstance(x, Choice):
        flow.stop_if(any(map(is_mapping, x.items)), "a loop over what may be a dict")
        count = flow.spread(lambda option: integer(sequence(flow, option).count), x).atoms[0]
        return Sequence(
            (),
            count,
            lambda place: flow.spread(lambda option: sequence(flow, option).item(place), x),
            check=lambda: flow.require_equal(sequence(flow, x).count, count, _RESIZED),
        )
    raise UnsupportedError(f"a loop over {name_of(x)}")


def combined(flow: Inputs, columns: list[Sequence], item: Callable[[Atom], Value]) -> Sequence:
    """An iterator that ends with the shortest."""
    count = functools.reduce(lambda a, b: flow.clamp(a, 0, b), [x.count for x in columns])

    def check() -> None:
        for x in columns:
            x.check()

    return Sequence((), count, item, True, check, lambda: all(x.has_form() for x in columns))


def unpacked(flow: Inputs, x: Value, count: int) -> list[Value]:
    items = sequence(flow, x)
    flow.require_equal(items.count, count, "too many or too few values to unpack")
    return [items.item(place) for place in range(count)]


def _leaves(flow: Inputs, form: Value | None, depth: int = 0) -> Iterator[tuple[DType, int]]:
    """The dtypes in nested sequences, and how many axes deep they are."""
    for x in () if form is None else options(form):
        if isinstance(x, Number | Strided):
            yield x.dtype, depth + len(getattr(x, "order", ()))
        elif isinstance(x, Items):
            for item in x.items:
                yield from _leaves(flow, item, depth + 1)
        elif isinstance(x, Stored) and x.kind in (list, tuple) and depth < 8:
            yield from _leaves(flow, flow.field(x.family, ITEM), depth + 1)
        elif x != NONE or x is form:
            raise UnsupportedError(f"an array made from {name_of(x)}")


def to_array(flow: Inputs, x: Value, dtype: DType | None = None) -> Strided:
    """`np.array` of nested sequences."""
    kind = type(x.item) if isinstance(x, Known) else getattr(x, "kind", None)
    if (isinstance(x, Sequence) and not x.is_once) or kind in (range, deque):
        x = list_of(flow, sequence(flow, x))
    leaves = set(_leaves(flow, x))
    flow.stop_if(not leaves, "an array made from an empty list")
    rank = max([depth for _, depth in leaves])  # Any item that is less deep stops the kernel.
    dtypes = {found for found, depth in leaves if depth == rank}
    wanted = np.result_type(*dtypes) if dtype is None else dtype

    def extent(first: Value, depth: int) -> Value:
        items = sequence(flow, first)
        if not depth:
            return integer(items.count, NARROW)
        return flow.spread(
            lambda y: extent(y, depth - 1), items.item(indexing.position(flow, 0, items.count))
        )

    found = arrays.empty(flow, wanted, tuple([extent(x, n).atoms[0] for n in range(rank)]))
    is_typed = flow.now(int(dtype is not None))  # as NumPy would, given the items that are there

    def write(target: Strided, source: Value) -> Value:
        if isinstance(source, Number | Strided):
            flow.stop_if(len(getattr(source, "shape", ())) != len(target.shape), "a ragged list")
            flow.write(f"{is_typed} |= {int(source.dtype == wanted)};")
            for n, other in zip(target.shape, getattr(source, "shape", ()), strict=True):
                flow.require_equal(n, other, arrays.MISMATCH)
            value = arrays.assignable(flow, source, wanted)
            arrays.fill(flow, target, lambda index: arrays.element_of(flow, value, index))
            return UNSET
        items = sequence(flow, source)
        flow.require_equal(items.count, target.shape[0], arrays.MISMATCH)

        def write_row(place: Atom) -> None:
            address = flow.add(target.address, flow.multiply(place, target.strides[0]))
            atoms = address, *target.atoms[1:3], *target.shape[1:], *target.strides[1:]
            row = Strided(atoms, wanted, target.order[:-1], True, target.homes)
            flow.spread(lambda item: write(row, item), items.item(place))

        if isinstance(source, Items):
            for place in range(len(source.items)):
                write_row(place)
        else:
            with flow.counted(items.count) as each:
                write_row(each)
        return UNSET

    write(found, x)
    if wanted == np.float64 and rank == 1:
        flow.write(f"{is_typed} |= {found.shape[0]} == 0;")
    flow.stop_if(f"!{is_typed}", "a list whose items' types vary")
    return found


def operand(flow: Inputs, x: Any) -> Any:
    """What NumPy makes of an argument."""
    return arrays.unboxed(flow, x) if isinstance(x, Number | arrays.Grid) else to_array(flow, x)
