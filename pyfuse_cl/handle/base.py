"""What an array is made of, which is all that the primitives of this package need of it.

`Array`, at the top of the package, adds the operators that call them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle.form import Form
from pyfuse_cl.stream.values import Cell

if TYPE_CHECKING:
    from cython import cclass, no_gc
    from typing_extensions import TypeIs

    from pyfuse_cl.handle.array import Array
else:
    from pyfuse_cl.native import cclass, no_gc


@no_gc
@cclass
class Handle:
    """A form over a storage cell."""

    __slots__ = ("__weakref__", "_cell", "_form", "_offset")

    _cell: Cell
    _form: Form
    _offset: int  # of its first element in the cell


_made: Any = Handle


def make_instances_of(subclass: type[Handle]) -> None:
    global _made
    _made = subclass


def wrap(cell: Cell, form: Form, offset: int = 0) -> Array:
    array: Array = _made.__new__(_made)
    array._cell, array._form, array._offset = cell, form, offset
    return array


def is_array(x: object) -> TypeIs[Array]:
    return type(x) is _made
