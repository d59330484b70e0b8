"""Views whose elements overlap."""

from pyfuse_cl.api.indexing.reading import sliding_window_view
from pyfuse_cl.api.indexing.strided import as_strided

__all__ = ["as_strided", "sliding_window_view"]
__dir__ = __all__.copy
