"""Records the rows of the op table that no ufunc types, whose dtypes the caller gives."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.handle import storage
from pyfuse_cl.handle.elementwise import broadcast_together
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Recipe,
    dense_form,
    pointwise_recipe,
    result_role,
)
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import DType

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def typed(name: str, dtype: DType, *operands: Array) -> Array:
    """The op of settled arrays, none of which is cast, with a result of `dtype`."""
    recipe = _recipe(name, dtype, *[x._form for x in operands])
    return storage.emit(operands[0]._cell.tape, recipe, operands)


@lru_cache(maxsize=CACHE_SIZE)
def _recipe(name: str, dtype: DType, *forms: Form) -> Recipe:
    shape, order = broadcast_together(list(forms))
    form = dense_form(dtype, shape, order, forms[0].float64, result_role(shape))
    return pointwise_recipe(form, order, forms, tuple(own.dtype for own in forms), OPS[name])
