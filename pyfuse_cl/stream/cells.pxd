cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.values cimport Value

cdef class Cell:
    cdef object __weakref__
    cdef public object tape, dtype, claim
    cdef public Value held
    cdef public i64 size
    cdef public bint shared

    cpdef assign(self, Value value)

@cython.locals(cell=Cell)
cpdef Cell new_cell(tape, Value value)

@cython.locals(cell=Cell)
cpdef Cell another_cell(tape, Value value)

@cython.locals(value=Value)
cpdef Value value_in(Cell cell)
