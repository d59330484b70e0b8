cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.program cimport Node, Program, computed, given, program_of
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class Binding:
    cdef readonly Program program
    cdef readonly list scalars, values

@cython.locals(nodes=list, scalars=list, values=list, inputs=list, numbers=dict, index=i64, value=Value,
               source=Value, made=Binding, keep=bint, unwritten=bint)
cpdef Binding bind(list chosen, i64 start, i64 end)

@cython.locals(scalars=list, values=list, outside=set, at=i64, index=i64, place=i64, number=i64, value=Value,
               source=Value, node=Node, made=Binding)
cpdef Binding bind_again(Program program, list chosen, i64 start, i64 end)

cdef bint _is_unwritten(Value value) except -1
cdef bint _is_given(Node node, Value value, i64 end) except -1
