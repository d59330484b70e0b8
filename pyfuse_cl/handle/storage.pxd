cimport cython

from pyfuse_cl.handle.array cimport Array, wrap
from pyfuse_cl.handle.form cimport Form, Recipe, dense_form, pointwise_recipe, view_form
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.recording cimport record, write

cpdef Array emit(tape, Recipe recipe, tuple operands)

@cython.locals(cells=list, place=Py_ssize_t, x=Array)
cdef tuple _cells(tuple operands)

@cython.locals(offsets=list, place=Py_ssize_t, x=Array)
cdef tuple _offsets(tuple operands)

@cython.locals(x=Array)
cpdef tape_among(operands)

@cython.locals(form=Form, recipe=Recipe)
cpdef Array copy(Array x, dtype=*, order=*, role=*)

cpdef Array cast(Array x, dtype)
cpdef Array view_as(Array x, Form form, i64 offset=*)
