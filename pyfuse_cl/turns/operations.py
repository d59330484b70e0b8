"""The calls, operators and subscripts of a traced turn: ops for the device, or lines for the host.

A number that varies reaches the device as an array with no axes, so no op depends on its value.
"""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle import Array, namespace, pairs, storage
from pyfuse_cl.handle.access import array_over, cell_of, form_of, is_element, offset_of
from pyfuse_cl.handle.base import is_any_array, settled
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.handle.transfer import as_array, to_host
from pyfuse_cl.hybrid import functions, internals
from pyfuse_cl.hybrid.calls import READS, ArrayCall
from pyfuse_cl.hybrid.device import recorded
from pyfuse_cl.hybrid.makers import MAKERS, SIZES
from pyfuse_cl.hybrid.policy import is_proxy
from pyfuse_cl.hybrid.storage import new_storage, on_device_view
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.trace import LoggedOp, Trace
from pyfuse_cl.turns.arrays import tracing, width_of
from pyfuse_cl.turns.host import (
    AHEAD,
    ATOMS,
    ENTRY,
    NUMBERS,
    HostValue,
    fingerprint,
    leaves,
    mapped,
    sample_of,
    stage_of,
)
from pyfuse_cl.turns.state import MOST_ITEMS, State, is_host_array

MOST_ON_HOST = 2**16  # elements of an array that is worked out, or compared, at each entry


class Method(NamedTuple):
    """Of NumPy's arrays or scalars, or of a ufunc."""

    name: str
    ufunc: Any = None


_OPERATORS = frozenset([getattr(operator, name) for name in operator.__all__]) | {abs}
_PURE = frozenset(
    {bool, complex, divmod, float, format, int, max, min, pow, range, repr, round, str, sum}
    | {all, any, str.format, *NUMBERS}
    | {x for module in (math, cmath) for x in vars(module).values() if type(x) is type(abs)}
)
_MAKERS = {ours: theirs for theirs, ours in MAKERS.items()}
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
_METHODS = frozenset(
    """all any argmax argmin argsort astype clip conj conjugate copy cumprod cumsum diagonal dot
       fill flatten max mean min prod ravel repeat reshape round squeeze std sum swapaxes take trace
       transpose var""".split()  # noqa: SIM905
)


def _call_method(name: str, x: Any, *arguments: Any, **options: Any) -> Any:
    return getattr(x, name)(*arguments, **options)


def _position(entry: Any, extent: int, count: int, step: int) -> int:
    """Where an integer or a slice starts, if it picks so many with that step."""
    picked = range(extent)[entry]
    if type(entry) is not slice:
        return int(picked)
    if (len(picked), picked.step) != (count, step):
        raise ValueError
    return int(picked.start)


def _shift(shift: int, position: int, traced: int, stride: int) -> int:
    return shift + (position - traced) * stride


def is_basic(entry: Any) -> bool:
    sample = sample_of(entry)
    is_integer = type(sample) is int or isinstance(sample, np.integer)
    return is_integer or type(sample) is slice or sample is None or sample is ...


