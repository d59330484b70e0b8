"""Arithmetic on Python's numbers and NumPy's scalars. Their own classes say what type results."""

from __future__ import annotations

import functools
import operator
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyfuse_cl.loops import host_code
from pyfuse_cl.loops.flow import Condition, Flow
from pyfuse_cl.loops.values import (
    KINDS,
    PYTHON_KINDS,
    WIDE,
    Atom,
    Number,
    UnsupportedError,
    Value,
    constant,
    is_number,
    options,
)
from pyfuse_cl.ops import OPS, Op, Style
from pyfuse_cl.promotion import DType, real_dtype

UFUNCS: dict[Any, np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder,
    operator.pow: np.power, operator.and_: np.bitwise_and, operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor, operator.lshift: np.left_shift, operator.rshift: np.right_shift,
    operator.lt: np.less, operator.le: np.less_equal, operator.eq: np.equal,
    operator.ne: np.not_equal, operator.gt: np.greater, operator.ge: np.greater_equal,
    operator.neg: np.negative, operator.pos: np.positive, operator.invert: np.invert,
    operator.abs: np.absolute,
}  # fmt: skip
COMPARISONS = (np.less, np.less_equal, np.equal, np.not_equal, np.greater, np.greater_equal)
_BY_PART = (np.add, np.subtract, np.negative, np.positive)
_EXACT_TEMPLATES = ("floor_divide", "remainder", "fmod", "sign", "heaviside")
_NOT_AS_TYPED = ("mul_hi", "philox", "round", "erf", "erfc", "erfinv", "gammaln")
_OPS = {op.ufunc: op for op in OPS.values() if op.ufunc and op.name not in _NOT_AS_TYPED}
_EXACT_BITS = 53
_OUTGROWN = "an integer that outgrows 64 bits"
_KEEPS_REALS = sys.version_info >= (3, 14)  # A float no longer turns complex, to meet one.


def number(flow: Flow, kind: Any, *texts: str, bits: int = WIDE) -> Number:
    c_type = Number((), kind).c_type
    return Number(tuple([flow.let(text, c_type) for text in texts]), kind, None, bits)


def text_of(x: Number, part: int = 0) -> str:
    """Of exactly its C type."""
    atom = x.atoms[part]
    return f"({atom}L)" if isinstance(atom, int) else atom


def real_kind(kind: Any) -> Any:
    return float if kind is complex else real_dtype(np.dtype(kind)).type


def split(x: Number) -> list[Number]:
    """A complex number's parts."""
    if x.constant is not None:
        return [constant(x.constant.real), constant(x.constant.imag)]
    return [Number((atom,), real_kind(x.kind)) for atom in x.atoms]


def truth(x: Number) -> Condition:
    if x.constant is not None:
        return bool(x.constant)
    return " || ".join([f"{atom} != 0" for atom in x.atoms])


def boolean(flow: Flow, condition: Condition) -> Number:
    return constant(condition) if isinstance(condition, bool) else number(flow, bool, condition)


def cast(flow: Flow, x: Number, kind: Any) -> Number:
    """As `astype`."""
    source, result = x.dtype, np.dtype(kind)
    if x.kind is kind:
        return x
    if source.kind == "c" and result.kind not in "bc":
        raise UnsupportedError("a complex number where a real one is needed")
    if x.constant is not None and (result.kind in "bfc" or np.can_cast(source, result)):
        with np.errstate(all="ignore"):
            return constant(kind(x.constant))
    if result.kind == "b":
        return number(flow, kind, str(truth(x)))
    if result.kind == "c":
        pair = split(x) if source.kind == "c" else [x, constant(0.0)]
        return Number(tuple([cast(flow, part, real_kind(kind)).atom for part in pair]), kind)
    if source == result:
        return replace(x, kind=kind, bits=x.bits if x.kind is int else WIDE)
    bits = min(8 * source.itemsize, WIDE) if source.kind in "biu" else WIDE
    return number(flow, kind, flow.library.cast(text_of(x), source, result, 1), bits=bits)


