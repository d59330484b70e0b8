"""What a public function does with its arguments, which the drop-in needs to know to place it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
Extent = Literal["largest", "broadcast", "outer", "product", "first", "indices", "copies"]


class Traits(NamedTuple):
    views: Literal["never", "sometimes", "always"] = "never"
    """Whether its results may share an argument's memory. If always, the call is no work."""
    extent: Extent = "largest"
    """How its work follows from its arguments. Indices, queries or counts of copies come second."""
    cost: int = 1  # NumPy's time for an element of that work, in additions
    has_kernel: bool = True  # If not, it reads everything on the host.


_USUAL = Traits()


def declare(**traits: Any) -> Callable[[_Function], _Function]:
    """A method of the same name has the same traits."""

    def declared(function: _Function) -> _Function:
        vars(function)["_traits"] = Traits(**traits)
        return function

    return declared


def traits_of(function: object) -> Traits:
    return getattr(function, "_traits", _USUAL)