class Operations:
    def __init__(self, state: State, trace: Trace, tape: Tape) -> None:
        self.state, self.code, self.trace, self.tape = state, state.code, trace, tape
        self.scalars: list[HostValue] = []  # that each turn is given
        self.shifts: dict[int, tuple[int, Any]] = {}  # by stand-in: its cell, and its shift
        self._masks: dict[Any, Array] = {}

    def plain(self, tree: Any) -> Any:
        """With the program's lists taken apart."""

        def opened(x: Any) -> Any:
            is_list = type(x) is HostValue and type(x.sample) is list
            return self.plain(list(self.items_of_list(x))) if is_list else x

        return mapped(tree, opened)

    def items_of_list(self, x: HostValue) -> Iterator[Any]:
        if (count := self.code.fixed(self.code.apply(len, x))) > MOST_ITEMS:
            raise UnsupportedError("all of a long list")
        self.state.measure(x)
        return (self.state.read(x, place) for place in range(count))

    def fixed(self, tree: Any) -> Any:
        """Samples in the place of the host's values, which must stay as they are."""
        for x in leaves(tree):
            if type(x) is HostValue and type(x.sample) not in ATOMS | {np.ndarray, tuple, range}:
                raise UnsupportedError(f"a `{type(x.sample).__name__}` as an operand")
            if is_host_array(x):
                self.state.scan(x)
                if x.sample.size > MOST_ON_HOST:
                    self.state.send(x.roots, "a large array on the host")
        return self.code.fixed(tree)

    def call(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Of an operator, or a function of Python's or NumPy's."""
        arguments, options = self.plain(arguments), self.plain(options)
        function, given = _MAKERS.get(function, function), list(leaves((arguments, options)))
        for x in given:
            sample = sample_of(x)
            is_data = type(sample) in ATOMS | {np.ndarray, Array, tuple, range}
            if not (
                is_data
                or isinstance(sample, np.dtype)
                or (type(sample) is type and sample in NUMBERS)
            ):
                raise UnsupportedError(f"a `{type(sample).__name__}` as an operand")
        if function not in _PURE and not any(map(is_any_array, given)):
            described = self._described(function, sample_of(arguments), sample_of(options))
            if described.outputs or described.name in ("fill", "setitem") or "out" in options:
                roots = [x.roots for x in given if is_host_array(x)]
                self.state.send(frozenset().union(*roots), "a write to an array on the host")
            is_maker = described.name in SIZES or described.name.endswith("_like")
            is_pure = described.ours is not None and not described.name.startswith("save")
            if not is_pure or (described.traits.views == "sometimes" and "copy" in options):
                raise UnsupportedError(f"a call of `{described.name}`")
            if is_maker and described.name not in ("arange", "linspace"):
                return self._on_device(function, arguments, options)
        elif function not in _PURE or any(map(is_any_array, given)):
            return self._on_device(function, arguments, options)
        return self._on_host(function, arguments, options)

    def _on_host(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        theirs, given = function, arguments
        if type(function) is Method and function.ufunc is None:
            theirs, given = _call_method, (function.name, *arguments)
        elif type(function) is Method:
            theirs = getattr(function.ufunc, function.name)
        sample = theirs(*sample_of(given), **sample_of(options))
        arrays = [x for x in leaves(sample) if type(x) is np.ndarray]
        is_steady = stage_of((arguments, options)) == ENTRY
        if arrays and (not is_steady or max([x.size for x in arrays]) > MOST_ON_HOST):
            return self._on_device(function, arguments, options)
        for x in leaves((arguments, options)):
            if is_host_array(x):
                self.state.scan(x)
        if type(sample) not in ATOMS | {np.ndarray, tuple, range}:
            raise UnsupportedError(f"a call that makes a `{type(sample).__name__}`")
        if not arrays and not any([type(x) is HostValue for x in leaves((arguments, options))]):
            return sample
        found = self.code.apply(theirs, *given, **options)
        if type(sample) is not tuple:
            return found
        places = range(self.code.fixed(self.code.apply(len, found)))
        return tuple([self.code.apply(operator.getitem, found, place) for place in places])

    def _described(self, function: Any, arguments: Any, options: dict[str, Any]) -> ArrayCall:
        if type(function) is Method and function.ufunc is not None:
            return functions.ufunc_call(function.ufunc, function.name, arguments, _tupled(options))
        if type(function) is Method and function.name in _METHODS:
            return functions.method_call(function.name, arguments, options)
        if type(function) is np.ufunc:
            inputs, outputs = arguments[: function.nin], arguments[function.nin :]
            options = _tupled(options) | ({"out": outputs} if outputs else {})
            return functions.ufunc_call(function, "__call__", inputs, options)
        if function in MAKERS:
            ours = getattr(namespace.package, function.__name__.replace("empty", "zeros"))
            return functions.call_of(function, ours, READS, arguments, options)
        if type(function) is internals.DISPATCHER:
            return functions.function_call(function, arguments, options)
        name = getattr(function, "__name__", None) or getattr(function, "name", "an object")
        if function not in _OPERATORS:
            raise UnsupportedError(f"a call of `{name}`")
        is_in_place = name in ("setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod")
        is_in_place |= name in ("ipow", "iand", "ior", "ixor", "ilshift", "irshift", "imatmul")
        outputs = arguments[:1] if is_in_place else ()
        return ArrayCall(name, function, function, arguments, options, READS, outputs)

    def _on_device(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", None) or getattr(function, "name", "")
        hosts = [x for x in leaves((arguments, options)) if is_host_array(x)]
        arguments = self._with_numbers_sent(function, name, arguments)
        arguments, options = mapped(self.fixed((arguments, options)), _as_proxy)
        call = self._described(function, arguments, options)
        if not all(map(is_proxy, call.outputs)):
            roots = [x.roots for x in hosts if any([x.sample is y for y in call.outputs])]
            self.state.send(frozenset().union(*roots), "a write to an array on the host")
        if reason := call.refusal():
            raise UnsupportedError(f"`{call.name}`, since {reason}")
        copies, is_subscript = [], function in (operator.getitem, operator.setitem)

        def placed(x: Any) -> Any:
            if is_proxy(x):
                return x._array
            if x is arguments[0] or (function in _OPERATORS and not is_subscript):
                copies.append(x := as_array(x, self.tape))
            return x

        found = recorded(call.theirs, call.ours, *call.mapped(placed))
        if self.trace.obstacle:
            raise UnsupportedError(f"`{call.name}`, since {self.trace.obstacle}")
        may_view = call.traits.views != "never" or function in MAKERS or is_subscript
        cells = [cell_of(x) for x in leaves(found) if is_any_array(x)]
        if any([cell_of(x) in cells for x in copies]) or (may_view and hosts and not is_subscript):
            self.state.send(
                frozenset().union(*[x.roots for x in hosts]), "a view of a host's array"
            )
        return mapped(found, self.received)

    def received(self, x: Any) -> Any:
        if not is_any_array(x):
            if type(x) not in ATOMS and not isinstance(x, np.dtype):
                raise UnsupportedError(f"a call that makes a `{type(x).__name__}`")
            return x
        if form_of(x).shape and form_of(x).size:
            return x
        if not is_element(x):
            raise UnsupportedError("an array with no axes or no elements")
        if cell_of(x).size != width_of(x) or cell_of(x).held is None:
            x = storage.copy(x)
        with tracing(None):
            return self.code.fetch(to_host(x)[()], x)

    def _with_numbers_sent(self, function: Any, name: str, arguments: Any) -> tuple[Any, ...]:
        """Where a number that varies is an operand, and no length or axis."""

        def varies(x: Any) -> bool:
            return type(x) is HostValue and x.stage != ENTRY and type(x.sample) in NUMBERS

        def sent(x: Any, weak: Any) -> Any:
            if not varies(x) or (weak is None and not isinstance(x.sample, np.generic)):
                return x
            return self.number_on_device(x, getattr(x.sample, "dtype", weak))

        operands = [x.dtype if is_any_array(x) else x for x in sample_of(arguments)]
        if name in ("setitem", "fill") and varies(value := arguments[-1]):
            dtype = np.result_type(operands[0])
            is_exact = np.can_cast(np.result_type(value.sample), dtype, "same_kind")
            sent_value = self.number_on_device(value, dtype) if is_exact else value
            return (*arguments[:-1], sent_value)
        if name in _PROMOTING and any(map(varies, arguments)):
            first = name == "where"
            weak = np.result_type(*[x for x in operands[first:] if x is not None])
            return (*arguments[:first], *[sent(x, weak) for x in arguments[first:]])
        if function is np.array and type(arguments[0]) in (tuple, list):
            rows = mapped(arguments[0], lambda x: sent(x, np.result_type(type(sample_of(x)))))
            return (rows, *arguments[1:])
        if type(function) is np.ufunc or (function in _OPERATORS and not name.endswith("etitem")):
            return tuple([sent(x, None) for x in arguments])
        return tuple(arguments)

    def number_on_device(self, x: Any, dtype: np.dtype[Any]) -> Any:
        if type(x) is not HostValue or x.stage == ENTRY:
            return storage.fill(self.tape, self.fixed(x), dtype, (), None, SCALAR)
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
        arrays = [
            self.number_on_device(y, common) if stage_of(y) != ENTRY or not n else self.fixed(y)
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

    def subscript(self, x: Any, index: Any) -> Any:
        entries = self.plain(index if type(index) is tuple else (index,))
        if is_host_array(x) and not any(map(is_any_array, leaves(entries))):
            if stage_of(entries) != ENTRY and np.ndim(x.sample[sample_of(entries)]):
                self.state.send(x.roots, "part of an array on the host")
            return self._on_host(operator.getitem, (x, entries), {})
        x, entries = self._shifted(x, entries)
        return self._on_device(operator.getitem, (x, entries), {})

    def assign(self, x: Any, index: Any, value: Any) -> None:
        entries, value = self.plain((index if type(index) is tuple else (index,), value))
        if is_host_array(x):
            is_element = all(map(is_basic, entries)) and not np.ndim(x.sample[sample_of(entries)])
            if x.path is None or not is_element or type(sample_of(value)) not in NUMBERS:
                self.state.send(x.roots, "a write to an array on the host")
            self.code.require("{}[{}] is not None", x, entries)
            self.code.require("{}.ndim == {}", x, x.sample.ndim)
            self.state.fill(x)
            self.code.effect(operator.setitem, x, entries, self.code.apply(_stored, x, value))
        else:
            x, entries = self._shifted(x, entries)
            self._on_device(
                operator.setitem, (x, entries[0] if len(entries) == 1 else entries, value), {}
            )

    def _shifted(self, x: Any, entries: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Where integers or slices vary: a view that moves with them, and the index of it all."""
        if not all(map(is_basic, entries)) or stage_of(entries) != AHEAD:
            # Two masks that are at one place in this turn need not be in the next.
            return x, mapped(entries, lambda y: storage.copy(y) if self.shift_of(y) else y)
        samples, code, form = sample_of(entries), self.code, form_of(settled(x))
        has_rest = any([entry is ... for entry in samples])
        view = x[(*samples, *[...] * (not has_rest))]
        shift, axis = self.shift_of(x) or 0, 0
        for entry, sample in zip(entries, samples, strict=True):
            if stage_of(entry) == AHEAD:
                picked = range(form.shape[axis])[sample if type(sample) is slice else slice(0)]
                typed = mapped(entry, lambda y: code.typed(y) if type(y) is HostValue else y)
                at = code.apply(_position, typed, form.shape[axis], len(picked), picked.step)
                stride = form.strides[axis] * width_of(x)
                shift = code.apply(_shift, shift, at, at.sample, stride)
            else:
                self.fixed(entry)
            used = sum([y is not None and y is not ... for y in samples])
            axis += len(form.shape) - used if sample is ... else sample is not None
        stand_in = self.trace.argument(cell_of(x))
        self.shifts[self.trace.number(stand_in)] = self.trace.number(stand_in.storage), shift
        moving = array_over(stand_in, form_of(view), offset_of(view))
        return moving, (...,) if has_rest or view.ndim else ()

    def mask(self, x: Any) -> Any:
        """For a comparison that is an index, and so has no name: the first that must equal it."""
        op = self.trace.log[-1] if is_any_array(x) else None
        if not isinstance(op, LoggedOp) or op.cell != self.trace.number(cell_of(x)):
            return x
        writes = [n for n, old in enumerate(self.trace.log) if getattr(old, "writes", False)]
        key = (op.operation, op.cells, op.offsets, fingerprint(tuple(op.scalars)), *writes[-1:])
        return self._masks.setdefault((form_of(x), key), x)

    def shift_of(self, x: Any) -> Any:
        is_moving = is_any_array(x) and cell_of(x).storage is not cell_of(x)
        return self.shifts[self.trace.number(cell_of(x))][1] if is_moving else None


def _stored(array: Any, value: Any) -> Any:
    """As an assignment to an element converts it, or fails to."""
    element = np.empty(1, array.dtype)
    if isinstance(value, complex | np.complexfloating) and array.dtype.kind != "c":
        raise TypeError
    element[0] = value
    return element[0]


def _tupled(options: dict[str, Any]) -> dict[str, Any]:
    out = options.get("out", ())
    return options if type(out) is tuple else options | {"out": (out,)}


def _as_proxy(x: Any) -> Any:
    """So that the rules of `hybrid/` can look at it."""
    return on_device_view(new_storage(x, None), x, None) if is_any_array(x) else x
