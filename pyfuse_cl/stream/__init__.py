"""Pending ops, their liveness, and the one path by which they run."""

from pyfuse_cl.stream.context import Stream, tape_for
from pyfuse_cl.stream.previews import plans
from pyfuse_cl.stream.reading import flush_cells, read, synchronize
from pyfuse_cl.stream.recording import record, require, upload, write
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Cell

__all__ = [
    "Cell",
    "Stream",
    "Tape",
    "flush_cells",
    "plans",
    "read",
    "record",
    "require",
    "synchronize",
    "tape_for",
    "upload",
    "write",
]
