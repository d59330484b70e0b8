cimport cython

from pyfuse_cl.handle.array cimport Array
from pyfuse_cl.handle.form cimport Form, recall, recurs, remember, view_form
from pyfuse_cl.layout cimport ordered_strides

@cython.locals(axis=Py_ssize_t, shape=tuple)
cdef Form _reshaped_form(Form base, tuple asked)

@cython.locals(form=Form)
cpdef Array reshape(Array x, shape, order=*, copy=*)
