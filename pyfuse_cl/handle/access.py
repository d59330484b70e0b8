"""What the layers above may ask of an array. Only this package reads its private fields."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from operator import attrgetter

from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.base import form_of as form_of
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import SCALAR, Form
from pyfuse_cl.layout import Layout
from pyfuse_cl.stream import Cell, Tape

tape_of: Callable[[Array], Tape] = attrgetter("_cell.tape")
has_float64: Callable[[Array], bool] = attrgetter("_form.float64")
layout_of: Callable[[Array], Layout] = attrgetter("_form.layout")
offset_of: Callable[[Array], int] = attrgetter("_offset")

cell_of: Callable[[Array], Cell] = attrgetter("_cell")
"""Its storage, which holds a complex number as two reals."""

signature_of: Callable[[Array], Hashable] = attrgetter(
    "_form", "_cell.size", "_cell.tape", "_cell.__class__"
)
"""Equal for arrays that differ at most in their values and offsets. The cell's class sets apart
views of another dtype, which alias arrays that have other cells."""

array_over = wrap


def is_element(x: Array) -> bool:
    """Whether `x` stands where NumPy has a scalar."""
    return x._form.role is SCALAR


def set_form(x: Array, form: Form) -> None:
    x._form = form
