cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class Description:
    cdef readonly i64 start, end
    cdef readonly tuple key
    cdef readonly list numbers, scalars, values

    cpdef bint computes(self, Value value) except -1

cpdef bint is_unwritten(Value value) except -1

@cython.locals(key=list, numbers=list, scalars=list, values=list, index=i64, value=Value, source=Value,
               operation=Operation, made=Description, stamp=i64)
cpdef Description describe(list chosen, i64 start, i64 end)
