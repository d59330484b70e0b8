"""C for ops and casts at any vector width, and the helper functions which that C calls."""

from __future__ import annotations

import hashlib
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from pyfuse_cl.codegen.spelling import (
    converted,
    enclosed,
    from_parts,
    lane,
    literal,
    register_dtype,
    register_type,
    reinterpreted,
    signed_like,
    storage_type,
    unsigned_like,
    vector_literal,
)
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.ops import MADE_EXACT, OPS, Op, Overload, Style
from pyfuse_cl.promotion import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, UINT64, DType
from pyfuse_cl.target import Target

_PARAMETERS = "abc"
_HELPERS = "functions/helpers.mako"
_LONG_BUILTINS = ("pow", "sin", "cos", "tan", "atan2", "erf", "erfc")
_UINT16: DType = np.dtype(np.uint16)
_UINT32: DType = np.dtype(np.uint32)


class Library:
    """Spells the ops of one kernel, and collects the helper functions that they need.

    Each argument is an identifier, or a parenthesised or postfix expression, of exactly its dtype's
    register type at `width`; it may be evaluated more than once. A result has exactly its register
    type, and needs parentheses to be an operand. No input can trap or loop for ever.
    """

    def __init__(self, target: Target, fast_math: bool) -> None:
        self.target = target
        self.fast_math = fast_math
        self._helpers: dict[str, str] = {}  # each after those that it calls

    def call(
        self, op: Op, dtypes: tuple[DType, ...], result: DType, args: Sequence[str], width: int
    ) -> str:
        """`op` of `args`, for one of the loops of the op's ufunc."""
        overload = op.overload(dtypes[0])
        if (self.target.kind, self.target.vendor, width) == ("gpu", "intel", 1):
            # Its compiler crashes on a narrow `x | y` whose sides prove to be one comparison.
            if dtypes[0] == BOOL and " | " in overload.text:
                return _narrowed(_filled(overload.text.replace("|", "||"), args, BOOL, 1), BOOL, 1)
            if op.name == "bitwise_or" and args[0] == args[1]:
                return args[0]
        is_float_operator = result in (FLOAT32, FLOAT64) and overload.style is Style.ARITHMETIC
        is_scalar_only = overload.style is Style.CUSTOM and width > 1
        is_mended = self._is_mended(op, result)
        if is_scalar_only or (self._goes_by_lane(width) and (is_mended or not is_float_operator)):
            lanes = ([lane(arg, index) for arg in args] for index in range(width))
            scalars = [self.call(op, dtypes, result, scalar_args, 1) for scalar_args in lanes]
            return from_parts(scalars, result, width)
        if overload.style is Style.CUSTOM:
            return self._custom(op.name, overload.text, dtypes[0], result, args)
        if is_mended:
            inline = (op.name, result) != ("pow", FLOAT64)  # Its copies take long to compile.
            return self._template(f"exact.exact_{op.name}", dtypes, result, args, width, inline)
        shares_tests = self.target.inline_ptx and width > 1 and not self.fast_math
        if shares_tests and result == FLOAT32 and op.name in ("divide", "sqrt"):
            return self._template(f"nvidia.{op.name}", dtypes, result, args, width)
        if overload.style is Style.RELATION:
            return self._relation(overload.text, dtypes, args, width)
        if overload.style is Style.EXACT:
            return _narrowed(_filled(overload.text, args, dtypes[0], width), result, width)
        if overload.style is Style.STRUCTURAL:
            structural = {"where": self._where, "fma": self._fma, "bitcast": self._bitcast}
            return structural[op.name](dtypes[0], result, args, width)
        if overload.style is Style.ARITHMETIC and result.kind != "f":
            return _wrapping(overload.text, args, result, width)
        return self._rounded(self.rough(overload, dtypes, args, width), result, width)

    def cast(self, arg: str, source: DType, result: DType, width: int) -> str:
        """NumPy's `astype`. A float that does not fit an integer converts as it does on x86."""
        if source == result or (source, result) == (FLOAT16, FLOAT32):
            return arg
        if self._goes_by_lane(width):
            scalars = [self.cast(lane(arg, index), source, result, 1) for index in range(width)]
            return from_parts(scalars, result, width)
        if result == BOOL:
            return self._relation("{a} != {zero}", (source,), [arg], width)
        if source.kind == "f" and result.kind != "f":
            wide = result if result.itemsize >= 4 else INT32
            name = "casts.to_signed" if wide.kind == "i" else "casts.to_unsigned"
            value = self._template(name, (register_dtype(source),), wide, [arg], width)
            return value if wide == result else converted(value, result, width)
        if (source, result) == (FLOAT64, FLOAT16):
            # Going through float32 would round twice.
            value = self._template("half.round_to_half", (source,), source, [arg], width)
            return converted(value, result, width)
        value = arg if register_dtype(result) == source else converted(arg, result, width)
        return self._rounded(value, result, width)

    def overhanging_load(self, dtype: DType, width: int) -> str:
        """The name of a function of (buffer, first, size) that gives zeros outside the buffer."""
        element = storage_type(dtype)
        name = f"pf_load_{element}{width}"
        if name not in self._helpers:
            types = {"element": element, "lane": register_type(dtype), "half": dtype == FLOAT16}
            self._helpers[name] = render(_HELPERS, "overhanging", name=name, width=width, **types)
        return f"{name}_or_whole"

    def source(self) -> str:
        """The helpers so far. Each is guarded, so that several kernels can share one program."""
        return "".join(self._helpers.values())

    def builtin(self, name: str, dtype: DType, args: Sequence[str], width: int) -> str:
        """An inexact OpenCL function, with the same bits at every width.

        A CPU driver has different code for each width, so there only one width is ever called.
        """
        fixed = 16 if self.target.native_floats >= 8 else 8
        # Compilers turn a sine and a cosine into one call with other bits, if they can see both.
        apart = name == "cos" and not self.target.inline_ptx
        # Copies of these take long to compile, and a call is little beside their work.
        apart |= dtype == FLOAT64 and name in _LONG_BUILTINS
        direct = self.target.kind == "gpu" or width == fixed
        if direct and not apart:
            return f"{name}({', '.join(args)})"

        def of(spell: Callable[[str], str]) -> str:
            return f"{name}({', '.join(map(spell, _PARAMETERS[: len(args)]))})"

        if direct:
            value = of(str)
        elif width > fixed:
            value = from_parts([of("{}.lo".format), of("{}.hi".format)], dtype, width)
        else:
            copies = 1 if width == 1 else fixed // width
            value = of(lambda parameter: from_parts([parameter] * copies, dtype, fixed))
            value += f".s{'01234567'[:width]}"
        body, dtypes = partial(render, _HELPERS, "returning", value=value), (dtype,) * len(args)
        return self._helper(f"builtin_{name}", dtypes, dtype, args, width, body, inline=not apart)

    def rough(
        self, overload: Overload, dtypes: Sequence[DType], args: Sequence[str], width: int
    ) -> str:
        """A function of floats as its row spells it, or any that is a template."""
        if overload.style is Style.ARITHMETIC:
            return _filled(overload.text, args, dtypes[0], width)
        if not overload.text.startswith("half."):
            dtypes = [register_dtype(dtype) for dtype in dtypes]
        dtype, on_cpu = dtypes[0], self.target.kind == "cpu"
        if dtype == FLOAT32 and on_cpu and overload.on_cpu:
            return self._template(overload.on_cpu, dtypes, dtype, args, width)
        if dtype == FLOAT32 and not on_cpu and self.fast_math and overload.native:
            return self.builtin(overload.native, dtype, args, width)
        if overload.style is Style.BUILTIN:
            return self.builtin(overload.text, dtype, args, width)
        return self._template(overload.text, dtypes, dtype, args, width)

    def _is_mended(self, op: Op, result: DType) -> bool:
        # Rounding to float16 mends as much, and relaxed math would undo arithmetic in pairs.
        if self.fast_math or result not in (FLOAT32, FLOAT64):
            return False
        if op.name == "sqrt" and (result == FLOAT64 or self.target.exact_division):
            return False
        if op.name == "log" and result == FLOAT32:  # NumPy's is not correctly rounded either.
            return False
        return op.name in MADE_EXACT and op is OPS[op.name]

    def _goes_by_lane(self, width: int) -> bool:
        # A GPU has no vector unit, and its compiler packs vectors of bools and of other narrow
        # types into words. Taking lanes apart in the source leaves just the scalar code.
        return width > 1 and self.target.kind == "gpu"

    def _rounded(self, value: str, dtype: DType, width: int) -> str:
        if dtype != FLOAT16:
            return value
        return self._template("half.round_to_half", (FLOAT32,), FLOAT32, [value], width)

    def _relation(self, text: str, dtypes: Sequence[DType], args: Sequence[str], width: int) -> str:
        dtype = dtypes[0]
        if dtype.kind != dtypes[-1].kind:
            dtype, args = UINT64, _as_ordered_unsigned(dtypes, args, width)
        truth = _filled(text, args, dtype, width)
        if width == 1:
            return converted(truth, BOOL, 1)
        return f"{converted(truth, BOOL, width)} & {literal(1, BOOL)}"

    def _where(self, _: DType, result: DType, args: Sequence[str], width: int) -> str:
        condition, chosen, other = args
        if width > 1:
            mask = signed_like(result)
            condition = f"{converted(condition, mask, width)} != {literal(0, mask)}"
        return _narrowed(f"{condition} ? {chosen} : {other}", result, width)

    def _fma(self, _: DType, result: DType, args: Sequence[str], width: int) -> str:
        text = "fma({a}, {b}, {c})" if self.target.fma else "{a} * {b} + {c}"
        return self._rounded(_filled(text, args, result, width), result, width)

    def _bitcast(self, source: DType, result: DType, args: Sequence[str], width: int) -> str:
        if source.itemsize != result.itemsize:
            raise TypeError(f"cannot view the bits of {source} as {result}: their sizes differ")
        (value,) = args
        if source == result or result == BOOL:
            return self.cast(value, source, result, width)
        if result == FLOAT16:
            bits = reinterpreted(value, _UINT16, width)
            return self._template("half.from_bits", (_UINT16,), result, [bits], width)
        if source == FLOAT16:
            value = self._template("half.to_bits", (source,), _UINT16, [value], width)
        return reinterpreted(value, result, width)

    def _custom(
        self, name: str, text: str, dtype: DType, result: DType, args: Sequence[str]
    ) -> str:
        parameters, expression = text.split(":", 1)
        digest = hashlib.sha256(f"{text}{result}".encode()).hexdigest()[:12]
        details = {"T": register_type(dtype), "expression": expression, "is_bool": result == BOOL}
        body = partial(render, _HELPERS, "custom", **details)
        dtypes, names = (dtype,) * len(args), parameters.split(",")
        call = self._helper(f"{name}_{digest}", dtypes, result, args, 1, body, names)
        return self._rounded(call, result, 1)

    def _template(
        self,
        path: str,
        dtypes: Sequence[DType],
        result: DType,
        args: Sequence[str],
        width: int,
        inline: bool = True,
    ) -> str:
        file, name = path.split(".")
        hooks = FunctionBody(self, dtypes[0], dtypes[-1], result, width)
        body = partial(render, f"functions/{file}.mako", name, f=hooks, T=hooks.type(dtypes[0]))
        stem = f"half_{name}" if FLOAT16 in (*dtypes, result) else name
        return self._helper(stem, dtypes, result, args, width, body, inline=inline)

    def _helper(
        self,
        stem: str,
        dtypes: Sequence[DType],
        result: DType,
        args: Sequence[str],
        width: int,
        body: Callable[[], str],
        names: Sequence[str] = _PARAMETERS,
        inline: bool = True,
    ) -> str:
        types = [register_type(dtype, width) for dtype in dtypes]
        returned = register_type(result, width)
        # Kernels with and without `fast_math` may share a program, and their helpers differ.
        prefix = "pf_fast" if self.fast_math else "pf"
        name = "_".join([prefix, stem, *dict.fromkeys([*types, returned])])
        if name not in self._helpers:
            statements = textwrap.indent(textwrap.dedent(body()).strip(), "    ")
            signature = f"{returned} {name}({', '.join(map('{} {}'.format, types, names))})"
            details = {"signature": signature, "inline": inline, "statements": statements}
            self._helpers[name] = render(_HELPERS, "function", name=name, **details)
        return f"{name}({', '.join(args)})"


