"""The words that a kernel leaves, as Python's objects. What was one object there is one here."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyfuse_cl.loops.containers import FIRST, IS_CHANGED, LENGTH, ROWS
from pyfuse_cl.loops.encoding import (
    MANY,
    Encoder,
    Input,
    Words,
    address_of,
    column_dtype,
    is_plain_number,
)
from pyfuse_cl.loops.inputs import ITEM, SEQUENCES
from pyfuse_cl.loops.mappings import KEYS, Refill
from pyfuse_cl.loops.reader import MISSING
from pyfuse_cl.loops.values import (
    HOLE,
    PYTHON_KINDS,
    Choice,
    Items,
    Known,
    Letter,
    Number,
    Stored,
    Strided,
    Unset,
)

SMALL = 4096  # elements, below which an array is always NumPy's own


class Decoder:
    def __init__(
        self,
        encoder: Encoder,
        block_at: Callable[[int], Words],
        input_at: Callable[[Input], int],  # the address that the kernel was given
    ) -> None:
        self.encoder, self._block_at, self._input_at = encoder, block_at, input_at
        self._by_identity: dict[int, Any] = {}
        self._by_address: dict[int, Any] = {}  # lists, and the memory of arrays

    def get(self, form: Any, block: Words, at: int) -> Any:
        kind, width = type(form), self.encoder.width
        if kind is Choice:
            place = block.integers[at]
            return self.get(form.items[place], block, at + 1 + sum(map(width, form.items[:place])))
        if kind is Number:
            found = _number(form, block, at)
            is_ours = self.encoder.is_ours and form.kind not in PYTHON_KINDS
            return self.encoder.residence.take_up(found, True) if is_ours else found
        if kind is Known:
            return form.item if form.step is None else self.encoder.found[form.step]
        if kind is Unset:
            return MISSING
        atoms = list(form.atoms)
        for place, atom in enumerate(atoms):
            if atom is HOLE:
                atoms[place], at = block.integers[at], at + 1
        if kind is Strided:
            return self._array(form, *atoms)
        if kind is Letter:
            return chr(atoms[0])
        if kind is Stored:
            return self._stored(form, atoms[0])
        starts = itertools.accumulate(map(width, form.items), initial=at)
        items = [self.get(x, block, start) for x, start in zip(form.items, starts, strict=False)]
        return tuple(items) if form.kind is tuple else self._by_identity.setdefault(atoms[0], items)

    def _column(self, form: Any, rows: NDArray[np.int64]) -> list[Any]:
        """`get` of each row, with no Python for each where that can be."""
        width = self.encoder.width
        if len(rows) >= MANY and is_plain_number(form):
            column = rows[:, 0].view(column_dtype(form)).astype(form.kind)
            return column.tolist() if form.kind in PYTHON_KINDS else list(column)
        if len(rows) >= MANY and isinstance(form, Choice | Items) and form.items:
            starts = itertools.accumulate(map(width, form.items), initial=form.atoms.count(HOLE))
            parts = [
                (x, rows[:, at : at + width(x)]) for x, at in zip(form.items, starts, strict=False)
            ]
            if isinstance(form, Choice):
                each = [
                    iter(self._column(x, part[rows[:, 0] == n]))
                    for n, (x, part) in enumerate(parts)
                ]
                return list(map(next, map(each.__getitem__, rows[:, 0].tolist())))
            items = zip(*itertools.starmap(self._column, parts), strict=True)
            if form.kind is tuple:
                return list(items)
            return list(map(self._by_identity.setdefault, rows[:, 0].tolist(), map(list, items)))
        if len(rows) >= MANY and isinstance(form, Strided) and form.order:
            self._copy_small_arrays(form, rows)
            with contextlib.suppress(KeyError):
                return list(map(self._by_identity.__getitem__, rows[:, 2].tolist()))
        if len(rows) >= MANY and isinstance(form, Stored) and form.kind is list:
            self._make_lists(form, rows[:, 0])
        block = Words(np.append(rows, 0))
        return [self.get(form, block, n * rows.shape[1]) for n in range(len(rows))]

    def _make_lists(self, form: Stored, addresses: NDArray[np.int64]) -> None:
        """Those that are new. The items of them all are one column."""
        known = self._by_address.keys() | self.encoder.stored.keys()
        new = [address for address in dict.fromkeys(addresses.tolist()) if address not in known]
        item = self.encoder.lessons.forms.get((form.family, ITEM))
        width = self.encoder.width(item)
        if not (new and width) or self._block_at(min(new)) is not self._block_at(max(new)):
            return
        block = self._block_at(new[0])
        heads = (np.array(new) - block.address) // 8
        counts, starts = block.words[heads + LENGTH // 8], block.words[heads + ROWS // 8]
        ends = np.cumsum(counts)
        firsts = (starts - block.address) // 8 - (ends - counts) * width
        places = np.repeat(firsts, counts) + np.arange(ends[-1]) * width
        lists = [self._by_address.setdefault(address, []) for address in new]
        items = self._column(item, sliding_window_view(block.words, width)[places])
        for made, start, end in zip(lists, (ends - counts).tolist(), ends.tolist(), strict=True):
            made += items[start:end]

    def _copy_small_arrays(self, form: Strided, rows: NDArray[np.int64]) -> None:
        """Those that own their memory, and have the shape of the last."""
        atoms = iter(rows[-1].tolist())
        shape: list[Any] = [next(atoms) if atom is HOLE else atom for atom in form.atoms][
            3 : 3 + len(form.order)
        ]
        chosen = rows[
            (rows[:, 2] % 2 == 1) & (rows[:, 2] > 0) & (rows[:, 3:] == rows[-1, 3:]).all(axis=1)
        ]
        size, bases = int(np.prod(shape)), chosen[:, 1].tolist()
        if (
            form.order != tuple(sorted(form.order))
            or not 0 < size <= SMALL
            or not bases
            or self._by_address.keys() & bases
        ):
            return
        block = self._block_at(bases[0])
        if block is self._block_at(bases[-1]):
            windows = sliding_window_view(block.words.view(np.uint8), size * form.dtype.itemsize)
            values = (
                windows[chosen[:, 1] - block.address].view(form.dtype).reshape(len(bases), *shape)
            )
            copies = list(map(np.ndarray.copy, values))
            self._by_address.update(zip(bases, copies, strict=True))
            self._by_identity.update(zip(chosen[:, 2].tolist(), copies, strict=True))

    def _array(self, form: Strided, address: int, base: int, identity: int, *layout: int) -> Any:
        if identity < 0:
            return self.encoder.arrays[-1 - identity].item
        if identity in self._by_identity:
            return self._by_identity[identity]
        shape, strides, is_writable = layout[: len(form.order)], layout[len(form.order) :], True
        if base < 0:
            given = self.encoder.arrays[-1 - base]
            owner, is_writable = given.owner, given.array.flags.writeable
            offset = address - self._input_at(given) + given.address - address_of(owner)
        else:
            owner, offset = self._temporary(base, form), address - base
        if identity % 2 and owner.dtype == form.dtype and form.order == tuple(sorted(form.order)):
            owner.resize(shape, refcheck=False)  # which moves nothing
            found = owner
        else:
            found = np.ndarray(shape, form.dtype, owner.ravel("K"), offset * all(shape), strides)
            found.flags.writeable &= is_writable
        if found.size > SMALL or self.encoder.is_ours:
            found = self.encoder.residence.take_up(found, self.encoder.is_ours)
        return self._by_identity.setdefault(identity, found)

    def _temporary(self, base: int, form: Strided) -> Any:
        if base not in self._by_address:
            block, count = self._block_at(base), self._word(base - 8) // form.dtype.itemsize
            self._by_address[base] = np.frombuffer(
                block.integers, form.dtype, count, base - block.address
            ).copy()
        return self._by_address[base]

    def _word(self, address: int) -> int:
        block = self._block_at(address)
        return block.integers[(address - block.address) // 8]  # type: ignore[no-any-return]

    def _stored(self, form: Stored, address: int) -> Any:
        if address in self.encoder.stored:
            return self.encoder.stored[address][0]
        if address not in self._by_address:
            kind: Any = form.kind
            self._by_address[address] = found = kind.__new__(kind)
            if kind is list:
                found += self._rows(form.family, address, 0)
            else:
                self._fill(found, form.family, self._fields(form.family, address))
        return self._by_address[address]

    def _fill(self, made: Any, family: Hashable, fields: dict[str, Any]) -> None:
        if family in self.encoder.lessons.tables:
            if type(made) is deque:
                deque.__init__(made, (), fields["_most"])
            elif type(made) is defaultdict:
                made.default_factory = fields["_factory"]
            Refill(made)[...] = fields
        elif type(made) is dict:
            made.update({key: fields[key] for key in fields[KEYS]})
        else:
            vars(made).update(fields)

    def _fields(self, family: Hashable, address: int, wanted: Any = None) -> dict[str, Any]:
        """Those that are set."""
        block = self._block_at(address)
        start = (address - block.address) // 8
        found = {
            name: self.get(form, block, start + offset)
            for name, form, offset in self.encoder.fields(family)
            if wanted is None or (family, name) in wanted
        }
        return {name: x for name, x in found.items() if x is not MISSING}

    def _rows(self, family: Hashable, address: int, first: int) -> list[Any]:
        form = self.encoder.lessons.forms.get((family, ITEM))
        count, width = self._word(address + LENGTH) - first, self.encoder.width(form)
        start = self._word(address + ROWS) + 8 * first * width
        block = self._block_at(start if count and width else address)
        at = (start - block.address) // 8
        if count < MANY or self.encoder.is_ours:
            return [self.get(form, block, at + n * width) for n in range(count)]
        return self._column(form, block.words[at : at + count * width].reshape(count, width))

    def changes(self, assigned: set[Hashable]) -> Iterator[tuple[Any, Any, Any]]:
        """To the lists and instances that the kernel was given: a container, a key and a value."""
        refills = []  # which read the lists that are changed first
        for address, (item, family, length) in self.encoder.stored.items():
            if type(item) is list:
                is_changed = self._word(address + IS_CHANGED)
                first = self._word(address + FIRST) if is_changed else length
                if is_changed or self._word(address + LENGTH) > first:
                    yield item, slice(first, None), self._rows(family, address, first)
            elif family in self.encoder.lessons.tables:
                refills.append((Refill(item), ..., self._fields(family, address)))
            elif type(item) not in SEQUENCES:
                holder = item if type(item) is dict else vars(item)
                for name, value in self._fields(family, address, assigned).items():
                    yield holder, name, value
        yield from refills


def _number(form: Number, block: Words, at: int) -> Any:
    if form.constant is not None:
        return form.constant
    if form.dtype.kind == "c":
        return form.kind(complex(block.reals[at], block.reals[at + 1]))
    if form.dtype.kind == "f":
        return form.kind(block.reals[at])
    return form.kind(block.integers[at] % 2**64 if form.dtype.kind == "u" else block.integers[at])
