cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.selection cimport Selector
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class Tape:
    cdef object __weakref__
    cdef readonly object device, queue, target
    cdef public list pending
    cdef readonly dict arriving, constants, tables
    cdef public i64 limit, new_bytes, passed_over, ops, points
    cdef public object lock, usual_options, warned, spill
    cdef readonly bint is_checked, is_narrow
    cdef readonly Selector selector
    cdef public object dispatcher

    @cython.locals(selector=Selector, chosen=list, end=i64, index=i64, value=Value)
    cpdef run(self, roots, optional, origin, i64 leave, int fallback, bint low_memory)

    @cython.locals(value=Value, live=list)
    cpdef list live_values(self)

    @cython.locals(reader=Value)
    cpdef bint is_read(self, Value value) except -1
