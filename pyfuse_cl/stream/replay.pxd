cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.cells cimport Cell, new_cell, value_in
from pyfuse_cl.stream.flushing cimport flush, flush_cells
from pyfuse_cl.stream.recording cimport add, overwrite
from pyfuse_cl.stream.shortcut cimport Shortcut
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.trace cimport LoggedOp
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class Replay:
    cdef readonly list captured
    cdef list _cells, _checks, _log, _outputs, _outside, _reservations, _results, _shifts, _suspects
    cdef list _written
    cdef Py_ssize_t _arguments, _distinct
    cdef Shortcut _shortcut
    cdef Tape _tape

    @cython.locals(cells=list, outside=list, inputs=list, firsts=list, place=Py_ssize_t, repeats=bint)
    cpdef list run(self, list arguments, list shifts)

    @cython.locals(firsts=list, place=Py_ssize_t)
    cdef list _reserve(self, list counters)

    @cython.locals(inputs=list, cell=Cell, value=Value)
    cdef list _inputs(self, Tape tape, list outside, list cells)

    @cython.locals(outputs=list)
    cdef _take_shortcut(self, list cells, list inputs, list firsts)

    @cython.locals(place=Py_ssize_t, value=Value, suspect=bint)
    cdef _finish(self, list cells, list inputs, list outputs)

    @cython.locals(op=LoggedOp, stream=i64)
    cdef _record(self, list cells, list shifts, list firsts)

@cython.locals(inputs=list, offsets=tuple, place=Py_ssize_t, number=Py_ssize_t, value=Value)
cdef _record_op(LoggedOp op, list cells, list shifts, list firsts, i64 stream)

@cython.locals(op=LoggedOp, stream=i64, shifted=list)
cpdef list record_ops(list ops, list cells, list shifts, list firsts)

@cython.locals(cell=Cell, value=Value, pending=dict, tape=Tape)
cpdef store_inputs(cells)
