"""Control over when recorded work runs."""

from __future__ import annotations

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.stream import flush_cells, wait_for_plans

__all__ = ["flush", "wait_for_plans"]


def flush(*arrays: Array) -> None:
    """Submits the work that stores `arrays`, without waiting for it.

    With no argument, submits all that is pending and still referenced.
    """
    cells = []
    for x in arrays:
        if not is_array(x):
            raise TypeError(f"flush takes arrays as separate arguments, not a {type(x).__name__}")
        cells.append(cell_of(x))
    flush_cells(cells or None)
