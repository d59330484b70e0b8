"""The kernel that runs chains of ops on any shapes, from code that the host writes.

The code is 32-bit words: a table of 64-bit constants, and then *segments*. A segment runs its
instructions at every point of a flat range, with the values between them in temporaries. A launch
has one work-group and segments that run in turn, or else many, and segments that are independent.

A segment's points are rows of LENGTH, cut into CHUNKS of CHUNK. A fold gives each chunk WIDTH
totals, and deals its points out to them in TURNS. With no fold, one row is one chunk of one turn.

    END, TOTALS, WIDTH, TURNS    where the next segment starts, and the totals of all the chunks
    LENGTH, CHUNK, CHUNKS, TILES the last are the shares that work-groups take

An instruction is `case | result << 8 | words << 16` and three operands, each a temporary, NOTHING,
PREVIOUS (but for the third) or `CONSTANTS - n`. One that needs more goes on with:

    load, store, address    buffer, offset, rank and 0, then extents and strides, innermost first
    gather, scatter         buffer and offset. The first operand is the address
    index                   extent, stride, and whether an index out of range spoils the address
    fold                    buffer and offset of the totals
    scan                    those of the results, and of the scanned totals, 0 or TOTALS_ONLY

One interpreter with every case would take minutes to compile, so the cases come in *parts*.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from pyfuse_cl.codegen.folds import identity
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.launch import NAME, Source, named
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.spelling import register_dtype, register_type, storage_type, vector_literal
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.ops import FOLDS, OPS, SCANS, Op
from pyfuse_cl.promotion import BOOL, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from pyfuse_cl.target import Target

HEADER = ("END", "TOTALS", "WIDTH", "TURNS", "LENGTH", "CHUNK", "CHUNKS", "TILES")
NOTHING, PREVIOUS, CONSTANTS = -1, -2, -3
TOTALS_ONLY = -1
UNSAVED = 255  # in the place of a result that only the next instruction reads
BUFFERS = 32  # the code, the scratch memory, and the arrays of one launch
TEMPORARIES = BUFFERS + 4
LARGEST = 2**31 - 2**20  # points or elements, so that a tile's last address has 32 bits
BLOCK = 512  # points that a CPU takes at a time
CPU_SCRATCH_BYTES = 8 * BLOCK * TEMPORARIES + 3 * 128  # for each work-group
POINTS_PER_ITEM = 4  # of a GPU, or twice as many in the part that is
NARROW = "float32 alone"
SERIAL_TERMS = 32  # that a GPU's total takes in about the time of another launch
INSTRUCTION_WORK = 12  # additions, which interpreting costs each point beyond the op itself
SECTOR = 8  # neighbouring elements that a GPU fetches together, and that a CPU adds together
_MOST_INLINED = 100  # an op's cost times its bytes

_USUAL = ("exp", "log", "sin", "cos", "tanh", "erf", "pow", "floor_divide", "remainder")
_RARER = (
    ("tan", "asin", "acos", "atan", "atan2", "hypot", "fmod"),
    ("exp2", "expm1", "log2", "log10", "log1p", "logaddexp", "logaddexp2", "cbrt"),
    ("sinh", "cosh", "asinh", "acosh", "atanh", "erfc", "erfinv", "gammaln"),
)
_ARITHMETIC = ("add", "subtract", "multiply", "negative", "square", "less", "greater", "where")
_SAMPLERS = ("gamma", "poisson", "binomial", "von_mises", "zipf")


class Case(NamedTuple):
    """One thing that an interpreter can do."""

    kind: str  # a `<%def>` of the templates
    result: DType
    dtypes: tuple[DType, ...] = ()  # of the operands
    op: Op | None = None
    fold: str | None = None


ADDRESS, INDEX = Case("address", INT64), Case("index", INT64)


def moving(kind: str, dtype: DType) -> Case:
    """A case that takes no notice of what the bits mean."""
    return Case(kind, dtype if dtype == FLOAT16 else np.dtype(f"u{dtype.itemsize}"))


def casting(source: DType, result: DType) -> Case:
    if source == result:
        source = result = np.dtype(f"u{register_dtype(result).itemsize}")
    return Case("map", result, (source,))


def folding(kind: str, fold: str, dtype: DType, operands: int = 1) -> Case:
    op = OPS["fma"] if operands == 2 else (SCANS if kind == "scan" else FOLDS)[fold]
    return Case(kind, dtype, (dtype,) * operands, op, fold)


@cache
def _loops_of(op: Op) -> list[tuple[DType, ...]]:
    """The dtypes of the operands and the result, in each way that the op is used."""
    if op.name in ("philox", "mul_hi"):
        return [(UINT64,) * 3]
    if op.ufunc is not None:
        codes = [loop.replace("->", "") for loop in op.ufunc.types]
        known = [own for own in codes if set(own) <= set("?bhilqBHILQefd")]
        return [tuple([np.dtype(np.dtype(code).name) for code in own]) for own in known]
    if op.name == "bitcast":
        return [(x, y) for x in DTYPES for y in DTYPES if x.itemsize == y.itemsize]
    if op.name in _SAMPLERS:
        return [(*[x] * (op.arity - 1), UINT64, x) for x in (FLOAT32, FLOAT64)]
    return [(BOOL if op.name == "where" else x, x, x, x) for x in DTYPES]


def _maps(names: Iterable[str], dtype: DType) -> Iterator[Case]:
    for op in map(OPS.__getitem__, names):
        for loop in _loops_of(op):
            if loop[op.name == "where"] == dtype and loop[0].kind in op.overloads:
                yield Case("map", loop[-1], loop[:-1], op)


def _folds(dtype: DType) -> Iterator[Case]:
    if dtype != FLOAT16:
        yield from (folding(kind, fold, dtype) for kind in ("fold", "scan") for fold in FOLDS)
        yield folding("fold", "sum", dtype, 2)
    if dtype.kind in "iu" and dtype.itemsize == 4:
        yield from (Case("scatter", dtype, fold=fold) for fold in ("sum", "min", "max"))


def part_with(cases: Iterable[Case]) -> tuple[Case, ...]:
    """These cases, after those that every part has. The first of all work out an address."""
    sized = dict.fromkeys(moving("load", dtype).result for dtype in DTYPES)
    kinds = ("load", "store", "gather", "scatter")
    moves = [Case(kind, dtype) for kind in kinds for dtype in sized]
    copies = [casting(dtype, dtype) for dtype in sized]
    return tuple(dict.fromkeys([ADDRESS, *moves, INDEX, *copies, *cases]))


@cache
def parts() -> dict[str, tuple[Case, ...]]:
    """The fixed parts, each of which is named for a dtype. The most useful come first."""
    usual = [name for name, op in OPS.items() if op.cost < 10 or name in _USUAL]
    # Masks and positions go with every dtype.
    shared = [*_maps(("logical_and", "logical_or", "logical_not", "bitwise_invert"), BOOL)]
    shared += [*_maps(("bitwise_and", "bitwise_or"), BOOL), *_maps(_ARITHMETIC, INT64)]
    shared += _maps(("add", "philox", "bitwise_right_shift"), UINT64)  # for random numbers
    shared += [casting(dtype, INT64) for dtype in (BOOL, INT32)]
    shared += [casting(INT64, dtype) for dtype in (BOOL, UINT64)]
    shared += [folding("fold", fold, x) for fold in ("sum", "min", "max") for x in (INT64, BOOL)]
    found, rarer = {}, {}
    for dtype in dict.fromkeys([FLOAT64, FLOAT32, INT64, *DTYPES]):
        inward = [casting(other, dtype) for other in DTYPES]
        outward = [casting(dtype, other) for other in DTYPES]
        own = _maps(usual if dtype.kind == "f" else OPS, dtype)
        found[dtype.name] = part_with([*own, *inward, *outward, *_folds(dtype), *shared])
        for names in (*_RARER, _SAMPLERS) if dtype.kind == "f" else ():
            if functions := list(_maps(names, dtype)):
                cases = [*functions, *_maps((*_ARITHMETIC, "divide"), dtype), *inward]
                rarer[f"{dtype.name} {names[0]}"] = part_with(cases)
    # A GPU holds twice as many values at once if none has 64 bits.
    return {NARROW: tuple(filter(_is_narrow, found["float32"]))} | found | rarer


def _is_narrow(case: Case) -> bool:
    is_indexed = case.kind in ("gather", "scatter")
    return not is_indexed and all(dtype.itemsize < 8 for dtype in (case.result, *case.dtypes))


def group_size(target: Target) -> int:
    return tuning_for(target).group_size


@dataclass(frozen=True)
class _CaseHooks:
    """Spells one case, whose operands are the variables `x`, `y` and `z`."""

    case: Case
    library: Library

    @property
    def is_long(self) -> bool:
        """Whether a copy for each of a work-item's points would take long to compile."""
        op = self.case.op
        return op is not None and op.cost * self.case.dtypes[0].itemsize > _MOST_INLINED

    def type(self, dtype: DType | None = None, width: int = 1) -> str:
        return register_type(self.case.result if dtype is None else dtype, width)

    def pointer(self, base: str) -> str:
        return f"((__global {storage_type(self.case.result)} *){base})"

    def read(self, base: str, address: str) -> str:
        return Place(self.pointer(base), self.case.result, (address,)).read()

    def write(self, base: str, address: str, value: str) -> str:
        fold = self.case.fold if self.case.kind == "scatter" else None
        return Place(self.pointer(base), self.case.result, (address,)).write(value, fold=fold)

    def computed(self, width: int = 1) -> str:
        """The result, or for a fold `total` with one more term."""
        kind, result, dtypes, op, _ = self.case
        names = ["x", "y", "z"][: len(dtypes)]
        if op is None:
            return self.library.cast("x", dtypes[0], result, width)
        if kind != "map":
            dtypes, names = (*dtypes, result), [*names, "total"] if dtypes[1:] else ["total", "x"]
        return self.library.call(op, dtypes, result, names, width)

    def identity(self, width: int = 1) -> str:
        kind, dtype, _, _, fold = self.case
        return vector_literal(identity(str(fold), dtype, kind == "scan"), dtype, width)