@dataclass(frozen=True)
class FunctionBody:
    """What the body of a helper knows, as `f`. Its parameters are `a`, `b` and `c`, and `T` is the
    type of `a`."""

    library: Library
    dtype: DType  # of the first parameter
    last: DType  # of the last parameter
    result: DType
    width: int

    @property
    def bits(self) -> int:
        return 8 * register_dtype(self.dtype).itemsize

    @property
    def is_signed(self) -> bool:
        return self.dtype.kind == "i"

    @property
    def signed(self) -> DType:
        return signed_like(self.dtype)

    @property
    def unsigned(self) -> DType:
        return unsigned_like(self.dtype)

    @property
    def limits(self) -> Any:
        return np.finfo(self.dtype)

    def type(self, dtype: DType | str) -> str:
        return register_type(np.dtype(dtype), self.width)

    def constant(self, value: float, dtype: DType | str | None = None) -> str:
        return vector_literal(value, self._or_own(dtype), self.width)

    def convert(self, value: str, dtype: DType | str | None = None) -> str:
        return converted(value, self._or_own(dtype), self.width)

    def view(self, value: str, dtype: DType | str | None = None) -> str:
        return reinterpreted(value, self._or_own(dtype), self.width)

    def any(self, truth: str) -> str:
        # OpenCL's `any` tests the top bit, which a true scalar does not set.
        return truth if self.width == 1 else f"any({truth})"

    def op(self, name: str, *args: str, dtype: DType | str | None = None) -> str:
        """Another op, whose operands and result have one dtype."""
        common = self._or_own(dtype)
        operands = [enclosed(arg) for arg in args]
        return self.library.call(OPS[name], (common,) * len(args), common, operands, self.width)

    def cast(self, value: str, result: DType | str) -> str:
        return self.library.cast(enclosed(value), self.dtype, np.dtype(result), self.width)

    def bitcast(self, value: str, source: str, result: str) -> str:
        op, args = OPS["bitcast"], [enclosed(value)]
        return self.library.call(op, (np.dtype(source),), np.dtype(result), args, self.width)

    def builtin(self, name: str, *args: str) -> str:
        return self.library.builtin(name, self.dtype, args, self.width)

    def rough(self, name: str) -> str:
        """An op of this helper's parameters, before it is made exact."""
        op = OPS[name]
        dtypes, args = (self.dtype,) * op.arity, _PARAMETERS[: op.arity]
        return self.library.rough(op.overload(self.dtype), dtypes, args, self.width)

    def excess(self, *args: str) -> str:
        """`a * b - c` with no rounding of the product, which must be near `c`."""
        if self.library.target.fma:
            return "fma({}, {}, -{})".format(*args)
        dtypes = (self.dtype,) * 3
        return self.library._template("exact.excess", dtypes, self.dtype, args, self.width)

    def each_lane(self, text: str) -> str:
        """A scalar expression of `{a}` and `{b}`, for one lane after another."""
        if self.width == 1:
            return text.format(a="a", b="b")
        lanes = (text.format(a=lane("a", i), b=lane("b", i)) for i in range(self.width))
        return from_parts(lanes, self.result, self.width)

    def fma(self, *args: str | float) -> str:
        """`a * b + c`, fused where that is fast. Numbers become constants."""
        operands = [enclosed(arg) if isinstance(arg, str) else self.constant(arg) for arg in args]
        return self.library.call(OPS["fma"], (self.dtype,) * 3, self.dtype, operands, self.width)

    def _or_own(self, dtype: DType | str | None) -> DType:
        return self.dtype if dtype is None else np.dtype(dtype)


