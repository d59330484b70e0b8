"""A number that varies reaches the device as an array with no axes, which no op can specialise."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array, namespace, pairs, storage
from pyfuse_cl.handle.base import is_any_array, settled
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.trace import LoggedOp, Trace
from pyfuse_cl.turns.host import AHEAD, ENTRY, NUMBERS, HostValue, mapped, sample_of, stage_of
from pyfuse_cl.turns.state import State

OPERATORS = frozenset([getattr(operator, name) for name in operator.__all__]) | {abs}
# These promote a Python number just as `result_type` does.
_PROMOTING = frozenset(
    """add sub mul truediv floordiv mod lt le eq ne gt ge iadd isub imul itruediv subtract multiply
       divide maximum minimum less less_equal greater greater_equal equal not_equal where clip
    """.split()  # noqa: SIM905
)
_ON_DEVICE: dict[Any, Any] = {
    **{x: x for x in (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg)},
    **{getattr(math, name): getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos")},
    abs: abs,
    operator.pow: operator.pow,
    float: operator.pos,
    np.float64: operator.pos,
}
"""For a late number that the device needs too."""


class Numbers:
    def __init__(self, state: State, trace: Trace, tape: Tape) -> None:
        self.state, self.code, self.trace, self.tape = state, state.code, trace, tape
        self.scalars: list[HostValue] = []  # that each turn is given

    def among(self, function: Any, name: str, arguments: Any, options: Any) -> tuple[Any, ...]:
        """A call's arguments, with those sent that vary and are operands, and no length or axis."""

        def varies(x: Any) -> bool:
            return type(x) is HostValue and x.stage != ENTRY and type(x.sample) in NUMBERS

        def sent(x: Any, weak: Any) -> Any:
            if not varies(x) or (weak is None and not isinstance(x.sample, np.generic)):
                return x
            return self.on_device(x, getattr(x.sample, "dtype", weak))

        operands = [x.dtype if is_any_array(x) else x for x in sample_of(arguments)]
        if name in ("setitem", "fill") and varies(value := arguments[-1]):
            dtype = np.result_type(operands[0])
            is_exact = np.can_cast(np.result_type(value.sample), dtype, "same_kind")
            if dtype.kind in "iu" and value.stage == AHEAD and is_exact:
                value = self.code.apply(int, self.code.typed(value))  # which must then fit
            sent_value = self.on_device(value, dtype) if is_exact else value
            return (*arguments[:-1], sent_value)
        if name in _PROMOTING and any(map(varies, arguments)) and options.keys() <= {"out"}:
            first, end = name == "where", getattr(function, "nin", 3)
            weak = np.result_type(*[x for x in operands[first:end] if x is not None])
            return (*arguments[:first], *[sent(x, weak) for x in arguments[first:]])
        if function is np.array and type(arguments[0]) in (tuple, list):
            rows = mapped(arguments[0], lambda x: sent(x, np.result_type(type(sample_of(x)))))
            return (rows, *arguments[1:])
        if type(function) is np.ufunc or (function in OPERATORS and not name.endswith("etitem")):
            return tuple([sent(x, None) for x in arguments])
        return tuple(arguments)

    def on_device(self, x: Any, dtype: np.dtype[Any]) -> Any:
        if type(x) is not HostValue or x.stage == ENTRY:
            return storage.fill(self.tape, self.code.fixed(x), dtype, (), None, SCALAR)
        if self.code.typed(x).stage == AHEAD:
            return self._given(self.code.apply(dtype.type, x))
        if x.device is None:
            x.device = self._computed(x)
        if x.device.dtype.kind in "iu" and x.device.dtype != dtype and dtype.kind in "iu":
            raise UnsupportedError("an integer from the device that changes its type")
        return storage.cast(x.device, dtype)

    def _given(self, x: HostValue) -> Array:
        if x.sample.dtype.kind == "c":
            parts = [self._given(self.code.apply(getattr, x, name)) for name in ("real", "imag")]
            return storage.copy(pairs.from_parts(*parts), role=SCALAR)
        if x.sample.dtype.kind == "b":  # NumPy has only two, which a shortcut could not tell apart.
            return storage.cast(self._given(self.code.apply(np.int8, x)), x.sample.dtype)
        if x.device is None:
            x.device = storage.fill(self.tape, x.sample, x.sample.dtype, (), None, SCALAR)
            op = self.trace.log[-1]
            assert isinstance(op, LoggedOp)
            op.draws = ((0, len(self.scalars)),)
            self.scalars.append(x)
        found: Array = x.device
        return found

    def _computed(self, x: HostValue) -> Any:
        """The device works a late number out for itself, and the host does so again."""
        if x.recipe is None:
            self.state.send({x.path}, "a number that only the host can work out")
        function, operands = x.recipe
        dtype = np.result_type(x.sample)
        kinds = [type(operand) for operand in sample_of(operands)]
        is_known = function in _ON_DEVICE or function in (max, min) or type(function) is np.ufunc
        if not is_known or dtype.kind not in "fc" or not NUMBERS.issuperset(kinds):
            raise UnsupportedError(f"`{function.__name__}` of a number from the device")
        common = np.result_type(*sample_of(operands), 1.0)
        if function in (max, min):
            if set(map(np.result_type, kinds)) - {common, np.result_type(int)}:
                raise UnsupportedError(f"`{function.__name__}` of numbers of several types")
        elif type(x.sample) is float:
            common = dtype
        arrays = [
            self.on_device(y, common) if stage_of(y) != ENTRY or not n else self.code.fixed(y)
            for n, y in enumerate(operands)
        ]
        found = arrays[0]
        if function in (max, min):
            for other in arrays[1:]:
                is_better = other > found if function is max else other < found
                found = namespace.package.where(is_better, other, found)
        else:
            found = _ON_DEVICE.get(function, function)(*arrays)
        return storage.copy(settled(found), dtype, role=SCALAR)
