"""Recorded work: immutable values, and the instructions that define them.

A value is a flat run of elements. An instruction visits every point of its `shape` and reads each
operand through a layout of that same shape, so broadcasting is a stride of zero. Results are laid
out in C order; a result in another order is an instruction on permuted axes.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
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

    CHECK = "check"
    """One element of the operand that is not zero, or else zero. Cheap when there seldom is one."""

    ROUTINE = "routine"
    """One output of a `Routine`."""


ShapeRule = Callable[[Shape, Shape], Shape]
"""The shape of a routine's operand or output, from its instruction's, and `indexed` extents."""


def same_shape(shape: Shape, extents: Shape) -> Shape:
    return shape


def table(shape: Shape, extents: Shape) -> Shape:
    """Of an operand that is read at will from memory. It is given as its first element."""
    return (1,) * len(shape)


LEAST_SETTING = 2
"""A setting of 0, as an extent. A plan with symbols takes the extents 0 and 1 as fixed."""


class Output(NamedTuple):
    """A result of a routine. Those with one `shape` rule reach its store hook together."""

    name: str
    dtype: DType | str  # or the name of the operand whose dtype it has
    shape: ShapeRule = same_shape
    epilogue: bool = True  # the store hook gets its final values, so elementwise readers can fuse
    cleared: bool = False  # it starts as zeros


@dataclass(frozen=True, eq=False)
class Routine:
    """An op with an algorithm of its own. Its kernel family decides on phases and scratch.

    Each output is recorded as a value of its own. The search merges those that have the same
    operands into one kernel, which computes only the outputs that it is asked for.
    """

    name: str  # plans on disk know it by this
    operands: Mapping[str, ShapeRule]  # a rule gives 1 for each axis that the operand lacks
    outputs: tuple[Output, ...]
    in_place: bool = False  # its one output is operand 0, of which it changes only `region`
    free_stores: bool = False  # its store hook may write anywhere, as into complex numbers
    settings: tuple[str, ...] = ()  # names for the first of its `indexed` extents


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
    int64 position, in C order over `axes`. Operand 0 of an update, or of a routine that works in
    place, has the layout `dense((size of its storage,))`.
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
    routine: Routine | None
    output: Output | None

    def shape_by(self, rule: ShapeRule) -> Shape:
        return rule(self.shape, tuple(extent for extent, _ in self.indexed))


class Options(NamedTuple):
    """A stream's settings, bound to each op as it is recorded."""

    fuse: bool = True
    reorder: bool = True
    fast_math: bool = False
    after_break: bool = False  # without `reorder`: the op before it had another iteration space
