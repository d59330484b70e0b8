cimport cython

from pyfuse_cl.handle.base cimport Handle, wrap
from pyfuse_cl.handle.assignment cimport assign
from pyfuse_cl.handle.form cimport Form, view_form
from pyfuse_cl.operation cimport i64

@cython.locals(extents=list)
cdef tuple _resized(tuple shape, Py_ssize_t axis, extent)

@cython.locals(form=Form)
cdef Handle _part(Handle x, Py_ssize_t axis, start, tuple shape)

@cython.locals(piece=Handle)
cpdef Handle join(Handle result, list pieces, Py_ssize_t axis)

@cython.locals(outer=i64, stride=i64, axis=Py_ssize_t)
cdef bint _runs_in_c_order(Form form) except -1

@cython.locals(first=Handle, piece=Handle, shape=tuple, own=tuple, plain=bint)
cpdef Handle concatenated(list pieces, Py_ssize_t axis, dtype)

@cython.locals(form=Form)
cpdef Handle rolled(Handle x, Py_ssize_t axis, distance)
