"""Repeats on the device what a test asks of NumPy, and notes how each answer compares."""

import functools
import math
import operator
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

import pyfuse_cl as pf

from . import arguments, comparison
from .comparison import Difference, brief
from .rewriting import HOOK

Function = Callable[..., Any]

_NOT_REPEATED = {"load", "loadtxt", "genfromtxt", "fromfile", "tofile", "vectorize", "save"}
_NOT_REPEATED |= {"savetxt", "savez", "savez_compressed"}
_UNINITIALISED = {"empty", "empty_like"}
_MANY_ANSWERS = {"partition", "argpartition", "argsort", "unique_values"}
"""NumPy does not say which answer it gives, so only the test's assertions judge the values."""
_CALLERS = {"assert_raises", "assert_raises_regex", "assert_warns", "assert_no_warnings", "raises"}
_UFUNC_METHODS = ("reduce", "accumulate", "reduceat", "outer", "at")
_INDEXED_OBJECTS = ("r_", "c_", "mgrid", "ogrid")


@dataclass
class Record:
    """What became of one test's calls."""

    agreed: int = 0
    lacking: int = 0  # with a function, a dtype or a kind of object that is not here
    late: int = 0  # left to NumPy, as the test's time was up
    refusals: dict[str, str] = field(default_factory=dict)  # an error for each function
    differences: dict[str, str] = field(default_factory=dict)  # by "function kind line"
    handed_back: list[str] = field(default_factory=list)  # functions whose other bits the test got


def _counterparts(ours: ModuleType) -> dict[int, tuple[str, Function | None]]:
    """By the identity of each of NumPy's functions, its name and ours."""
    table: dict[int, tuple[str, Function | None]] = {}
    for path in ("", "linalg.", "fft.", "lib.stride_tricks."):
        spaces = [functools.reduce(getattr, path.split(".")[:-1], root) for root in (np, ours)]
        for name in getattr(spaces[0], "__all__", spaces[1].__all__):
            theirs, own = (getattr(space, name, None) for space in spaces)
            is_function = callable(theirs) and not isinstance(theirs, type) and own is not theirs
            if is_function and name not in _NOT_REPEATED:
                is_alias = id(theirs) in table and name != getattr(theirs, "__name__", name)
                if not is_alias:
                    table[id(theirs)] = path + name, own
    return table


def _method(name: str) -> Function:
    return lambda owner, /, *given, **options: getattr(owner, name)(*given, **options)


def _scale(values: Any) -> float:
    """Bounded, so that one huge element does not excuse errors in the others."""
    floats = [x for x in arguments.leaves(values) if isinstance(x, np.ndarray | np.generic)]
    sizes = [np.abs(np.asarray(x, complex)) for x in floats if x.dtype.kind in "iufc"]
    return min(max((x[np.isfinite(x)].max(initial=0) for x in sizes), default=1.0), 100.0)


