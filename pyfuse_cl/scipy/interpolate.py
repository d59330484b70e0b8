"""Interpolation on regular grids."""

from pyfuse_cl.scipy.calls import expose
from pyfuse_cl.scipy.cores.grids import RegularGridInterpolator

__all__ = ["RegularGridInterpolator"]
expose(globals())
