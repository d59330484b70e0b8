"""The source of the ready-made products and transforms, which serve every shape."""

from __future__ import annotations

import math

from pyfuse_cl.codegen.butterflies import Butterfly, Point
from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.launch import NAME, Source, named
from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.fusers import fourier
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.tuning import power_of_two_below, tuning_for
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import DType
from pyfuse_cl.target import Target

MOST_STAGES = 8
_PRODUCT_FIELDS = [
    "rows",
    "columns",
    "terms",
    "span",
    "batches",
    "a_offset",
    "a_batch",
    "a_row",
    "a_term",
    "b_offset",
    "b_batch",
    "b_column",
    "b_term",
    "out_offset",
    "out_batch",
    "out_row",
    "out_column",
    "out_split",
]
_FOURIER_FIELDS = [
    "lines",
    "chunk",
    "tile",
    "given",
    "inner",
    "length",
    "count",
    "apart",
    "is_hermitian",
    "has_imag",
    "wanted",
    "cosines_offset",
    "sines_offset",
    "real_offset",
    "real_outer",
    "real_step",
    "real_inner",
    "imag_offset",
    "imag_outer",
    "imag_step",
    "imag_inner",
] + [f"stage{number}" for number in range(MOST_STAGES)]


def product_tile(dtype: DType, target: Target) -> tuple[int, int, int]:
    """The rows and columns that a work-group takes, and its work-items."""
    if target.kind == "cpu":
        return 96, 256 // dtype.itemsize, 1
    side = power_of_two_below(math.isqrt(min(tuning_for(target).group_size, 256)))
    patch = 8 if target.inline_ptx and dtype.itemsize == 4 else 4
    return patch * side, patch * side, side * side


def product_source(dtype: DType, target: Target) -> Source:
    library, (high, wide, group_size) = Library(target, False), product_tile(dtype, target)
    patch, depth = (6, 96) if target.kind == "cpu" else (high // math.isqrt(group_size), 16)

    def fma(left: str, right: str, total: str, width: int) -> str:
        return library.call(OPS["fma"], (dtype,) * 3, dtype, (left, right, total), width)

    text = render(
        "ready_product.mako", kernel=NAME, target=target, group_size=group_size, fma=fma,
        fields=_PRODUCT_FIELDS, real=register_type(dtype), high=high, wide=wide, patch=patch,
        depth=depth, lanes=32 // dtype.itemsize,
    )  # fmt: skip
    return named("#pragma OPENCL FP_CONTRACT OFF\n" + text, "product")


def fourier_source(dtype: DType, target: Target) -> Source:
    cpu, itemsize = target.kind == "cpu", dtype.itemsize
    width = fourier.vector_lines(itemsize, target) if cpu else 1
    frame = Frame(Kernel(()), Library(target, False))

    def times(point: Point) -> tuple[str, Point]:
        writer = Butterfly(frame, dtype, width)
        turned = writer.times(point, Point("cosine", "sine"))
        return "\n".join(writer.lines), turned

    butterflies = {}
    for radix in [n for n in range(2, 17) if fourier.radices(n, itemsize, target) == (n,)]:
        writer = Butterfly(frame, dtype, width)
        found = writer.transform([Point(f"re{t}", f"im{t}") for t in range(radix)])
        butterflies[radix] = "\n".join(writer.lines), found
    text = render(
        "ready_fourier.mako", kernel=NAME, target=target, fields=_FOURIER_FIELDS, times=times,
        group_size=tuning_for(target).group_size, real=register_type(dtype), width=width,
        vector=register_type(dtype, width), butterflies=butterflies, most_stages=MOST_STAGES,
        room=fourier.LONGEST_CPU_LINE if cpu else fourier.room(itemsize, target),
    )  # fmt: skip
    return named(text, "fourier")
