"""The keywords of a ufunc that has two results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.api.ufunc.methods import Methods
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.outputs import Out

Pair = tuple[Array, Array]


def call_for_two(
    model: np.ufunc,
    plain: Callable[..., Pair],
    given: tuple[Any, ...],
    outputs: tuple[Out, Out],
    options: dict[str, Any],
) -> Pair:
    """`outputs` are those that were given by position."""
    name = model.__name__
    if "out" in options:
        if outputs[0] is not None or outputs[1] is not None:
            raise TypeError(f"{name}: the outputs were given both by position and as `out`")
        outputs = options.pop("out")
        if not isinstance(outputs, tuple) or len(outputs) != 2:
            raise TypeError(f"{name}: `out` must be a tuple of two entries")
    if outputs[0] is None and outputs[1] is None and not options:
        return plain(*given)
    # The first output may be an operand, or the mask, which the second still needs as it was.
    given = tuple(map(_kept, given))
    options = {key: _kept(value) for key, value in options.items()}

    def result(place: int) -> Array:
        methods = Methods(name, model, lambda *operands: plain(*operands)[place])
        return methods.call(given, outputs[place], **options)

    return result(0), result(1)


def _kept(x: Any) -> Any:
    return x.copy("K") if is_array(x) or type(x) is np.ndarray else x
