"""`numpy.testing`, whose comparisons here take each array to the host in one transfer."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy.testing
from numpy.testing import *  # noqa: F403

from pyfuse_cl.handle.transfer import on_the_host

_COMPARISONS = """
    assert_allclose assert_almost_equal assert_approx_equal assert_array_almost_equal
    assert_array_almost_equal_nulp assert_array_compare assert_array_equal assert_array_less
    assert_array_max_ulp assert_equal
"""


def _fetched(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _fetched(item) for key, item in value.items()}
    return on_the_host(value)


def _on_copies(comparison: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(comparison, assigned=("__name__", "__qualname__", "__doc__"))
    def compare(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True  # pytest then shows the line that called
        return comparison(*map(_fetched, arguments), **_fetched(options))

    return compare


# A type checker goes by the star, and so has NumPy's signatures.
if not TYPE_CHECKING:
    __all__ = list(numpy.testing.__all__)
    globals().update({n: _on_copies(getattr(numpy.testing, n)) for n in _COMPARISONS.split()})
