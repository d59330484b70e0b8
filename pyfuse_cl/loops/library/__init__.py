"""Functions of Python and NumPy, written in the Python that can be lifted.

They are never called: a loop that names an original has this source translated in its place. A
`raise` stops the kernel, and Python then calls the original.
"""

from pyfuse_cl.loops.library import (
    elementwise,
    linear,
    python,
    searching,
    shapes,
    signals,
    statistics,
    tables,
)

__all__ = [
    "elementwise",
    "linear",
    "python",
    "searching",
    "shapes",
    "signals",
    "statistics",
    "tables",
]
