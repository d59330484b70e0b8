cimport cython

from pyfuse_cl.operation cimport Operation
from pyfuse_cl.stream.reading cimport flush_cells
from pyfuse_cl.stream.recording cimport add, overwrite
from pyfuse_cl.stream.shortcut cimport Shortcut
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Cell, Value, new_cell, value_in

@cython.final
cdef class _Op:
    cdef Py_ssize_t cell
    cdef bint writes, shifts
    cdef Operation operation
    cdef tuple cells, offsets
    cdef readonly list scalars
    cdef object options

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

    @cython.locals(tape=Tape, inputs=list, cell=Cell, value=Value)
    cdef list _inputs(self, list outside, list cells)

    @cython.locals(outputs=list)
    cdef _take_shortcut(self, list cells, list inputs, list firsts)

    @cython.locals(place=Py_ssize_t, value=Value, suspect=bint)
    cdef _finish(self, list cells, list inputs, list outputs)

    @cython.locals(op=_Op, inputs=list, offsets=tuple, place=Py_ssize_t, number=Py_ssize_t, value=Value)
    cdef _record(self, Tape tape, list cells, list shifts)

@cython.locals(offsets=list, place=Py_ssize_t, number=Py_ssize_t)
cdef tuple _shifted(_Op op, list shifts)

@cython.locals(cell=Cell, value=Value, pending=list)
cpdef store_inputs(Tape tape, cells)
