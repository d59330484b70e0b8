"""The plan for some arrays, without running it."""

from __future__ import annotations

import operator
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.report.plan_picture import draw
from pyfuse_cl.report.plan_summary import (
    KernelSummary,
    Repeat,
    folded,
    headline,
    summarise,
    summarise_interpreted,
)
from pyfuse_cl.report.table import counted
from pyfuse_cl.stream.previews import Planned, origin_text, previews

_COLUMNS = 100


class Explanation:
    """A plan's kernels: their ops, shapes and bytes, and why each is apart from the others.

    Print it for text, which ends with the source if there is one kernel. A notebook draws it.
    """

    __slots__ = ("_headline", "_kernels")

    def __init__(self, headline: Sequence[str], kernels: Sequence[KernelSummary]) -> None:
        self._headline = headline
        self._kernels = kernels

    def source(self, kernel: int) -> str:
        """The OpenCL C of the kernel with this number. The first is 1."""
        if not 1 <= operator.index(kernel) <= len(self._kernels):
            has = counted(len(self._kernels), "kernel")
            raise IndexError(f"there is no kernel {kernel}: the plan has {has}, numbered from 1")
        return self._kernels[kernel - 1].source

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to an .svg file."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"the picture is SVG, so its name must end in .svg, unlike {path}")
        Path(path).write_text(self._repr_svg_(), encoding="utf-8")

    def _repr_svg_(self) -> str:
        return draw(self._headline, self._kernels)

    def __repr__(self) -> str:
        paragraphs = ["\n".join(self._headline), *map(_paragraph, folded(self._kernels))]
        if len(self._kernels) == 1 and not self._kernels[0].interpreted:
            paragraphs.append(self.source(1).rstrip())
        elif self._kernels:
            paragraphs.append("The method .source(number) gives a kernel's OpenCL C.")
        return "\n\n".join(paragraphs)


def explain(*arrays: Array) -> Explanation:
    """What `flush(*arrays)` would run. Nothing is compiled or launched."""
    for x in arrays:
        if not is_array(x):
            raise TypeError(f"explain takes arrays as separate arguments, not a {type(x).__name__}")
    cells = [cell_of(x) for x in arrays]
    kernels: list[KernelSummary] = []
    ops = 0
    for piece in previews(cells or None):
        if isinstance(piece, Planned):
            kernels += summarise(piece.tape, piece.plan, piece.origins, len(kernels) + 1)
            ops += sum(node.computed for node in piece.plan.window)
        else:
            kernels.append(summarise_interpreted(piece, len(kernels) + 1))
            ops += len(piece.operations)
    if kernels:
        return Explanation(headline(kernels, ops), kernels)
    causes = dict.fromkeys(origin_text(cell.value.origin) for cell in cells if cell.value.origin)
    return Explanation(["Nothing is pending.", *(f"Stored by {cause}." for cause in causes)], [])


def _paragraph(entry: KernelSummary | Repeat) -> str:
    if isinstance(entry, Repeat):
        return entry.title
    rows = [*entry.facts.items()]
    rows += [("" if number else "apart", text) for number, (_, text) in enumerate(entry.reasons)]
    filled = (
        textwrap.fill(text, _COLUMNS, initial_indent=f"  {name:8}", subsequent_indent=" " * 12)
        for name, text in rows
    )
    return "\n".join([entry.title, *filled])
