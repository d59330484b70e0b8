"""Recorded work: immutable values, and the instructions that define them.

A value is a flat run of elements. An instruction visits every point of its `shape` and reads each
operand through a layout of that same shape, so broadcasting is a stride of zero. Results are laid
out in C order; a result in another order is an instruction on permuted axes.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.layout import Layout, Shape
from pyfuse_cl.ops import Op

DType = np.dtype[Any]


class Kind(enum.Enum):
    __hash__ = object.__hash__  # An enum's own is written in Python, and recording hashes kinds.

    MAP = "map"
    """`op` of the operands at each point. With no `op`, the one operand itself: a copy, a cast or,
    from a scalar, a fill."""

    IOTA = "iota"
    """The position of each point in C order, as int64."""

    EMPTY = "empty"
    """Unspecified contents."""

    REDUCE = "reduce"
    """Folds `axes` with `fold`. Two operands are multiplied first, which is a contraction."""

    SCAN = "scan"
    """The running `fold` along `axes[0]`."""

    UPDATE = "update"
    """Operand 0, whole, with operand 1 written over `region`, which visits no element twice."""

    GATHER = "gather"
    """Operand 0, moved from where its layout points by each later operand times its entry of
    `indexed`. Negative indices count from the end; those out of range are clamped."""

    SCATTER = "scatter"
    """Operand 0, whole, with operand 1 written at `region` moved as for a gather. Points with an
    index out of range are skipped. Where points collide one of them wins, or, with a `fold`
    ("sum", "min" or "max" of 32-bit integers), all are combined with the old element."""

    CHECK = "check"
    """One element of the operand that is not zero, or else zero. Cheap when there seldom is one."""

    SORT = "sort"
    """The operand, stably sorted along the last axis. `fold` is "ascending" or "descending", and
    NaN comes last either way."""

    ARGSORT = "argsort"
    """Where along the last axis each element of that sort came from, as int64."""

    COMPRESS = "compress"
    """Operand 1 at the points where operand 0 is true, of which there are `indexed[0].extent`."""

    COUNT = "count"
    """How often the operand equals each integer from 0 up to `indexed[0].extent`, as int64."""

    FOLD_RUNS = "fold_runs"
    """At the head of each run of equal values of the sorted operand 0 along the first axis: operand
    1, with `op` applied for each point of the run in turn, to operand 2 if it takes two."""


ROUTINES = frozenset({Kind.SORT, Kind.ARGSORT, Kind.COMPRESS, Kind.COUNT, Kind.FOLD_RUNS})
"""Kinds with an algorithm of their own. Producers fuse into them, and readers wait for them."""


class Operand(NamedTuple):
    """How an instruction reads one of its inputs."""

    dtype: DType  # the input is cast to this before use
    layout: Layout | None  # None for a scalar, whose value is bound when the plan runs


class Indexed(NamedTuple):
    """An axis that an integer array selects from."""

    extent: int
    stride: int


@dataclass(frozen=True, eq=False, slots=True)
class Instruction:
    """An op as the planner sees it, with all its extents, strides and offsets.

    `shape` has no zero extent, and `axes` ascend. A fold accumulates in its operand's dtype; on
    bools, "sum" and "max" are `any` and "prod" and "min" are `all`. "argmin" and "argmax" give the
    int64 position, in C order over `axes`. Operand 0 of an update or a scatter has the layout
    `dense((size of its storage,))`.
    """

    kind: Kind
    dtype: DType
    shape: Shape
    operands: tuple[Operand, ...]
    op: Op | None
    fold: str | None  # "sum", "prod", "min", "max", "argmin" or "argmax"
    axes: Shape
    region: Layout | None
    indexed: tuple[Indexed, ...]
    size: int  # elements in the result
    name: str


class Options(NamedTuple):
    """A stream's settings, bound to each op as it is recorded."""

    fuse: bool = True
    reorder: bool = True
    fast_math: bool = False
    after_break: bool = False  # without `reorder`: the op before it had another iteration space
