"""Spells reads and writes of global memory, as wide as their addresses allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyfuse_cl.codegen.spelling import from_parts, lane, literal, register_type, vector_literal
from pyfuse_cl.promotion import FLOAT16, DType

_ATOMICS = {"sum": "atomic_add", "min": "atomic_min", "max": "atomic_max"}


@dataclass(frozen=True)
class Place:
    """Where the lanes of a value lie in a buffer."""

    pointer: str
    dtype: DType
    addresses: tuple[str, ...]  # one for each lane
    consecutive: bool = False  # one vector access can serve every lane
    aligned: bool = False  # and it starts at a multiple of its size
    alternate: bool = False  # the lanes are every other element, as one part of complex numbers is

    @property
    def _half(self) -> bool:
        return bool(self.dtype == FLOAT16)

    def read(self, size: str | None = None, unsigned: str = "") -> str:
        """With a `size`, lanes outside the buffer are zero. A vector must be all in or all out."""
        width, first = len(self.addresses), self.addresses[0]
        lanes = [self._read_one(address) for address in self.addresses]
        if size:
            zero = literal(0, self.dtype)
            lanes = [
                f"({unsigned})({address}) < ({unsigned}){size} ? {value} : {zero}"
                for address, value in zip(self.addresses, lanes, strict=True)
            ]
        separately = from_parts(lanes, self.dtype, width) if width > 1 else lanes[0]
        if self.alternate and not size:
            halves = [
                Place(self.pointer, self.dtype, (start,) * width, True).read()
                for start in (first, f"{first} + {width - 1}")
            ]
            return from_parts([f"{halves[0]}.even", f"{halves[1]}.odd"], self.dtype, width)
        if width == 1 or not self.consecutive:
            return separately
        start = f"{self.pointer} + ({first})"
        if self._half:
            whole = f"vload{'a' * self.aligned}_half{width}(0, {start})"
        elif self.aligned:
            whole = f"*(__global const {register_type(self.dtype, width)} *)({start})"
        else:
            whole = f"vload{width}(0, {start})"
        if not size:
            return whole
        outside = vector_literal(0, self.dtype, width)
        return f"{first} >= 0 && {first} <= {size} - {width} ? {whole}\n: {outside}"

    def write(self, value: str, condition: str | None = None, fold: str | None = None) -> str:
        width = len(self.addresses)
        if width > 1 and self.consecutive and not (condition or fold):
            start = f"{self.pointer} + ({self.addresses[0]})"
            if self._half:
                return f"vstore{'a' * self.aligned}_half{width}({value}, 0, {start});"
            if self.aligned:
                return f"*(__global {register_type(self.dtype, width)} *)({start}) = {value};"
            return f"vstore{width}({value}, 0, {start});"
        lines = []
        for number, address in enumerate(self.addresses):
            element = lane(value, number) if width > 1 else value
            test = lane(condition, number) if condition and width > 1 else condition
            lines.append(
                (f"if ({test}) " if test else "") + self._write_one(address, element, fold)
            )
        return "\n".join(lines)

    def write_tuples(self, values: Sequence[str], aligned: bool) -> str:
        """At each lane's address, that lane of every value, side by side."""
        lines, width = [], len(self.addresses)
        if self.alternate and len(values) == 2:
            parts = [lane(value, number) for number in range(width) for value in values]
            for start in (0, width):
                half = Place(
                    self.pointer, self.dtype, (f"{self.addresses[0]} + {start}",) * width, True
                )
                lines.append(
                    half.write(from_parts(parts[start : start + width], self.dtype, width))
                )
            return "\n".join(lines)
        for number, address in enumerate(self.addresses):
            parts = [lane(value, number) if len(self.addresses) > 1 else value for value in values]
            place = Place(self.pointer, self.dtype, (address,) * len(parts), True, aligned)
            lines.append(place.write(from_parts(parts, self.dtype, len(parts))))
        return "\n".join(lines)

    def _read_one(self, address: str) -> str:
        if self._half:
            return f"vload_half({address}, {self.pointer})"
        return f"{self.pointer}[{address}]"

    def _write_one(self, address: str, value: str, fold: str | None) -> str:
        if fold:
            return f"{_ATOMICS[fold]}({self.pointer} + ({address}), {value});"
        if self._half:
            return f"vstore_half({value}, {address}, {self.pointer});"
        return f"{self.pointer}[{address}] = {value};"
