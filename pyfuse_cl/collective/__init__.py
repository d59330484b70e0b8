"""Arrays across ranks: one script for one device, for several, and for MPI."""

from pyfuse_cl.collective.communicator import Communicator
from pyfuse_cl.collective.grid import Grid
from pyfuse_cl.collective.launch import from_mpi4py, run, world
from pyfuse_cl.errors import CollectiveError

__all__ = ["CollectiveError", "Communicator", "Grid", "from_mpi4py", "run", "world"]
__dir__ = __all__.copy
