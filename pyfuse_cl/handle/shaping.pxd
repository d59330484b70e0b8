cimport cython

from pyfuse_cl.handle.base cimport Handle
from pyfuse_cl.handle.form cimport Form, recall, recurs, remember, view_form
from pyfuse_cl.layout cimport ordered_strides

@cython.locals(axis=Py_ssize_t, shape=tuple)
cdef Form _reshaped_form(Form base, tuple asked)

@cython.locals(form=Form)
cpdef Handle reshape(Handle x, shape, order=*, copy=*)
