cimport cython

from pyfuse_cl.handle.base cimport Handle, wrap
from pyfuse_cl.handle.form cimport Form, Recipe, recall, remember, view_form
from pyfuse_cl.handle.storage cimport result_of
from pyfuse_cl.operation cimport Structure, i64
from pyfuse_cl.stream.known cimport element
from pyfuse_cl.stream.recording cimport known_cell
from pyfuse_cl.stream.cells cimport Cell

cdef object _SCALAR
cdef i64 _LARGEST_KEY

@cython.locals(form=Form, cell=Cell, known=Cell, recipe=Recipe, structure=Structure)
cpdef Handle element_of(Handle view)

@cython.locals(shape=list, strides=list, axis=Py_ssize_t)
cdef Form _sliced_form(Form form, tuple entries, Py_ssize_t spare)

@cython.locals(form=Form, offset=i64, ndim=Py_ssize_t, spare=Py_ssize_t, ellipses=int, key=i64, found=Form,
               radix=i64, digit=i64, axis=Py_ssize_t, extent=i64, stride=i64, start=i64)
cpdef Handle sliced(Handle x, tuple entries)
