"""Views whose elements overlap."""

from pyfuse_cl.api.rearranging import sliding_window_view

__all__ = ["sliding_window_view"]
