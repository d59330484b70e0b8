"""The part of `numpy.lib` that has a counterpart here."""

from pyfuse_cl.lib import stride_tricks

__all__ = ["stride_tricks"]
__dir__ = __all__.copy
