cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.values cimport Value

cdef int _ROOT, _OPTIONAL, _BLOCKED, _USED, _HELD, _REMAINS, _KEPT, _SEEN, _TAINTED, _EXPANDING
cdef i64 FOREVER

@cython.final
cdef class Selector:
    cdef object _target
    cdef i64 _large, _stamp, _left
    cdef bint _measured
    cdef readonly bint suspect

    cdef int _marks(self, Value value) except -1
    cdef _mark(self, Value value, int marks)
    cdef _mark_inputs(self, Value value, int marks)

    @cython.locals(joined=list, chosen=list, value=Value)
    cpdef list select(self, list pending, roots, optional, blocked, bint low_memory)

    @cython.locals(chosen=list, deferred_from=i64, value=Value, marks=int, run=bint, store=bint)
    cdef list _walk(self, list pending, bint low_memory)

    @cython.locals(largest=i64, found=dict, behind=i64, age=i64, theirs=i64, older=i64, value=Value, source=Value, operation=Operation, patience=int, cheaper=bint)
    cdef _find_expanding(self, list pending, bint low_memory)

    @cython.locals(count=Py_ssize_t, any_tainted=bint, value=Value, source=Value)
    cdef bint _add_companions(self, list pending, list chosen, list joined) except -1

    cdef bint _reads_tainted(self, Value value) except -1
    cdef _join(self, Value value, list joined)

    @cython.locals(any_large=bint, index=Py_ssize_t, value=Value, source=Value)
    cdef bint _number(self, list chosen) except -1

    cpdef bint must_not_store(self, Value value) except -1
    cpdef bint is_large(self, Value value) except -1

    @cython.locals(left=list, value=Value, marks=int)
    cpdef list remaining(self, list pending, list chosen, i64 end)
