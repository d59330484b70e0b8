cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64
from pyfuse_cl.stream.values cimport Mirror, Value

@cython.final
cdef class Holder:
    cdef bint is_bool, is_float, narrow
    cdef object low, high

    cdef held(self, number)

@cython.final
cdef class ConstantFolder:
    cdef tuple holders, casts
    cdef Holder result
    cdef object function
    cdef bint exact

    @cython.locals(holder=Holder)
    cdef operand(self, Py_ssize_t place, number)

    @cython.locals(count=Py_ssize_t, result=Holder)
    cdef apply(self, a, b, c)

cpdef ConstantFolder folder_of(Structure structure)

@cython.locals(operation=Operation)
cdef Mirror mirror_of(Value value)

@cython.locals(mirror=Mirror)
cpdef element(Value value, i64 offset)

@cython.locals(folder=ConstantFolder, place=Py_ssize_t, source=Value)
cpdef fold(Structure structure, tuple inputs, tuple offsets, int depth)

@cython.locals(folder=ConstantFolder)
cpdef fold_pair(Structure structure, a, b)

@cython.locals(operation=Operation)
cpdef bint is_foldable(Value value) except -1

@cython.locals(mirror=Mirror)
cpdef pass_mirror_on(Value old, Value new, i64 offset, number)
