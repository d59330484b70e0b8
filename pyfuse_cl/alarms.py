"""Whether the program acts on the floating-point errors and warnings that only NumPy reports."""

from __future__ import annotations

import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

ERROR_STATE: Any = getattr(sys.modules.get("numpy._core.umath"), "_extobj_contextvar", None)
"""What `errstate` sets. `geterr` takes 1 µs."""

_FILTERS: Any = getattr(warnings, "_get_filters", None)  # From Python 3.14, a context's own.
_QUIET = ("ignore", "default", "once", "module")

_state: Any = None  # the latest that were judged
_filters: Any = None
_verdict = False


def ignores_errors() -> bool:
    """Not if an `errstate` acts on an error, or a filter raises a warning or asks for each one."""
    global _state, _filters, _verdict
    state, filters = ERROR_STATE.get(), warnings.filters if _FILTERS is None else _FILTERS()
    if state is not _state or filters != _filters:
        is_quiet = set(np.geterr().values()) <= {"ignore", "warn"} and _are_quiet(filters)
        _state, _filters, _verdict = state, list(filters), is_quiet
    return _verdict


def _are_quiet(filters: Any) -> bool:
    for action, message, category, module, line in filters:
        if not issubclass(RuntimeWarning, category):
            continue
        if action in _QUIET:
            if message is None and module is None and not line:
                return True
        elif not hasattr(message, "match") or any(map(message.match, _messages())):
            return False
    return True


@cache
def _messages() -> list[str]:
    """Of the warnings that depend on an array's values."""
    places = [own.__name__ for own in vars(np).values() if isinstance(own, np.ufunc)]
    places += ["accumulate", "at", "cast", "det", "dot", "outer", "reduce", "reduceat", "slogdet"]
    places += ["fft", "ifft", "irfft", "rfft_n_even", "rfft_n_odd", "scalar divide"]
    kinds = ("divide by zero", "invalid value", "overflow", "underflow")
    return [
        *[f"{kind} encountered in {place}" for kind in kinds for place in places],
        *["All-NaN axis encountered", "All-NaN slice encountered", "Mean of empty slice."],
        "Degrees of freedom <= 0 for slice.",
    ]
