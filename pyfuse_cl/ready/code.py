"""Writes the interpreter's code, as codegen/interpreter.py lays it out."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfuse_cl.codegen import interpreter
from pyfuse_cl.codegen.interpreter import (
    INSTRUCTION_WORK,
    LARGEST,
    NOTHING,
    PREVIOUS,
    SECTOR,
    SERIAL_TERMS,
    UNSAVED,
)
from pyfuse_cl.codegen.spelling import register_dtype
from pyfuse_cl.graph import DType
from pyfuse_cl.promotion import FLOAT32, FLOAT64, INT64
from pyfuse_cl.ready.translation import FOLD, SCAN, Loops
from pyfuse_cl.target import Target
from pyfuse_cl.thresholds import TINY_POINTS

_PACK_DOUBLE, _PACK_FLOATS = struct.Struct("=d").pack, struct.Struct("=ff").pack


class NeedsPlanError(Exception):
    """The ready-made kernels cannot run this program."""


def constants_of(scalars: Sequence[Any], dtypes: Sequence[DType]) -> bytes:
    """The table with which the code starts. A narrow constant is repeated to fill its 64 bits."""
    table = []
    for place in range(len(scalars)):
        scalar, dtype = scalars[place], dtypes[place]
        is_exact = type(scalar) is float or (type(scalar) is int and abs(scalar) <= 2**53)
        if is_exact and dtype is FLOAT64:
            table.append(_PACK_DOUBLE(scalar))
        elif is_exact and dtype is FLOAT32 and -3e38 < scalar < 3e38:
            table.append(_PACK_FLOATS(scalar, scalar))
        elif is_exact and dtype is INT64 and type(scalar) is int:
            table.append(scalar.to_bytes(8, "little", signed=True))
        else:
            with np.errstate(all="ignore"):
                bits = register_dtype(dtype).type(dtype.type(scalar)).tobytes()
            table.append(bits * (8 // len(bits)))
    return b"".join(table)


class Round:
    """Segments that are launched together."""

    def __init__(self) -> None:
        self.words: list[int] = []
        self.starts: list[int] = []
        self.groups = 1  # that its largest segment could keep busy
        self.interpreting = self.computing = self.nbytes = 0  # the first two in additions


class Writer:
    """Gives out temporaries, each of which is free again after a stated number of reads."""

    def __init__(self, target: Target) -> None:
        self._on_cpu = target.kind == "cpu"
        self._tile = interpreter.group_size(target) * interpreter.POINTS_PER_ITEM
        self._reads = [0] * interpreter.TEMPORARIES
        self.codes: dict[int, int] = {}  # of the part in use

    def begin(self, round: Round, way: int, rows: int, terms: int, inner: int) -> int:
        """Starts a segment. Returns how many partial totals a fold in it leaves for each result."""
        spread, turns = 1, terms
        if way == SCAN:
            turns = min(terms, 4 * SERIAL_TERMS if self._on_cpu or inner >= SECTOR else SECTOR)
        elif way == FOLD and self._on_cpu and terms > SERIAL_TERMS:
            spread = min(8 * SECTOR // inner, terms // SECTOR)
            spread = spread - spread % SECTOR if inner == 1 else spread
            spread = max(spread, 1)
            turns = min((terms + spread - 1) // spread, 4 * SERIAL_TERMS)
        elif way == FOLD and not self._on_cpu and terms > SECTOR:
            spread = (terms + SERIAL_TERMS - 1) // SERIAL_TERMS
            if rows * terms * inner > TINY_POINTS:
                spread = max(spread, min(SECTOR // inner, terms // 2))
            turns = (terms + spread - 1) // spread
        width, chunks = spread * inner, (terms + spread * turns - 1) // (spread * turns)
        pieces, points = rows * chunks, rows * terms * inner
        if not self._on_cpu:
            tiles = groups = (pieces * width + self._tile - 1) // self._tile
        else:
            block = interpreter.BLOCK
            tiles = min(pieces, (points + TINY_POINTS - 1) // TINY_POINTS)
            tiles = pieces * ((width + block - 1) // block) if width >= block else tiles
            groups = min(tiles, points // (4 * TINY_POINTS))
        if rows * chunks * turns * width >= LARGEST:  # with the points past each row's end
            raise NeedsPlanError
        round.groups = max(round.groups, groups)
        round.starts.append(len(round.words))
        round.words += (
            0,
            pieces * width,
            width,
            turns,
            terms * inner,
            turns * width,
            chunks,
            tiles,
        )
        self.round, self._words, self._points = round, round.words, points
        self._busy = self._ever = 0  # sets of temporaries
        self._latest, self._made_at = NOTHING, -1  # what a GPU has in its registers
        return chunks * spread

    def compute(self, case: int, a: int, b: int, c: int, more: tuple[int, ...], reads: int) -> int:
        """Adds an instruction. Returns its result's temporary, unless that will have no `reads`."""
        result = UNSAVED
        if reads and self._on_cpu:  # A wide result must not overwrite a narrow operand.
            result = self._take(self._busy, reads)
        if c >= 0 and c == self._latest:
            self._latest = NOTHING
        first, second, third = self._read(a), self._read(b), self._read(c)
        if reads and not self._on_cpu:
            result = self._take(self._busy, reads)
        if reads:
            self._latest, self._made_at = result, len(self._words)
        elif first != PREVIOUS:
            self._latest = NOTHING
        self._append(case, result, first, second, third, more)
        return result

    def fold(self, case: int, a: int, b: int, more: tuple[int, ...]) -> None:
        """Its total keeps a temporary from turn to turn, which nothing else may ever use."""
        total = self._take(self._ever, 1)
        first, second = self._read(a), self._read(b)
        self._append(case, total, first, second, NOTHING, more)
        self._latest = NOTHING

    def access(self, case: int, a: int, buffer: int, offset: int, loops: Loops, reads: int) -> int:
        """A load, a store or an address."""
        more = (buffer, offset, len(loops) // 2, 0, *loops)
        return self.compute(
            case, a, NOTHING, NOTHING, (*more, 0, 0) if len(more) & 2 else more, reads
        )

    def charge(self, cost: int, itemsize: int) -> None:
        """For each of the segment's points: an op's additions, and bytes to or from memory."""
        self.round.computing += cost * self._points
        self.round.nbytes += itemsize * self._points

    def _append(
        self, case: int, result: int, a: int, b: int, c: int, more: tuple[int, ...]
    ) -> None:
        code, words = self.codes[case], self._words
        words.append(code | result << 8 | (4 + len(more)) << 16)
        words.append(a)
        words.append(b)
        words.append(c)
        words.extend(more)
        self.round.interpreting += INSTRUCTION_WORK * self._points

    def _take(self, taken: int, reads: int) -> int:
        temporary, bit = 0, 1
        while taken & bit:
            temporary, bit = temporary + 1, bit << 1
        if temporary >= len(self._reads):
            raise NeedsPlanError
        self._busy, self._ever, self._reads[temporary] = self._busy | bit, self._ever | bit, reads
        return temporary

    def _read(self, operand: int) -> int:
        if operand < 0:
            return operand
        left, bit = self._reads[operand], 1
        self._reads[operand] = left - 1
        if left == 1:
            self._busy &= ~(bit << operand)
        if self._on_cpu or operand != self._latest:
            return operand
        if left == 1:
            self._words[self._made_at] |= UNSAVED << 8
        return PREVIOUS
