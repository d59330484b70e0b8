"""The choice of a ufunc's loop by its keywords."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyfuse_cl.api.shared.operands import promotables
from pyfuse_cl.handle import storage
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.promotion import available, supported


def cast_operands(
    model: np.ufunc,
    operands: list[Any],
    dtype: DTypeLike | None,
    signature: Any,
    casting: Any,
    float64: bool,
) -> list[Any]:
    """Arrays and scalars, in the dtypes of the loop that NumPy would take."""
    if signature is None:
        result = None if dtype is None else supported(dtype, float64)
        signature = (*[None] * model.nin, *[result] * model.nout)
    elif dtype is not None:
        raise TypeError(f"{model.__name__} takes `dtype` or `signature`, not both")
    kinds = (*promotables(operands), *[None] * model.nout)
    loop = model.resolve_dtypes(kinds, signature=signature, casting=casting)
    wanted = [available(own, float64) for own in loop[: model.nin]]
    return [
        storage.cast(x, own) if is_array(x) else own.type(x)
        for x, own in zip(operands, wanted, strict=True)
    ]
