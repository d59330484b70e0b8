cimport cython

ctypedef long long i64  # To cimport it would load `operation`.

cdef class Policy:
    cdef public i64 break_even, largest_bytes, room, committed, clock
    cdef public i64 elements, products, calls, waits, nbytes, largest_demoted
    cdef public bint is_known, is_fixed, is_busy, float64
    cdef public object costs, suspects, demoted, witness
    cdef public type proxy_class

cdef Policy _policy
cdef dict _lines
cdef object _NDARRAY
cdef frozenset _POSITIONS

cpdef Policy the_policy()
cpdef bint is_proxy(x) except -1

@cython.locals(entries=tuple)
cpdef bint is_basic(index) except -1
cdef bint _is_basic_entry(entry) except -1
cpdef bint may_move(found) except -1
cpdef bint is_large(elements) except -1
cpdef note_call(size, done, i64 cost, bint is_product)
cpdef note_wait(i64 nbytes)
