"""What an array is made of, which is all that the primitives of this package need of it.

`Array`, at the top of the package, adds the operators that call them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

from pyfuse_cl.handle.form import Form
from pyfuse_cl.stream.cells import Cell

if TYPE_CHECKING:
    from cython import cclass, no_gc
    from typing_extensions import TypeIs

    from pyfuse_cl.handle.array import Array
else:
    from pyfuse_cl.native import cclass, no_gc


class Unsettled(ABC):
    """What an array holds while work on it is put off. See `selection.py` and `partitions.py`."""

    @abstractmethod
    def settle(self, x: Array) -> None:
        """Makes `x` an ordinary array, which may wait for the device."""

    def shows(self, entries: Sequence[Any]) -> bool:
        """Whether the array could make ready what this index selects, short of being settled."""
        return False

    def mapped(self, function: Callable[..., Array], operands: Sequence[Any]) -> Array | None:
        """An elementwise function of the operands, if they need not be settled for it."""
        return None

    def replace(self, x: Array, result: Array) -> bool:
        """Whether `x` could take the values of `result` as they are, to end `x += y`."""
        return False


@no_gc
@cclass
class Handle:
    """A form over a storage cell. While it is unsettled, only its device and dtype are sure."""

    __slots__ = ("__weakref__", "_cell", "_form", "_offset", "_owns", "_selection")

    _cell: Cell
    _form: Form
    _offset: int  # of its first element in the cell
    _owns: bool  # The cell was made for it.
    _selection: Unsettled | None


_made: Any = Handle


def make_instances_of(subclass: type[Handle]) -> None:
    global _made
    _made = subclass


def wrap(cell: Cell, form: Form, offset: int = 0) -> Array:
    array: Array = _made.__new__(_made)
    array._cell, array._form, array._offset, array._selection = cell, form, offset, None
    array._owns = False
    return array


def owner(cell: Cell, form: Form) -> Array:
    """`wrap`, for the whole of a new cell."""
    array = wrap(cell, form, 0)
    array._owns = True
    return array


def is_array(x: object) -> TypeIs[Array]:
    """Every array from outside passes this test before its fields are read, which settles it."""
    if type(x) is not _made:
        return False
    array: Any = x
    if array._selection is not None:
        array._selection.settle(array)
    return True


def form_of(x: Array) -> Form:
    return x._form


def settled(x: Array) -> Array:
    if x._selection is not None:
        x._selection.settle(x)
    return x


def is_any_array(x: object) -> TypeIs[Array]:
    """`is_array`, for a caller that only passes it on, and so leaves it unsettled."""
    return type(x) is _made


def is_settled(x: object) -> TypeGuard[Array]:
    """`is_array`, for a use that can take a selection as it is."""
    return type(x) is _made and selection_of(x) is None


def selection_of(x: object) -> Unsettled | None:
    if type(x) is not _made:
        return None
    array: Any = x
    found: Unsettled | None = array._selection
    return found
