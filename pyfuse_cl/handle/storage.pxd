cimport cython

from pyfuse_cl.handle.base cimport Handle, is_array, owner, wrap
from pyfuse_cl.handle.form cimport Form, Recipe, dense_form, pointwise_recipe, view_form
from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.recording cimport record, write
from pyfuse_cl.stream.cells cimport Cell

@cython.locals(operation=Operation)
cpdef Handle result_of(tape, Recipe recipe, tuple inputs, tuple offsets)

cpdef write_into(Cell cell, Operation operation, tuple inputs, tuple offsets)
cpdef Handle emit(tape, Recipe recipe, tuple operands)

@cython.locals(cells=list, place=Py_ssize_t, x=Handle)
cdef tuple _cells(tuple operands)

@cython.locals(offsets=list, place=Py_ssize_t, x=Handle)
cdef tuple _offsets(tuple operands)

@cython.locals(x=Handle)
cpdef tape_among(operands)

@cython.locals(form=Form, recipe=Recipe)
cpdef Handle copy(Handle x, dtype=*, order=*, role=*)

cpdef Handle cast(Handle x, dtype)
cpdef Handle view_as(Handle x, Form form, i64 offset=*)
