"""What one kernel body needs from outside it: buffers, sizes, scalars and local memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.spelling import register_dtype, register_type, storage_type
from pyfuse_cl.fusion.expression import Expression
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import INT32, INT64, DType


class Slot(NamedTuple):
    """A buffer: a node of the kernel's window or, with `scratch`, one of its schedule's."""

    number: int
    scratch: bool = False


class Parameter(NamedTuple):
    type: str
    name: str


class Frame:
    """Hands out names as a body is rendered. No size reaches the text, so one text serves all."""

    def __init__(self, kernel: Kernel, library: Library) -> None:
        self.kernel = kernel
        self.library = library
        self.target = library.target
        self.index_dtype = INT64 if kernel.wide else INT32
        self.index = register_type(self.index_dtype)
        self.buffers: dict[Slot, Parameter] = {}
        self.sizes: dict[Hashable, tuple[Parameter, int]] = {}
        self.scalars: dict[Expression, Parameter] = {}
        self.local_arrays: dict[Parameter, int] = {}
        self.shuffles = False
        self._counts: Counter[str] = Counter()

    def name(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem] - 1}"

    def size(self, stem: str, value: int, owner: Hashable = None) -> str:
        """An integer argument. Asking again with the same stem and owner gives the same one."""
        if (stem, owner) not in self.sizes:
            self.sizes[stem, owner] = (Parameter(self.index, self.name(stem)), value)
        return self.sizes[stem, owner][0].name

    def scalar(self, expression: Expression) -> str:
        if expression not in self.scalars:
            parameter = Parameter(register_type(expression.dtype), self.name("scalar"))
            self.scalars[expression] = parameter
        return self.scalars[expression].name

    def array(self, node: int) -> str:
        """No pointer is `restrict`, so the same kernel also works in place."""
        if Slot(node) not in self.buffers:
            element = storage_type(self.kernel.window[node].dtype)
            written = node in self.kernel.outputs
            pointer = f"__global {'' if written else 'const '}{element} *"
            self.buffers[Slot(node)] = Parameter(pointer, self.name("out" if written else "in"))
        return self.buffers[Slot(node)].name

    def scratch(self, number: int, dtype: DType) -> str:
        pointer = f"__global {storage_type(register_dtype(dtype))} *"
        self.buffers[Slot(number, True)] = Parameter(pointer, f"partial{number}")
        return f"partial{number}"

    def local(self, stem: str, dtype: DType, width: int, count: int, alignment: int = 0) -> str:
        """An array in local memory. Its users take turns, so one of each type is enough."""
        element = register_type(dtype, width)
        attribute = f"__attribute__((aligned({alignment}))) " if alignment else ""
        parameter = Parameter(attribute + element, f"{stem}_{element}")
        self.local_arrays[parameter] = max(count, self.local_arrays.get(parameter, 0))
        return parameter.name

    def shuffled(self, value: str, dtype: DType, source: str) -> str:
        """A scalar as the work-item `source` of the same warp holds it."""
        self.shuffles = True
        own = register_type(dtype)
        if dtype.itemsize == 8:
            return f"as_{own}(shuffle_64(as_uint2({value}), {source}))"
        if dtype.itemsize == 4:
            return f"as_{own}(shuffle_32(as_uint({value}), {source}))"
        return f"({own})shuffle_32({value}, {source})"

    def call(
        self, name: str, dtypes: Sequence[DType], result: DType, args: Sequence[str], width: int
    ) -> str:
        return self.library.call(OPS[name], tuple(dtypes), result, args, width)
