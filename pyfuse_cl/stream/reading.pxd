cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.cells cimport Cell, value_in
from pyfuse_cl.stream.flushing cimport buffers_of
from pyfuse_cl.stream.known cimport element, fold, is_foldable
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Mirror, Value

cdef _begin_read()

@cython.locals(value=Value)
cpdef read_number(Cell cell, i64 offset)

cdef _origin(Value value)

@cython.final
cdef class _Fetch:
    cdef Tape tape
    cdef Value value
    cdef object host, transfer, checks
    cdef i64 start

    cpdef wait(self)

    @cython.locals(value=Value)
    cpdef remember(self)

@cython.locals(tape=Tape, value=Value, fetch=_Fetch)
cdef _learn(Cell cell, i64 offset)

@cython.locals(place=Py_ssize_t, source=Value)
cdef bint _find_sources(Value value, dict wanted, bint deep, int depth) except -1

@cython.locals(values=list, value=Value, place=Py_ssize_t)
cdef list _start_fetches(Tape tape, dict wanted)
