"""Views whose elements overlap."""

from pyfuse_cl.api.indexing.reading import sliding_window_view

__all__ = ["sliding_window_view"]
