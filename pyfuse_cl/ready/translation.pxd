cimport cython

from pyfuse_cl.operation cimport Operation, i64

@cython.final
cdef class Spelling:
    cdef set _cases
    cdef readonly tuple loads, casts, stores, further
    cdef readonly int way, cost, store, main, last
    cdef readonly object parts

@cython.final
cdef class Translation:
    cdef readonly Spelling spelling
    cdef readonly int way
    cdef readonly tuple loops
    cdef readonly i64 rows, terms, inner
    cdef readonly list product

@cython.locals(made=Translation, order=list, shape=tuple, strides=tuple)
cpdef Translation translation_of(Operation operation)

@cython.locals(loops=list, extent=i64, stride=i64, own=i64, step=i64, axis=Py_ssize_t)
cpdef tuple loops_of(tuple shape, tuple strides)

@cython.locals(folded=list, kept=list, inner=list, rows=list, shape=tuple)
cdef list _arrange(Translation made, Operation operation)

cdef _find_product(Translation made, Operation operation, list kept, list folded)

@cython.locals(place=Py_ssize_t, modulus=i64, low=i64, high=i64, start=i64, width=i64)
cpdef bint is_apart(tuple first, i64 first_offset, tuple second, i64 second_offset) except -1

@cython.locals(reach=i64, place=Py_ssize_t, extent=i64, stride=i64)
cdef i64 _reach(tuple loops, i64 modulus, int sign)
