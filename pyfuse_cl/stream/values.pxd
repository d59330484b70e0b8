cimport cython

from pyfuse_cl.operation cimport Operation, i64

cdef object _DEFAULTS, _references

@cython.final
cdef class Mirror:
    cdef readonly i64 start, count
    cdef readonly object host, items

@cython.final
cdef class Value:
    cdef readonly i64 size, itemsize, nbytes
    cdef readonly object dtype
    cdef public Operation operation
    cdef public tuple inputs, offsets, checks
    cdef public object options, buffer, error, claim, origin, number, span, picked, fits
    cdef public Mirror mirror
    cdef public bint overwrites, exposed, stays
    cdef public int deferrals, marks
    cdef public i64 stamp, index, last_use, stream

    cpdef bint is_live(self) except -1
    cpdef bint has_several_cells(self) except -1
    cpdef store(self, buffer)

cdef Py_ssize_t _UNCLAIMED
cdef Py_ssize_t _claimants(Value value)

@cython.locals(value=Value)
cpdef Value new_value(i64 size, dtype, i64 itemsize)
