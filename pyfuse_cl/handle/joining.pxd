cimport cython

from pyfuse_cl.handle.array cimport Array, wrap
from pyfuse_cl.handle.assignment cimport assign
from pyfuse_cl.handle.form cimport Form, view_form
from pyfuse_cl.operation cimport i64

@cython.locals(extents=list)
cdef tuple _resized(tuple shape, Py_ssize_t axis, extent)

@cython.locals(form=Form)
cdef Array _part(Array x, Py_ssize_t axis, start, tuple shape)

@cython.locals(piece=Array)
cpdef Array join(Array result, list pieces, Py_ssize_t axis)

@cython.locals(outer=i64, stride=i64, axis=Py_ssize_t)
cdef bint _runs_in_c_order(Form form) except -1

@cython.locals(first=Array, piece=Array, shape=tuple, own=tuple, plain=bint)
cpdef Array concatenated(list pieces, Py_ssize_t axis, dtype)

@cython.locals(form=Form)
cpdef Array rolled(Array x, Py_ssize_t axis, distance)
