"""Writes out the transform of a few points, as additions and products by constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.spelling import register_type, vector_literal
from pyfuse_cl.promotion import DType


class Point(NamedTuple):
    real: str
    imag: str


def _turned(numerator: int, denominator: int) -> tuple[float, float]:
    """The cosine and sine of this part of a turn, from an angle of at most an eighth."""
    quarters = round(4 * numerator / denominator)
    angle = math.pi / 2 * (4 * numerator - quarters * denominator) / denominator
    cosine, sine = math.cos(angle), math.sin(angle)
    for _ in range(quarters % 4):
        cosine, sine = -sine, cosine
    return cosine, sine


class Butterfly:
    """Each method appends statements to `lines`, and returns the names of their results."""

    def __init__(self, frame: Frame, dtype: DType, width: int) -> None:
        self._frame, self._dtype, self._width = frame, dtype, width
        self.lines: list[str] = []

    def _named(self, value: str) -> str:
        name = self._frame.name("t")
        self.lines.append(f"const {register_type(self._dtype, self._width)} {name} = {value};")
        return name

    def _constant(self, number: float) -> str:
        return f"({vector_literal(number, self._dtype, self._width)})"

    def _plus_product(self, total: str, first: str, second: str) -> str:
        dtype, terms = self._dtype, (first, second, total)
        return self._named(self._frame.call("fma", (dtype,) * 3, dtype, terms, self._width))

    def _pair(self, first: Point, second: Point) -> tuple[Point, Point]:
        """The sum and the difference."""
        plus, minus = (
            Point(*[self._named(f"{a} {sign} {b}") for a, b in zip(first, second, strict=True)])
            for sign in "+-"
        )
        return plus, minus

    def times(self, point: Point, factor: Point) -> Point:
        (a, b), (c, d) = point, factor
        real = self._plus_product(self._named(f"-{b} * {d}"), a, c)
        return Point(real, self._plus_product(self._named(f"{b} * {c}"), a, d))

    def halved(self, point: Point, times: int) -> Point:
        factor = self._constant(2.0**-times)
        return Point(*[self._named(f"{part} * {factor}") for part in point]) if times else point

    def _rotated(self, point: Point, numerator: int, denominator: int) -> Point:
        """Clockwise, by under half a turn."""
        if not numerator:
            return point
        if 4 * numerator == denominator:
            return Point(point.imag, self._named(f"-{point.real}"))
        return self.times(point, Point(*map(self._constant, _turned(-numerator, denominator))))

    def transform(self, points: Sequence[Point]) -> list[Point]:
        """Of a power of two of points, or an odd number."""
        count = len(points)
        if count % 2:
            return self._of_odd(points) if count > 1 else list(points)
        halves = zip(self.transform(points[::2]), self.transform(points[1::2]), strict=True)
        pairs = [
            self._pair(even, self._rotated(odd, k, count)) for k, (even, odd) in enumerate(halves)
        ]
        return [pair[side] for side in (0, 1) for pair in pairs]

    def _weighed(self, start: str | None, terms: Sequence[str], weights: Sequence[float]) -> str:
        for term, weight in zip(terms, map(self._constant, weights), strict=True):
            start = (
                self._named(f"{term} * {weight}")
                if start is None
                else self._plus_product(start, term, weight)
            )
        assert start is not None
        return start

    def _of_odd(self, points: Sequence[Point]) -> list[Point]:
        """Opposite points share a cosine, and so do opposite frequencies."""
        count, first = len(points), points[0]
        reach = range(1, count // 2 + 1)
        sums, gaps = zip(*[self._pair(points[j], points[-j]) for j in reach], strict=True)
        totals = [" + ".join([*[own[part] for own in sums], first[part]]) for part in (0, 1)]
        found = [Point(*map(self._named, totals))] * count
        for k in reach:
            cosines, sines = zip(*[_turned(j * k, count) for j in reach], strict=True)
            even = [
                self._weighed(first[part], [own[part] for own in sums], cosines) for part in (0, 1)
            ]
            real = self._weighed(None, [own.imag for own in gaps], sines)
            imag = self._weighed(None, [own.real for own in gaps], [-sine for sine in sines])
            found[k], found[-k] = self._pair(Point(*even), Point(real, imag))
        return found