def converted(flow: Flow, x: Number, kind: Any) -> Number:
    """As `kind(x)`, or an assignment to an element, which refuse what does not fit."""
    result = np.dtype(kind)
    if x.kind is int and result.kind in "fc":
        x = cast(flow, x, float)
    if result.kind not in "iu" or x.dtype.kind == "c" or np.can_cast(x.dtype, result):
        return cast(flow, x, kind)
    least, most, reason = np.iinfo(result).min, np.iinfo(result).max, f"a number outside {result}"
    if x.constant is not None:
        flow.stop_if(not least <= x.constant <= most, reason)
        return constant(kind(x.constant))
    if x.dtype.kind == "f":
        flow.stop_if(f"!({x.atom} > {least - 1}.0 && {x.atom} < {most + 1}.0)", reason)
        return number(flow, kind, f"({Number((), kind).c_type}){x.atom}")
    limits = np.iinfo(x.dtype)
    tests = [f"{x.atom} < {least}"] * (least > limits.min) + [f"{x.atom} > {most}"] * (
        most < limits.max
    )
    flow.stop_if(" || ".join(tests), reason)
    return cast(flow, x, kind)


def as_index(flow: Flow, x: Any) -> Number:
    if not isinstance(x, Number) or not (x.dtype.kind in "iu" or x.kind is bool):
        raise UnsupportedError("an index or a count that is not an integer")
    return converted(flow, x, int)


def as_whole(flow: Flow, x: Any) -> Number | None:
    """An integer of whichever type, as an `int`. None if it may be something else."""
    given: Any = options(x)
    if not all(isinstance(y, Number) and np.can_cast(y.dtype, np.int64) for y in given):
        return None
    return numbered(flow, x, [cast(flow, y, int) for y in given])


def numbered(flow: Flow, x: Value, each: list[Number]) -> Number:
    """The `int` for whichever option a value has."""
    *others, last = each
    tests = [f"{x.atoms[0]} == {n} ? {text_of(y)} : " for n, y in enumerate(others)]
    bits = max([y.bits for y in (*others, last)])
    return number(flow, int, "".join(tests) + text_of(last), bits=bits) if others else last


def resolved(ufunc: np.ufunc, operands: Sequence[Any]) -> tuple[DType, ...]:
    """The dtypes of the ufunc's loop, with the result's."""
    kinds = [x.kind if isinstance(x, Number) else None for x in operands]
    if ufunc in COMPARISONS and int in kinds and all(x.dtype.kind in "biu" for x in operands):
        kinds = [None] * len(kinds)  # NumPy compares integers that do not fit, too.
    weak = [
        k if k in (int, float, complex) else x.dtype for k, x in zip(kinds, operands, strict=True)
    ]
    try:
        found: tuple[DType, ...] = ufunc.resolve_dtypes((*weak, *[None] * ufunc.nout))
    except (TypeError, ValueError):
        found = ()
    if len(found) != len(operands) + 1 or not KINDS.issuperset([x.type for x in found]):
        raise UnsupportedError(f"`{ufunc.__name__}` of {operands[0].dtype}")
    return found


