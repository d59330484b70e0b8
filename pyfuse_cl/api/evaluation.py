"""Control over when recorded work runs."""

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.pairs import real_cell
from pyfuse_cl.stream import Cell, flush_cells


def flush(*arrays: Array) -> None:
    """Submits the work that stores `arrays`, without waiting for it.

    With no argument, submits all that is pending and still referenced.
    """
    cells = []
    for x in arrays:
        if type(x) is not Array:
            raise TypeError(f"flush takes arrays as separate arguments, not a {type(x).__name__}")
        cells.append(x._cell if type(x._cell) is Cell else real_cell(x))
    flush_cells(cells or None)
