cimport cython

@cython.final
cdef class Formulas:
    cdef readonly list words, table
    cdef Py_ssize_t _count
    cdef long long[::1] _words, _registers

    @cython.locals(at=Py_ssize_t, code=cython.longlong, a=cython.longlong, b=cython.longlong,
                   number=cython.longlong, other=cython.longlong,
                   words=cython.longlong[::1], registers=cython.longlong[::1])
    cpdef bint fit(self, list numbers) except -1