def is_inline(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether the op table's C has NumPy's bits."""
    if dtype.kind == "c":
        return ufunc in (*_BY_PART, np.conjugate)
    op = _OPS.get(ufunc)
    if op is None or dtype.kind not in op.overloads:
        return False
    is_library = op.overload(dtype).style in (Style.BUILTIN, Style.TEMPLATE)
    return dtype.kind != "f" or not is_library or op.name in _EXACT_TEMPLATES


def _by_table(flow: Flow, op: Op, kind: Any, operands: Sequence[Number]) -> Number:
    dtypes, texts = tuple([x.dtype for x in operands]), list(map(text_of, operands))
    if op.name == "pow":
        flow.stop_if(f"{texts[1]} < 0", "an integer to a negative power")
    return number(flow, kind, flow.library.call(op, dtypes, np.dtype(kind), texts, 1))


def _by_part(flow: Flow, ufunc: np.ufunc, kind: Any, operands: Sequence[Number]) -> Number:
    columns = zip(*map(split, operands), strict=True)
    found = [_by_table(flow, _OPS[ufunc], real_kind(kind), column) for column in columns]
    return Number(tuple([part.atom for part in found]), kind)


def apply(
    flow: Flow, ufunc: np.ufunc, dtypes: Sequence[DType], operands: Sequence[Number]
) -> Number:
    """A ufunc, for one element."""
    operands = [loop_operand(flow, x, dtype) for x, dtype in zip(operands, dtypes, strict=False)]
    kind = dtypes[-1].type
    if ufunc is np.conjugate and dtypes[0].kind == "c":
        return number(flow, kind, text_of(operands[0]), f"-{text_of(operands[0], 1)}")
    if is_inline(ufunc, dtypes[0]):
        if dtypes[0].kind == "c":
            return _by_part(flow, ufunc, kind, operands)
        return _by_table(flow, _OPS[ufunc], kind, operands)
    places = [flow.scratch(16) for _ in dtypes]
    for x, place in zip(operands, places, strict=False):
        store(flow, place, x)
    call_loop(flow, ufunc, dtypes, places, [1], [*[0] * len(operands), dtypes[-1].itemsize])
    return load(flow, places[-1], kind)


def loop_operand(flow: Flow, x: Number, dtype: DType) -> Number:
    return (converted if x.kind is int else cast)(flow, x, dtype.type)


def call_loop(
    flow: Flow,
    ufunc: Any,
    dtypes: Sequence[DType],
    addresses: Sequence[Atom],
    sizes: Sequence[Atom],
    strides: Sequence[Atom],
) -> None:
    """Runs NumPy's own inner loop."""
    if dtypes[-1].kind not in "bfc" and ufunc is not np.matmul:  # which might raise
        raise UnsupportedError(f"`{ufunc.__name__}` of {dtypes[0]}")
    function, data = map(flow.supplied, host_code.inner_loop(ufunc, tuple(dtypes)))
    words = [*addresses, *sizes, *strides]
    start = flow.scratch(8 * len(words))
    flow.write(" ".join([f"AT(long, {start} + {8 * n}) = {x};" for n, x in enumerate(words)]))
    first, second = 8 * len(addresses), 8 * (len(addresses) + len(sizes))
    flow.write(
        f"host_long({start}, {start} + {first}, {start} + {second}, {data}, 0, {function}, 0, 0);"
    )


def load(flow: Flow, address: Atom, kind: Any) -> Number:
    form, width = Number((), kind), real_dtype(np.dtype(kind)).itemsize
    places = [address, f"{address} + {width}"][: 1 + (form.dtype.kind == "c")]
    suffix = " != 0" * (form.dtype.kind == "b")
    atoms = [flow.now(f"AT({form.c_type}, {place}){suffix}", form.c_type) for place in places]
    return Number(tuple(atoms), kind)


def store(flow: Flow, address: Atom, x: Number) -> None:
    for part, atom in enumerate(x.atoms):
        offset = f" + {x.dtype.itemsize // 2}" * part
        flow.write(f"AT({x.c_type}, {address}{offset}) = {atom};")


def libm(flow: Flow, name: str, kind: Any, *operands: Number) -> Number:
    """A function of the C library."""
    c_type = Number((), kind).c_type
    found = host_code.exported(name + "f" * (c_type == "float"))
    flow.stop_if(found is None, f"`{name}`, which the C library does not export")
    function = flow.supplied(found)
    a, b, *_ = *[text_of(cast(flow, x, kind)) for x in operands], "0"
    if (name, c_type, operands[-1].constant) == ("pow", "double", 2):
        return number(flow, kind, f"host_square({function}, {a})")
    return number(flow, kind, f"host_{c_type}(0, 0, 0, 0, 0, {function}, {a}, {b})")


def checked(flow: Flow, found: Number, *operands: Number) -> Number:
    """Python raises where C gives an infinity or makes a NaN."""
    are_numbers = [f"{atom} == {atom}" for x in operands if x.constant is None for atom in x.atoms]
    tests = [f"!(fabs({found.atom}) < INFINITY)", *are_numbers]
    flow.stop_if(" && ".join(tests), "a result that is not finite")
    return found


@functools.cache
def _result_kind(function: Any, kinds: tuple[Any, ...]) -> Any:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error"):
            return type(function(*[kind(1) for kind in kinds]))
    except (TypeError, Warning):
        return None


def _folded(function: Any, operands: Sequence[Number]) -> Number | None:
    items = [x.constant for x in operands]
    if None in items or (function in (operator.pow, operator.lshift) and abs(items[1]) > 1024):
        return None
    try:
        with np.errstate(all="ignore"):
            found = function(*items)
    except (ArithmeticError, ValueError) as error:
        raise UnsupportedError(str(error)) from None
    return constant(found) if is_number(found) else None


def operate(flow: Flow, function: Any, *operands: Number) -> Number:
    """With a function of `operator`."""
    kind, ufunc = _result_kind(function, tuple([x.kind for x in operands])), UFUNCS[function]
    if kind not in KINDS:
        names = " and ".join([x.kind.__name__ for x in operands])
        raise UnsupportedError(f"`{function.__name__}` of {names}")
    if folded := _folded(function, operands):
        return folded
    if kind not in PYTHON_KINDS:
        return _scalar(flow, ufunc, kind, operands)
    letters = {x.dtype.kind for x in operands}
    if "c" in letters:
        return _complex(flow, ufunc, operands)
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        divisor = truth(operands[1])
        flow.stop_if(
            not divisor if isinstance(divisor, bool) else f"!({divisor})", "division by zero"
        )
    is_reciprocal = ufunc is np.power and (operands[1].constant or 0) < 0
    if "f" in letters or kind is float or is_reciprocal:
        return _float(flow, ufunc, operands)
    return cast(flow, _integer(flow, ufunc, [cast(flow, x, int) for x in operands]), kind)


def _scalar(flow: Flow, ufunc: np.ufunc, kind: Any, operands: Sequence[Number]) -> Number:
    """NumPy's scalars have arithmetic of their own, where neither needs promoting."""
    dtypes = resolved(ufunc, operands)
    if dtypes[0].type in [x.kind for x in operands]:
        same = [loop_operand(flow, x, dtypes[0]) for x in operands]
        if (ufunc, dtypes[0].kind) == (np.power, "f"):
            return libm(flow, "pow", kind, *same)
        if (ufunc, dtypes[0].kind) == (np.multiply, "c"):
            return _product(flow, *same)
        if (ufunc, dtypes[0].kind) == (np.absolute, "c"):
            return libm(flow, "hypot", kind, *split(same[0]))
    return cast(flow, apply(flow, ufunc, dtypes, operands), kind)


def _float(flow: Flow, ufunc: np.ufunc, operands: Sequence[Number]) -> Number:
    if ufunc in COMPARISONS or all(x.dtype.kind != "f" for x in operands):
        for x in operands:
            if x.kind is int and x.bits > _EXACT_BITS:
                far = f"{x.atom} > {2**_EXACT_BITS} || {x.atom} < {-(2**_EXACT_BITS)}"
                flow.stop_if(far, "an integer that no float holds")
    reals = [cast(flow, x, float) for x in operands]
    if ufunc is np.power:
        return checked(flow, libm(flow, "pow", float, *reals), *reals)
    return _by_table(flow, _OPS[ufunc], bool if ufunc in COMPARISONS else float, reals)


def _integer(flow: Flow, ufunc: np.ufunc, operands: Sequence[Number]) -> Number:
    if ufunc in COMPARISONS:
        return _by_table(flow, _OPS[ufunc], bool, operands)
    a, b = operands[0], operands[-1]
    if ufunc is np.power and b.constant is not None and b.constant <= WIDE:
        return functools.reduce(
            lambda x, _: operate(flow, operator.mul, x, a), range(b.constant), constant(1)
        )
    if ufunc in (np.left_shift, np.right_shift):
        flow.stop_if(f"{b.atom} < 0", "a negative shift")
    found, x, y = _by_table(flow, _OPS[ufunc], int, operands), text_of(a), text_of(b)
    r, most = found.atom, max(a.bits, b.bits)
    bits, overflows = {
        np.add: (most + 1, f"(({x} ^ {r}) & ({y} ^ {r})) < 0"),
        np.subtract: (most + 1, f"(({x} ^ {y}) & ({x} ^ {r})) < 0"),
        np.multiply: (a.bits + b.bits, f"fabs((double){x} * (double){y}) > 9.2e18"),
        np.power: (WIDE, f"{y} * log2(fabs((double){x})) > 62.9"),
        np.left_shift: (a.bits + (b.constant or WIDE), f"{y} > 63 || {r} >> {y} != {x}"),
        np.remainder: (b.bits, ""),
        np.right_shift: (a.bits, ""),
        **dict.fromkeys((np.negative, np.absolute, np.floor_divide), (a.bits, f"{x} == LONG_MIN")),
    }.get(ufunc, (most + 1, ""))
    if bits >= WIDE:
        flow.stop_if(overflows, _OUTGROWN)
    counter = None
    if ufunc is np.add and b.constant == 1:
        flow.successors[a.atom] = r
    if ufunc in (np.add, np.subtract) and b.constant is not None:
        change = b.constant if ufunc is np.add else -b.constant
        counter = a.counter and (a.counter[0], a.counter[1] + change)
        if a.atom in flow.least:
            flow.least[r] = flow.least[a.atom] + change
    return replace(found, bits=min(bits, WIDE), counter=counter)


def _product(flow: Flow, x: Number, y: Number) -> Number:
    (a, b), (c, d) = x.atoms, y.atoms
    return number(flow, x.kind, f"{a} * {c} - {b} * {d}", f"{a} * {d} + {b} * {c}")


def _complex(flow: Flow, ufunc: np.ufunc, operands: Sequence[Number]) -> Number:
    x, y = cast(flow, operands[0], complex), cast(flow, operands[-1], complex)
    (a, b), (c, d), power = x.atoms, y.atoms, operands[-1].constant
    if ufunc is np.absolute:
        return checked(flow, libm(flow, "hypot", float, *split(x)), x)
    if ufunc in (np.equal, np.not_equal) and all(
        z.kind is not int or z.bits <= _EXACT_BITS for z in operands
    ):
        return number(flow, bool, f"{'!' * (ufunc is np.not_equal)}({a} == {c} && {b} == {d})")
    if ufunc in _BY_PART:
        found = _by_part(flow, ufunc, complex, [x, y][: len(operands)])
    elif ufunc is np.multiply:
        found = _product(flow, x, y)
    elif ufunc is np.divide:
        both = flow.let(f"quotient({a}, {b}, {c}, {d})", "double2")
        found = number(flow, complex, f"{both}.x", f"{both}.y")
    elif ufunc is np.power and type(power) in (int, float) and power in range(1, 101):
        found = constant(1 + 0j)
        for bit in reversed(f"{int(power):b}"):
            found, x = _product(flow, found, x) if bit == "1" else found, _product(flow, x, x)
    else:
        raise UnsupportedError(f"`{ufunc.__name__}` of Python's complex numbers")
    if _KEEPS_REALS and any(z.dtype.kind != "c" for z in operands) and ufunc is not np.power:
        found = _with_real(flow, ufunc, operands)
    if _KEEPS_REALS or ufunc in (np.divide, np.power):
        is_finite = " && ".join([f"fabs({atom}) < INFINITY" for atom in found.atoms])
        flow.stop_if(f"!({is_finite})", "a result that is not finite")
    return found


def _with_real(flow: Flow, ufunc: np.ufunc, operands: Sequence[Number]) -> Number:
    is_first = operands[0].dtype.kind != "c"
    (a, b), r = operands[is_first].atoms, cast(flow, operands[not is_first], float).atom
    texts: dict[Any, tuple[str, ...]] = {
        np.add: (f"{a} + {r}", f"{b}"),
        np.subtract: (f"{r} - {a}", f"-{b}") if is_first else (f"{a} - {r}", f"{b}"),
        np.multiply: (f"{a} * {r}", f"{b} * {r}"),
        np.divide: () if is_first else (f"{a} / {r}", f"{b} / {r}"),
    }
    if not texts[ufunc]:
        raise UnsupportedError("a real number over a complex one")
    return number(flow, complex, *texts[ufunc])
