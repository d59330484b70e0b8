cimport cython

from pyfuse_cl.handle.array cimport Array, wrap
from pyfuse_cl.handle.assignment cimport assign
from pyfuse_cl.handle.form cimport Form, view_form
from pyfuse_cl.handle.storage cimport copy
from pyfuse_cl.operation cimport i64

@cython.locals(entries=tuple, view=Array)
cpdef get_item(Array x, index)

@cython.locals(entries=tuple)
cpdef set_item(Array x, index, value)

cdef bint _is_basic(tuple entries) except -1

@cython.locals(form=Form, offset=i64, ndim=Py_ssize_t, spare=Py_ssize_t, ellipses=int, shape=list,
               strides=list, axis=Py_ssize_t, extent=i64, stride=i64, start=i64)
cpdef Array sliced(Array x, tuple entries)
