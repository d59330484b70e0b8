cimport cython

from pyfuse_cl.operation cimport i64

@cython.final
cdef class ActiveStream:
    cdef public object device, options, outer, numbers, trace, rank
    cdef public i64 number
