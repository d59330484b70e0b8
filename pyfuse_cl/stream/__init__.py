"""Pending ops, their liveness, and the one path by which they run."""

from pyfuse_cl.stream.cells import Cell as Cell
from pyfuse_cl.stream.context import tape_for as tape_for
from pyfuse_cl.stream.flushing import flush_cells as flush_cells
from pyfuse_cl.stream.flushing import synchronize as synchronize
from pyfuse_cl.stream.flushing import wait_for_plans as wait_for_plans
from pyfuse_cl.stream.previews import plans as plans
from pyfuse_cl.stream.reading import read as read
from pyfuse_cl.stream.recording import record as record
from pyfuse_cl.stream.recording import require as require
from pyfuse_cl.stream.recording import upload as upload
from pyfuse_cl.stream.recording import write as write
from pyfuse_cl.stream.streams import Stream as Stream
from pyfuse_cl.stream.tape import Tape as Tape
