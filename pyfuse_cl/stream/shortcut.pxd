cimport cython

from pyfuse_cl.stream.execution cimport Executable
from pyfuse_cl.stream.values cimport Value, new_value

@cython.final
cdef class _Leg:
    cdef Executable executable
    cdef readonly list numbers, places, scalars, slots, values

@cython.final
cdef class Shortcut:
    cdef list _legs, _made, _uses

    @cython.locals(outputs=list, like=Value, given=list, leg=_Leg, values=list, place=Py_ssize_t)
    cpdef list run(self, list inputs, list firsts)
