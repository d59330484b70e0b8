cimport cython

from pyfuse_cl.handle.base cimport Handle, owner
from pyfuse_cl.handle.form cimport Form, Pattern, Recipe, dense_form, operation_over, recall, recurs, remember, result_role, view_form
from pyfuse_cl.operation cimport Structure, operation_of
from pyfuse_cl.layout cimport ordered_strides, stretched, visiting_order
from pyfuse_cl.handle.storage cimport result_of

@cython.locals(position=Py_ssize_t)
cdef Recipe _folding(fold, tuple operands, dtype, tuple shape, order, tuple axes, Form form)

@cython.locals(form=Form)
cdef Handle _run(fold, Recipe recipe, Handle x, Handle y)

cdef tuple _folded_axes(axis, Py_ssize_t ndim)
cdef tuple _own_order(Form source)

@cython.locals(recipe=Recipe, pattern=Pattern)
cdef Recipe _reduction(fold, Form source, axis, dtype, keepdims)

@cython.locals(structure=Structure, shape=tuple, model=Form, left=list, axis=Py_ssize_t)
cdef Recipe _resized(Recipe like, Form source, bint keepdims)

@cython.locals(result=Handle)
cpdef reduce(fold, Handle x, axis, dtype, keepdims)

cdef Form _spread(Form form, list axes)