def _filled(text: str, args: Sequence[str], dtype: DType, width: int) -> str:
    return text.format(**_units(dtype, width), **dict(zip(_PARAMETERS, args, strict=False)))


@cache
def _units(dtype: DType, width: int) -> dict[str, str]:
    return {"zero": vector_literal(0, dtype, width), "one": vector_literal(1, dtype, width)}


def _narrowed(value: str, dtype: DType, width: int) -> str:
    """Undoes C's promotion of narrow scalars to `int`. Vectors are not promoted."""
    is_promoted = width == 1 and register_dtype(dtype).itemsize < 4
    return converted(value, dtype, 1) if is_promoted else value


def _wrapping(text: str, args: Sequence[str], dtype: DType, width: int) -> str:
    """Integer arithmetic in an unsigned type that is not promoted, where overflow is defined."""
    unsigned = _UINT32 if width == 1 and dtype.itemsize < 4 else unsigned_like(dtype)
    if unsigned == dtype:
        return _filled(text, args, dtype, width)
    change = converted if width == 1 else reinterpreted
    operands = [change(arg, unsigned, width) for arg in args]
    return change(_filled(text, operands, unsigned, width), dtype, width)


def _as_ordered_unsigned(dtypes: Sequence[DType], args: Sequence[str], width: int) -> list[str]:
    """Two uint64 that compare as this int64 and uint64 do: 0 and 1 if the int64 is negative."""
    signed = args[0] if dtypes[0].kind == "i" else args[1]
    return [
        f"({signed} < 0 ? {vector_literal(dtype.kind == 'u', UINT64, width)}"
        f" : {reinterpreted(arg, UINT64, width)})"
        for dtype, arg in zip(dtypes, args, strict=True)
    ]
