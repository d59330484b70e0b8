cimport cython

from pyfuse_cl.handle.array cimport Array, wrap
from pyfuse_cl.handle.form cimport Form, Recipe, dense_form, pointwise_recipe, result_role
from pyfuse_cl.layout cimport stretched, visiting_order
from pyfuse_cl.stream.recording cimport record

@cython.final
cdef class Call(Recipe):
    cdef readonly tuple dtypes
    cdef readonly bint direct
    cdef public bint is_complex
    cdef readonly object lowest, highest

@cython.locals(form=Form, shape=tuple)
cpdef tuple broadcast_together(list operands)

@cython.locals(x=Array, call=Call)
cpdef unary(name, operand)

@cython.locals(x=Array, y=Array, call=Call)
cpdef binary(name, left, right, bint defer=*)
