cimport cython

from pyfuse_cl.operation cimport i64

@cython.locals(place=Py_ssize_t, table=list)
cpdef bytes constants_of(list scalars, list dtypes)

@cython.final
cdef class Round:
    cdef readonly list words, starts
    cdef readonly i64 groups, interpreting, computing, nbytes

@cython.final
cdef class Writer:
    cdef bint _on_cpu
    cdef i64 _tile, _points, _busy, _ever, _made_at
    cdef int _latest
    cdef list _reads, _words
    cdef public dict codes
    cdef Round round

    @cython.locals(spread=i64, turns=i64, width=i64, chunks=i64, pieces=i64, points=i64, tiles=i64, groups=i64, block=i64)
    cpdef i64 begin(self, Round round, int way, i64 rows, i64 terms, i64 inner)

    @cython.locals(result=int, first=int, second=int, third=int)
    cpdef int compute(self, case, int a, int b, int c, tuple more, int reads) except? -9

    cpdef fold(self, case, int a, int b, tuple more)
    cpdef int access(self, case, int a, buffer, offset, tuple loops, int reads) except? -9
    cpdef charge(self, i64 cost, i64 itemsize)

    @cython.locals(code=int, words=list)
    cdef _append(self, case, int result, int a, int b, int c, tuple more)

    @cython.locals(temporary=int, bit=i64)
    cdef int _take(self, i64 taken, int reads) except? -9

    @cython.locals(left=int, bit=i64)
    cdef int _read(self, int operand) except? -9