class _Subscripted:
    def __init__(self, mirror: "Mirror", name: str, owner: Any, reach: Function) -> None:
        """`reach(namespace, owner)` is the object that takes the subscript."""
        self._mirror, self._name, self._owner, self._reach = mirror, name, owner, reach

    def _both(self, suffix: str, action: Function, *given: Any) -> Any:
        def within(space: ModuleType) -> Function:
            return lambda owner, *rest: action(self._reach(space, owner), *rest)

        functions = within(np), within(self._mirror.ours)
        return self._mirror.both(self._name + suffix, *functions, (self._owner, *given), {})

    def __getitem__(self, index: Any) -> Any:
        return self._both("[]", operator.getitem, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._both("[]=", operator.setitem, index, value)

    def __delitem__(self, index: Any) -> None:
        self._both("[]del", operator.delitem, index)


class Mirror:
    """The test keeps NumPy's arrays, so it goes on past whatever is refused or is not here.

    Where a new result agrees, it takes on our values, for the test's own assertions to judge.
    """

    def __init__(self, repeats: float = math.inf, ours: ModuleType = pf) -> None:
        """Each line of a test repeats at most `repeats` calls with the same outline."""
        self.ours, self._repeats = ours, repeats
        self._functions = _counterparts(ours)
        self._indexed = {id(getattr(np, name)): name for name in _INDEXED_OBJECTS}
        self._seen: Counter[Any] = Counter()
        self.record: Record | None = None
        self._deadline = math.inf

    def begin(self, seconds: float = math.inf) -> Record:
        self.record, self._deadline = Record(), time.monotonic() + seconds
        return self.record

    def callee(self, function: Any) -> Any:
        if self.record is None:
            return function
        if function is np.random.default_rng:
            return lambda seed=0: function(seed)
        name, owner = getattr(function, "__name__", None), getattr(function, "__self__", None)
        if not isinstance(name, str):
            return function
        if name in _CALLERS:
            return lambda *given, **options: function(*map(self.callee, given), **options)
        if type(owner) is np.ndarray and name not in _NOT_REPEATED and not name.startswith("_"):
            ours = _method(name) if hasattr(pf.Array, name) else None
            return self._repeated(f"ndarray.{name}", _method(name), ours, owner)
        if isinstance(owner, np.ufunc) and name in _UFUNC_METHODS and id(owner) in self._functions:
            ufunc, ours = self._functions[id(owner)]
            return self._repeated(f"{ufunc}.{name}", function, getattr(ours, name, None))
        if id(function) in self._functions:
            name, ours = self._functions[id(function)]
            return self._repeated(name, function, ours)
        return function

    def _repeated(self, name: str, theirs: Function, ours: Function | None, *own: Any) -> Function:
        return lambda *given, **options: self.both(name, theirs, ours, (*own, *given), options)

    def subscripted(self, owner: Any) -> Any:
        if type(owner) is np.ndarray:
            return _Subscripted(self, "ndarray", owner, lambda _, x: x)
        if type(owner) is np.flatiter and type(owner.base) is np.ndarray:
            return _Subscripted(self, "ndarray.flat", owner.base, lambda _, x: x.flat)
        if id(owner) in self._indexed:
            return _Subscripted(self, self._indexed[id(owner)], self._indexed[id(owner)], getattr)
        return owner

    def operate(self, name: str, *operands: Any) -> Any:
        function = getattr(operator, f"__{name}__")
        if np.ndarray not in map(type, operands):
            return function(*operands)
        return self.both(f"ndarray.__{name}__", function, function, operands, {})

    def both(
        self, name: str, theirs: Function, ours: Function | None, given: Any, options: Any
    ) -> Any:
        """What NumPy returns or raises."""
        record = self.record
        if record is None or not self._is_wanted(record, name, ours, given, options):
            return theirs(*given, **options)
        assert ours is not None
        twins = arguments.Twins()
        with np.errstate(all="ignore"):
            own_given, own_options = twins.of((given, options))
            shown = f"{self._line()}: {brief(given)} {brief(options) if options else ''}"
            scale = _scale((given, options))
        call = functools.partial(ours, *own_given, **own_options)
        try:
            want = theirs(*given, **options)
        except (Warning, FloatingPointError, MemoryError):
            raise  # These come from the test's settings, and from the machine.
        except Exception as error:
            self._judge(record, name, shown, functools.partial(_acceptance, call, twins, error))
            raise
        if not comparison.is_huge(want):
            open_ended = name in _UNINITIALISED or _leaves_gaps(name, given, options)
            case = _Case(name, call, twins, want, None if open_ended else scale)
            self._judge(record, name, shown, lambda: case.difference(record))
            return case.want
        return want

    def _is_wanted(self, record: Record, name: str, ours: Any, given: Any, options: Any) -> bool:
        if ours is None or not arguments.can_be_repeated(given, options):
            record.lacking += 1
            return False
        key = (name, self._line(), arguments.outline(given), arguments.outline(options))
        self._seen[key] += 1
        if self._seen[key] > self._repeats:
            return False
        is_late = time.monotonic() > self._deadline
        record.late += is_late
        return not is_late

    def _line(self) -> str:
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_globals.get(HOOK) is not self:
            frame = frame.f_back
        return f"line {frame.f_lineno}"

    def _judge(
        self, record: Record, name: str, shown: str, compare: Callable[[], Difference | None]
    ) -> None:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                found = compare()
            except _Refusal as refusal:
                record.refusals.setdefault(name, f"{refusal} at {shown}")
                return
            except Exception as error:  # The test would take it for NumPy's.
                found = Difference("incomparable", brief(error))
        if found is None:
            record.agreed += 1
        else:
            key = f"{name} {found.kind} {self._line()}"
            record.differences.setdefault(key, f"{found.detail} at {shown}")


class _Refusal(Exception):
    pass


def _answer(call: Function, twins: arguments.Twins) -> tuple[Any, Any, list[np.ndarray]]:
    """The result, the same on the host, and the arguments as the call has left them."""
    try:
        result = call()
        left = [np.asarray(twin) for _, twin in twins.pairs.values()]
        return result, comparison.on_host(result), left
    except Exception as error:
        raise _Refusal(f"{type(error).__name__}: {error}"[:200]) from error


def _acceptance(call: Function, twins: arguments.Twins, error: Exception) -> Difference | None:
    try:
        got = _answer(call, twins)[1]
    except _Refusal:
        return None
    return Difference("accepted", f"{brief(got)} for {brief(error)}")


def _leaves_gaps(name: str, given: Any, options: Any) -> bool:
    """Whether some of the result is whatever was in memory."""
    if name == "pad":
        return any(x == "empty" for x in (*given, *options.values()) if isinstance(x, str))
    is_ufunc = isinstance(getattr(np, name, None), np.ufunc) or name == "clip"
    return is_ufunc and "where" in options and options.get("out") is None


@dataclass
class _Case:
    """A call that NumPy has answered."""

    name: str
    call: Function
    twins: arguments.Twins
    want: Any
    scale: float | None

    def difference(self, record: Record) -> Difference | None:
        result, got, left = _answer(self.call, self.twins)
        scale = None if self.name.rpartition(".")[2] in _MANY_ANSWERS else self.scale
        if found := comparison.difference(got, self.want, scale):
            return found
        is_new = type(self.want) is np.ndarray and self.want.flags.writeable
        for (host, twin), now in zip(self.twins.pairs.values(), left, strict=True):
            if found := comparison.difference(now, host, scale):
                return Difference(found.kind, f"an argument is left as {found.detail}")
            if type(self.want) is np.ndarray:
                shared = np.may_share_memory(self.want, host)
                is_new = is_new and not shared
                if shared != pf.may_share_memory(result, twin):
                    return Difference(
                        "view", "a copy for a view" if shared else "a view for a copy"
                    )
        if self.scale is not None and (is_new or isinstance(self.want, np.generic)):
            self._hand_back(np.asarray(got), record)
        return None

    def _hand_back(self, got: np.ndarray, record: Record) -> None:
        if got.tobytes() == self.want.tobytes():
            return
        if self.name not in record.handed_back:
            record.handed_back.append(self.name)
        if isinstance(self.want, np.generic):
            self.want = got[()]
        else:
            self.want[...] = got
