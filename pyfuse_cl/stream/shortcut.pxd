cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.execution cimport Executable
from pyfuse_cl.stream.values cimport Value, new_value

@cython.final
cdef class _PlanRun:
    cdef Executable executable
    cdef public list numbers
    cdef readonly list moves, places, scalars, slots, values

@cython.final
cdef class Shortcut:
    cdef list _plans, _made, _uses
    cdef Py_ssize_t _next
    cdef i64 _runs

    @cython.locals(plan=_PlanRun, numbers=list)
    cpdef bint fits(self, list shifts) except -1

    @cython.locals(outputs=list, like=Value)
    cpdef list begin(self, list firsts)

    @cython.locals(plan=_PlanRun, values=list, place=Py_ssize_t)
    cpdef advance(self, list given)
