"""The calls and operators of a traced turn: ops for the device, or lines for the host."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.handle import Array, namespace, storage
from pyfuse_cl.handle.access import cell_of, form_of, is_element
from pyfuse_cl.handle.base import is_any_array, selection_of
from pyfuse_cl.handle.form import Form
from pyfuse_cl.handle.transfer import as_array, to_host
from pyfuse_cl.hybrid import functions, internals
from pyfuse_cl.hybrid.calls import READS, ArrayCall
from pyfuse_cl.hybrid.device import recorded
from pyfuse_cl.hybrid.makers import MAKERS, SIZES
from pyfuse_cl.hybrid.policy import is_proxy
from pyfuse_cl.hybrid.storage import new_storage, on_device_view
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.scipy.coverage import FINITE_ONLY, OUTPUTS, SOLVERS, module_of, parameters_of
from pyfuse_cl.stream import Cell, Tape
from pyfuse_cl.stream.trace import Trace
from pyfuse_cl.turns.arrays import tracing, width_of
from pyfuse_cl.turns.host import (
    ATOMS,
    ENTRY,
    NUMBERS,
    HostValue,
    leaves,
    lists_in,
    mapped,
    sample_of,
    stage_of,
)
from pyfuse_cl.turns.numbers import OPERATORS, Numbers
from pyfuse_cl.turns.state import MOST_ITEMS, State, is_host_array

MOST_ON_HOST = 2**16  # elements of an array that is worked out, or compared, at each entry

_scipy_calls, _sparse = deferred("pyfuse_cl.scipy.calls"), deferred("pyfuse_cl.hybrid.sparse")


class Method(NamedTuple):
    """Of NumPy's arrays or scalars, or of a ufunc."""

    name: str
    ufunc: Any = None


_PURE = frozenset(
    {bool, complex, divmod, float, format, int, max, min, pow, range, repr, round, str, sum}
    | {all, any, str.format, np.fft.fftfreq, np.fft.rfftfreq, *NUMBERS}
    | {x for module in (math, cmath) for x in vars(module).values() if type(x) is type(abs)}
)
_MAKERS = {ours: theirs for theirs, ours in MAKERS.items()}
_METHODS = frozenset(
    """all any argmax argmin argsort astype clip conj conjugate copy cumprod cumsum diagonal dot
       fill flatten max mean min prod ravel repeat reshape round squeeze std sum swapaxes take trace
       transpose var""".split()  # noqa: SIM905
)


def _call_method(name: str, x: Any, *arguments: Any, **options: Any) -> Any:
    return getattr(x, name)(*arguments, **options)


class Operations:
    def __init__(self, state: State, trace: Trace, tape: Tape) -> None:
        self.state, self.code, self.trace, self.tape = state, state.code, trace, tape
        self.numbers = Numbers(state, trace, tape)
        self.wholes: dict[int, Form] = {}  # by cell, the first array that viewed it
        self.tables: list[Cell] = []  # from before the turn, which never change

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
                return self.on_device(function, arguments, options)
        elif function not in _PURE or any(map(is_any_array, given)):
            return self.on_device(function, arguments, options)
        return self.on_host(function, arguments, options)

    def on_host(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        theirs, given = function, arguments
        if type(function) is Method and function.ufunc is None:
            theirs, given = _call_method, (function.name, *arguments)
        elif type(function) is Method:
            theirs = getattr(function.ufunc, function.name)
        sample = theirs(*sample_of(given), **sample_of(options))
        arrays = [x for x in leaves(sample) if type(x) is np.ndarray]
        is_steady = stage_of((arguments, options)) == ENTRY
        if arrays and (not is_steady or max([x.size for x in arrays]) > MOST_ON_HOST):
            return self.on_device(function, arguments, options)
        for x in leaves((arguments, options)):
            if is_host_array(x):
                self.state.scan(x)
        if type(sample) not in ATOMS | {np.ndarray, tuple, range} or lists_in(sample):
            raise UnsupportedError(f"a call that makes a `{type(sample).__name__}`")
        if not arrays and not any([type(x) is HostValue for x in leaves((arguments, options))]):
            return sample
        found = self.code.apply(theirs, *given, **options)
        if arrays:
            self.code.apart(found)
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
        if (module := module_of(function)) and module not in SOLVERS and name not in FINITE_ONLY:
            given = dict(zip(parameters_of(function), arguments, strict=False)) | options
            outputs = tuple(
                [given[own] for own in OUTPUTS if isinstance(given.get(own), np.ndarray)]
            )
            ours = _scipy_calls.on_device(module, name)
            return ArrayCall(
                f"scipy.{module}.{name}", function, ours, arguments, options, READS, outputs
            )
        if function not in OPERATORS:
            raise UnsupportedError(f"a call of `{name}`")
        is_in_place = name in ("setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod")
        is_in_place |= name in ("ipow", "iand", "ior", "ixor", "ilshift", "irshift", "imatmul")
        outputs = arguments[:1] if is_in_place else ()
        return ArrayCall(name, function, function, arguments, options, READS, outputs)

    def on_device(self, function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", None) or getattr(function, "name", "")
        hosts = [x for x in leaves((arguments, options)) if is_host_array(x)]
        arguments = self.numbers.among(function, name, arguments, options)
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
            if x is arguments[0] or (function in OPERATORS and not is_subscript):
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

    def sparse_product(self, matrix: HostValue, x: Any) -> Any:
        """The device's copy of a matrix is another object once the matrix has changed."""
        with tracing(None):
            rows = self.code.apply(_sparse.rows_of, matrix)
        if rows.sample is None or rows.stage != ENTRY or not is_any_array(x) or x.dtype.char == "e":
            raise UnsupportedError("a sparse product that SciPy works out")
        self.code.require("{} is {}", rows, self.code.constant(rows.sample))
        arrays = self.code.apply(_sparse.arrays_of, matrix)  # which the turn must leave alone
        places = range(len(arrays.sample))
        self.state.hosts += [self.code.apply(operator.getitem, arrays, place) for place in places]
        self.tables += map(cell_of, rows.sample.arrays())
        return self.received(recorded(operator.matmul, rows.sample.matvec, (x,), {}))

    def received(self, x: Any) -> Any:
        if not is_any_array(x):
            if type(x) not in ATOMS and not isinstance(x, np.dtype):
                raise UnsupportedError(f"a call that makes a `{type(x).__name__}`")
            return x
        if selection_of(x) is not None:
            return x
        if form_of(x).shape and form_of(x).size:
            self.wholes.setdefault(self.trace.number(cell_of(x).storage), form_of(x))
            return x
        if not is_element(x):
            raise UnsupportedError("an array with no axes or no elements")
        if cell_of(x).size != width_of(x) or cell_of(x).held is None:
            x = storage.copy(x)
        with tracing(None):
            return self.code.fetch(to_host(x)[()], x)


def _tupled(options: dict[str, Any]) -> dict[str, Any]:
    out = options.get("out", ())
    return options if type(out) is tuple else options | {"out": (out,)}


def _as_proxy(x: Any) -> Any:
    """So that the rules of `hybrid/` can look at it."""
    return on_device_view(new_storage(x, None), x, None) if is_any_array(x) else x
