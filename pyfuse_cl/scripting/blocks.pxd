cimport cython

from pyfuse_cl.hybrid.policy cimport Policy, i64, is_basic, is_large, is_proxy, the_policy

cdef Policy _policy
cdef list _quiet
cdef object _NDARRAY
cdef frozenset _SCALARS, _ATOMS
cdef tuple _FUNCTIONS, _WRITES

@cython.final
cdef class Block:
    cdef object scope, flag
    cdef i64 remaining
    cdef bint has_run, has_stayed

    cdef count(self)
    cpdef stay(self, i64 sites)
    cpdef stay_for_good(self)
    cpdef seen(self, found)

    @cython.locals(is_left_array=bint, is_right_array=bint, is_left_ours=bint, is_right_ours=bint)
    cpdef operate(self, Py_ssize_t number, left, right)

@cython.final
cdef class _Routed:
    cdef object route, function

@cython.final
cdef class _Indexed:
    cdef Block block
    cdef object container

@cython.locals(block=Block)
cdef _wake_all()

cdef bint _is_large_operation(function, left, right) except -1
cdef bint _holds_a_proxy(value) except -1
cdef bint _dispatches(tuple arguments) except -1
