from pyfuse_cl.operation cimport i64

cdef class Policy:
    cdef public i64 break_even, credit
    cdef public bint is_known, float64
    cdef public object quiet_errors, observer

cdef object _ERROR_STATE
cdef Policy _policy

cpdef Policy the_policy()
cpdef bint is_large(elements) except -1
cpdef bint ignores_errors() except -1
