cimport cython

from pyfuse_cl.handle.array cimport Array, wrap
from pyfuse_cl.handle.assignment cimport assign
from pyfuse_cl.handle.form cimport Form, Recipe, recall, remember, view_form
from pyfuse_cl.handle.storage cimport copy
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.known cimport element
from pyfuse_cl.stream.recording cimport known_cell, record
from pyfuse_cl.stream.cells cimport Cell

cdef object _SCALAR
cdef i64 _LARGEST_KEY

cdef bint _is_element(tuple entries) except -1

@cython.locals(form=Form, cell=Cell, made=Cell, recipe=Recipe)
cdef Array _element(Array view)

@cython.locals(shape=list, strides=list, axis=Py_ssize_t)
cdef Form _sliced_form(Form form, tuple entries, Py_ssize_t spare)

@cython.locals(entries=tuple, view=Array)
cpdef get_item(Array x, index)

@cython.locals(entries=tuple)
cpdef set_item(Array x, index, value)

cdef bint _is_basic(tuple entries) except -1

@cython.locals(form=Form, offset=i64, ndim=Py_ssize_t, spare=Py_ssize_t, ellipses=int, key=i64, found=Form,
               radix=i64, digit=i64, axis=Py_ssize_t, extent=i64, stride=i64, start=i64)
cpdef Array sliced(Array x, tuple entries)
