"""Elementwise functions that users write in OpenCL C."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.errors import BuildError
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import form_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import broadcast_together
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Recipe,
    dense_form,
    pointwise_recipe,
    result_role,
)
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.ops import Op, custom_op
from pyfuse_cl.promotion import (
    SCALAR_TYPES,
    DType,
    cast_scalar,
    common_dtype,
    refuse_complex,
    supported,
)
from pyfuse_cl.stream import Tape

__all__ = ["define_op"]

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_Kinds = tuple[Form | type, ...]


def define_op(
    name: str,
    parameters: str,
    expression: str,
    *,
    dtype: DTypeLike | None = None,
    returns: DTypeLike | None = None,
    cost: int = 8,
) -> Callable[..., Array]:
    """An elementwise function that broadcasts and fuses as the built-in ones do.

    `expression` is OpenCL C in the comma-separated `parameters`, which are scalars of type `T`:
    `dtype`, or else the type that the arguments promote to. The result has that dtype too, or
    `returns`. `cost`, in additions, tells the planner whether to compute it twice or to store it.
    """
    names = tuple(parameter.strip() for parameter in parameters.split(","))
    if not all(map(_IDENTIFIER.fullmatch, (name, *names))) or len({"T", *names}) <= len(names):
        raise ValueError("define_op: the name and the parameters must be distinct C names, not T")
    if not expression.strip() or re.search(r"[;{}#]", expression):
        raise ValueError("define_op takes one expression, with no statements or directives")
    if cost < 0:
        raise ValueError("define_op: the cost must not be negative")
    op = custom_op(name, names, expression.strip(), cost)
    declared = tuple(None if own is None else supported(own) for own in (dtype, returns))
    built: dict[tuple[DType, DType], set[int]] = {}

    def function(*given: ArrayLike) -> Array:
        if len(given) != op.arity:
            raise TypeError(f"{name} takes {op.arity} arguments, not {len(given)}")
        tape = storage.tape_among(given)
        operands: list[Any] = [as_operand(operand, tape) for operand in given]
        if not any(is_array(x) for x in operands):
            operands[0] = as_array(operands[0], tape)
        kinds: _Kinds = tuple(form_of(x) if is_array(x) else type(x) for x in operands)
        recipe, common = _recipe(op, kinds, *declared)
        devices = built.setdefault((common, recipe.form.dtype), set())
        if id(tape) not in devices:
            _try_to_build(op, common, recipe.form.dtype, tape)
            devices.add(id(tape))
        inputs = tuple(x if is_array(x) else cast_scalar(x, common) for x in operands)
        return storage.emit(tape, recipe, inputs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{expression.strip()}` of {', '.join(names)}, for each element."
    return function


@lru_cache(maxsize=CACHE_SIZE)
def _recipe(
    op: Op, kinds: _Kinds, dtype: DType | None, returns: DType | None
) -> tuple[Recipe, DType]:
    forms = [kind for kind in kinds if isinstance(kind, Form)]
    float64 = forms[0].float64
    given = tuple(x.dtype if isinstance(x, Form) else SCALAR_TYPES[x] for x in kinds)
    promoted = common_dtype(given, float64)
    common = promoted if dtype is None else supported(dtype, float64)
    result = common if returns is None else supported(returns, float64)
    refuse_complex("an elementwise op of your own", promoted, common, result)
    operands = [x if isinstance(x, Form) else None for x in kinds]
    shape, order = broadcast_together(operands)
    form = dense_form(result, shape, order, float64, result_role(shape))
    return pointwise_recipe(form, order, operands, (common,) * len(kinds), op), common


def _try_to_build(op: Op, dtype: DType, result: DType, tape: Tape) -> None:
    """A mistake in the C shows at the call, not in a later kernel that other arrays share."""
    library = Library(tape.target, False)
    library.call(op, (dtype,) * op.arity, result, ["0"] * op.arity, 1)
    text = library.source()
    name = "trial_" + hashlib.sha256(text.encode()).hexdigest()[:20]
    if tape.target.float64:
        text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" + text
    try:
        tape.queue.build([Source(name, f"{text}__kernel void {name}(int unused) {{}}\n")], False)
    except BuildError as error:
        raise BuildError(f"{op.name} does not compile for {dtype}. {error}") from None
