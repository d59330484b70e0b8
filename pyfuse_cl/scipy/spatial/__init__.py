"""Of `scipy.spatial`, only the distances run on the device."""

from pyfuse_cl.scipy.calls import expose
from pyfuse_cl.scipy.spatial import distance

__all__ = ["distance"]
expose(globals())
