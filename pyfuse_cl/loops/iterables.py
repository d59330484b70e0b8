"""What a loop that is running has left to iterate over, and how to skip turns of it."""

from __future__ import annotations

import collections
import gc
import itertools
import math
from collections.abc import Hashable
from types import GeneratorType
from typing import Any

import numpy as np

from pyfuse_cl.loops.residence import is_array
from pyfuse_cl.loops.values import UnsupportedError

Pattern = tuple[Any, ...]
"""A tree, such as `("enumerate", 0, ("range", 1, step))`. Each number is a leaf's."""

_EMPTY: list[Any] = [[], (), range(0), np.empty(0)]
_SEQUENCE_ITERATORS = tuple([type(iter(x)) for x in _EMPTY])


def _position(iterator: Any) -> tuple[Any, int]:
    """Of an iterator over a sequence: that, and its next index."""
    _, (items,), *state = iterator.__reduce__()
    return items, state[0] if state and state[0] else 0


class Remainder:
    """Each leaf has a `start`, and a range's `step` or the `items` that are indexed.

    One of a product's also has a `length`, and its `step` is the turns that each item lasts.
    """

    def __init__(self, iterator: Any, done: int) -> None:
        self.leaves: dict[Hashable, Any] = {}
        self.least: dict[int, int] = {}  # that each counter will be
        self.count = 2**62
        if type(iterator) is np.ndindex:  # From NumPy 2.4, it wraps a product.
            iterator = getattr(iterator, "_iter", iterator)
        self._iterator, self._done, self._seen = iterator, done, list[int]()
        self.pattern: Pattern = () if iterator is None else self._of_iterator(iterator)

    def _leaf(self, start: int, step: int, count: int | None, items: Any = None) -> Pattern:
        leaf = len(self.least)
        self.leaves |= {(leaf, "start"): start, (leaf, "step"): step, (leaf, "items"): items}
        self.least[leaf] = min(start, start + step * (count or 0))
        self.count = self.count if count is None else min(self.count, max(count, 0))
        if max(abs(start), abs(start + step * (count or 0))) >= 2**60:
            raise UnsupportedError("a range that is too long")
        is_narrow = count is not None and max(abs(start), abs(start + step * count)) < 2**31
        return (
            "range" if items is None else "items",
            leaf,
            step if abs(step) == 1 else None,
            is_narrow,
        )

    def _of_sequence(self, items: Any, start: int) -> Pattern:
        if type(items) is range:
            rest = items[start:]
            return self._leaf(
                rest.start, rest.step, max(0, -((rest.start - rest.stop) // rest.step))
            )
        if type(items) not in (list, tuple) and not is_array(items):
            raise UnsupportedError(f"a loop over a `{type(items).__name__}`")
        return self._leaf(start, 1, len(items) - start, items)

    def _of_iterator(self, iterator: Any) -> Pattern:
        kind = type(iterator)
        if id(iterator) in self._seen:
            raise UnsupportedError("one iterator, used twice")
        self._seen.append(id(iterator))
        if kind is GeneratorType and iterator.gi_code.co_qualname.startswith("tqdm"):
            return self._of_bar(iterator)
        if kind in _SEQUENCE_ITERATORS:
            return self._of_sequence(*_position(iterator))
        if kind is itertools.product:
            return self._of_product(iterator)
        given: Any = iterator.__reduce__()[1] if kind in (enumerate, zip, map) else [None]
        first, *rest = given
        if kind is enumerate:
            return "enumerate", self._leaf(rest[0], 1, None), self._of_iterator(first)
        if kind is zip:
            return "zip", *map(self._of_iterator, (first, *rest))
        items: Any = getattr(first, "__self__", None)  # A large array is iterated over by a `map`.
        if (
            is_array(items)
            and first.__name__ == "__getitem__"
            and type(rest[0]) in _SEQUENCE_ITERATORS
        ):
            places, start = _position(rest[0])
            if places == range(len(items))[-len(places) :] or not places:
                return self._of_sequence(items, len(items) - len(places) + start)
        raise UnsupportedError(f"a loop over a `{kind.__name__}`")

    def _of_product(self, iterator: Any) -> Pattern:
        """Its place shows only in the latest tuple that it gave. If not there, Python goes on."""
        pools, *latest = [x for x in gc.get_referents(iterator) if type(x) is tuple]
        lengths, place, is_clear = [len(pool) for pool in pools], 0, True
        for pool, item in zip(pools, latest[0], strict=True) if latest else ():
            identities = list(map(id, pool))
            is_clear &= identities.count(id(item)) == 1
            place = place * len(pool) + identities.index(id(item))
        if latest:  # One that has ended is back at its first tuple.
            place = place + 1 if place and is_clear else math.prod(lengths)
        counter, leaves = self._leaf(place, 1, math.prod(lengths) - place), []
        for axis, pool in enumerate(pools):
            leaves.append(leaf := self._leaf(0, math.prod(lengths[axis + 1 :]), None, pool)[1])
            self.leaves[leaf, "length"] = len(pool)
        return "product", counter, *leaves

    def _of_bar(self, generator: Any) -> Pattern:
        """tqdm's, which hides its own iterator."""
        names: Any = dict(generator.gi_frame.f_locals) if generator.gi_frame else {}
        items = getattr(names.get("self"), "iterable", None)
        if type(items) in (enumerate, zip):
            return self._of_iterator(items)
        is_ours = generator is self._iterator  # Otherwise the program may have taken items from it.
        taken = names["n"] - names["self"].initial + 1 if {"n", "obj"} <= names.keys() else None
        if items is None or not (is_ours or self._done == (taken if "iterable" in names else 0)):
            raise UnsupportedError("a progress bar that was begun elsewhere")
        return self._of_sequence(items, self._done)

    def skip(self, turns: int) -> None:
        iterator = self._iterator
        if type(iterator) in _SEQUENCE_ITERATORS:
            iterator.__setstate__(_position(iterator)[1] + turns)
        elif iterator is not None:
            collections.deque(itertools.islice(iterator, turns), 0)


def turns_left(iterator: Any, done: int) -> int:
    """0 if that is not known."""
    try:
        return 0 if iterator is None else Remainder(iterator, done).count
    except UnsupportedError:
        return 0
