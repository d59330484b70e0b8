cimport cython

@cython.locals(strides=list, place=Py_ssize_t, axis=Py_ssize_t)
cpdef tuple ordered_strides(tuple shape, order)

@cython.locals(shape=tuple, other=tuple, added=Py_ssize_t, axis=Py_ssize_t)
cpdef tuple broadcast_pair(tuple first, tuple second)

@cython.locals(result=list, added=Py_ssize_t, axis=Py_ssize_t)
cpdef tuple stretched(tuple own, tuple strides, tuple shape)

@cython.locals(last=cython.longlong, stride=cython.longlong)
cdef bint _falls(tuple strides) except -1

cpdef tuple nesting_of(tuple shape, tuple strides)
cpdef tuple visiting_order(tuple shape, list operands)
