cimport cython

from pyfuse_cl.stream.cells cimport Cell, value_in
from pyfuse_cl.stream.limits cimport note_memory, note_passed_over
from pyfuse_cl.stream.retrying cimport submit
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Value

cpdef flush(Tape tape, roots, optional, origin)

@cython.locals(tape=Tape, cell=Cell, value=Value, own=list, others=list)
cpdef flush_cells(cells)

@cython.locals(value=Value, roots=list)
cdef _store(Tape tape, list values, origin)

@cython.locals(value=Value, buffers=list)
cpdef list buffers_of(Tape tape, list values, origin)
