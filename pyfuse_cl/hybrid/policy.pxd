cimport cython

from pyfuse_cl.operation cimport i64

cdef class Policy:
    cdef public i64 break_even, lowest, highest, balance, credit
    cdef public bint is_known, float64, is_gpu
    cdef public object observer, witness

cdef Policy _policy

cpdef Policy the_policy()
cpdef bint is_large(elements) except -1

@cython.locals(stake=i64, saved=i64)
cpdef note_device_work(i64 elements, i64 launches)
cpdef note_mid_sized(i64 elements)
