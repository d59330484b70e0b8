cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.program cimport Program, computed, given, program_of
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class Binding:
    cdef readonly Program program
    cdef readonly list scalars, values

@cython.locals(nodes=list, scalars=list, values=list, inputs=list, numbers=dict, index=i64, value=Value,
               source=Value, made=Binding, keep=bint, unwritten=bint)
cpdef Binding bind(list chosen, i64 start, i64 end)
