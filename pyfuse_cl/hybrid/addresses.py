"""Memory whose address has been taken. It stays on the host, even if it gets a storage later."""

import weakref
from typing import Any

import numpy as np

addressed: Any = weakref.WeakValueDictionary()  # arrays that own memory, by identity


def owner_of(array: Any) -> Any:
    """The last array among its bases. NumPy's own chain of views stops at each subclass."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def pin_for_good(view: Any) -> None:
    """Its address is being taken, and no count of references shows how long that is kept."""
    owner = owner_of(view)
    addressed[id(owner)] = owner
