"""The index of a table's keys, for `library/tables.py`. Only a kernel can make these calls."""

from __future__ import annotations

import functools
import zlib
from typing import Any

import numpy as np

from pyfuse_cl.loops import scalars
from pyfuse_cl.loops.functions import ZERO, intrinsic
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.values import (
    NARROW,
    NONE,
    Items,
    Known,
    Letter,
    Number,
    UnsupportedError,
    Value,
    integer,
    name_of,
)

_TEXT = 0.3125  # which keeps a string's number apart from the usual keys


def hash_of(key: Any) -> int:
    """It is not Python's."""
    raise NotImplementedError


@intrinsic(hash_of)
def _hash_of(flow: Inputs, key: Value, code: Value = ZERO) -> Value:
    if isinstance(key, Items) and key.kind is tuple:
        for item in key.items:
            one = scalars.as_whole(flow, item) or item
            code = flow.spread(functools.partial(_hash_of, flow), one, code)
        part = f"-{_TEXT} - {len(key.items)}"
    elif key == NONE:
        part = f"-{_TEXT} / 2"
    elif isinstance(key, Known) and isinstance(key.item, str):
        is_letter = len(key.item) == 1
        number = ord(key.item) if is_letter else 2**21 + zlib.crc32(ascii(str(key.item)).encode())
        part = f"{_TEXT} + {number}"
    elif isinstance(key, Letter):
        part = f"{_TEXT} + {key.atoms[0]}"
    elif isinstance(key, Number) and (key.dtype.kind in "biu" or key.dtype == np.float64):
        part = str(scalars.cast(flow, key, float).atom)
        flow.stop_if(key.dtype.kind == "f" and f"{part} != {part}", "a NaN as a key")
    else:
        raise UnsupportedError(f"{name_of(key)} as a key")
    return integer(flow.let(f"hashed({code.atoms[0]}, {part})"))


def linked(index: int, code: int, place: int) -> int:
    """Adds an entry. Returns the index's address, which may be a new one. 0 is an empty index's."""
    raise NotImplementedError


@intrinsic(linked)
def _linked(flow: Inputs, index: Number, code: Number, place: Number) -> Value:
    address = flow.now(index.atom)
    flow.write(f"LINK({address}, {code.atom}, {place.atom})")
    return integer(address)


def place_of(index: int, code: int, removes: bool) -> int:
    raise NotImplementedError


@intrinsic(place_of)
def _place_of(flow: Inputs, index: Number, code: Number, removes: Number) -> Value:
    found = flow.now(f"find_entry(memory, {index.atom}, {code.atom}, {removes.atom})")
    return integer(found, NARROW)
