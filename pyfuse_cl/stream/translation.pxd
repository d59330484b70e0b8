cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64

@cython.final
cdef class CodeStep:
    cdef readonly object case
    cdef tuple words, places
    cdef i64 groups, code, generation

cdef class Translator

@cython.final
cdef class Translation:
    cdef Translator translator
    cdef readonly list steps
    cdef readonly double seconds
    cdef i64 words, temporary, generation
    cdef Translation through_copy

@cython.locals(joined=list, loop=tuple, outer=tuple, extent=i64)
cdef list _joined(list loops)

@cython.locals(a=tuple, b=tuple, c=tuple, axis=Py_ssize_t)
cdef list _loops(tuple shape, tuple result, tuple operands)

@cython.locals(placed=list, loop=tuple)
cdef list _into(list loops, i64 step)

@cython.locals(points=i64, loop=tuple)
cdef i64 _points(list loops)

cdef bint _is_in_order(tuple loop) except -1

@cython.final
cdef class Translator:
    cdef bint _on_cpu
    cdef i64 _group_size, _units, _most_points
    cdef double _launch_seconds

    @cython.locals(made=Translation)
    cpdef Translation translation(self, Operation operation)

    @cython.locals(direct=Translation, made=Translation)
    cdef Translation through_copy(self, Operation operation)

    @cython.locals(structure=Structure, shape=tuple, strides=tuple, first=Py_ssize_t)
    cdef _translate(self, Operation operation, Translation made)

    @cython.locals(structure=Structure, loops=list, kept=list, folded=list, outer=list, outputs=i64,
                   start=i64, terms=i64, a=i64, b=i64, pieces=i64, each=i64, left=i64, width=i64,
                   others=i64, apart=i64, first=i64, done=i64, inward=bint, in_order=bint)
    cdef _reduce(self, Operation operation, case, Translation made)

    cdef i64 _pieces(self, i64 terms, i64 outputs, bint inward)

    @cython.locals(points=i64, vectors=bint, step=CodeStep, terms=i64, cost=i64, extent=i64, single=i64,
                   row=double, rounds=i64, each=double, words=list)
    cdef _add(self, Translation made, case, list loops, tuple places, tuple offsets=*, tuple extras=*)

    @cython.locals(best=Py_ssize_t, place=Py_ssize_t, vectors=bint, loop=tuple)
    cdef bint _choose_innermost(self, list loops) except -1