def interpreter_source(cases: tuple[Case, ...], target: Target) -> Source:
    library, file = Library(target, False), f"interpreter_{target.kind}.mako"
    is_narrow = all(map(_is_narrow, cases))
    sizes = {"lanes": tuning_for(target).lanes, "block": BLOCK, "group_size": group_size(target)}
    sizes |= {"points": POINTS_PER_ITEM << is_narrow}
    hooks = {
        number: _CaseHooks(case, library)
        for number, case in enumerate(cases)
        if target.float64 or FLOAT64 not in (case.result, *case.dtypes)
    }
    bodies = {n: render(file, k.case.kind, k=k, number=n, **sizes) for n, k in hooks.items()}
    long = [(n, k) for n, k in hooks.items() if k.is_long and target.kind == "gpu"]
    functions = [render(file, "function", k=k, number=n) for n, k in long]
    words = dict(zip(HEADER, range(len(HEADER)), strict=True))
    words |= {"NOTHING": NOTHING, "PREVIOUS": PREVIOUS, "CONSTANTS": CONSTANTS, "UNSAVED": UNSAVED}
    words |= {
        "ADDRESSED": sum(case.kind in ("address", "load", "store") for case in cases),
        "TEMPORARIES": TEMPORARIES,
    }
    words |= {"HEADER": len(HEADER)}
    words |= {"SCRATCH": CPU_SCRATCH_BYTES}
    text = render(
        file,
        kernel=NAME,
        helpers="\n".join([library.source(), *functions]),
        word="uint" if is_narrow else "ulong",
        bodies=bodies,
        words=words,
        buffers=BUFFERS,
        target=target,
        **sizes,
    )
    return named(text, "interpreter")
