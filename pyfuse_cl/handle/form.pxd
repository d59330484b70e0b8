cimport cython

from pyfuse_cl.layout cimport ordered_strides, stretched
from pyfuse_cl.operation cimport Operation, i64, operation_of

@cython.final
cdef class Form:
    cdef readonly object dtype, role
    cdef readonly tuple shape, strides
    cdef readonly i64 size, longest
    cdef readonly bint float64, is_complex
    cdef object _layout
    cdef public dict memo

cdef list _remembering

@cython.locals(memo=dict)
cpdef recall(Form form, key)

@cython.locals(memo=dict, other=Form)
cpdef remember(Form form, key, found)

@cython.locals(form=Form)
cpdef Form _new_form(dtype, tuple shape, tuple strides, bint float64, role)

cpdef Form dense_form(dtype, tuple shape, order, float64, role)
cpdef Form view_form(Form base, tuple shape, tuple strides)
cpdef result_role(tuple shape)

cdef class Recipe:
    cdef readonly Operation operation
    cdef readonly Form form

@cython.locals(sources=list, strides=list, form=Form, own=tuple)
cpdef Operation operation_over(kind, dtype, tuple shape, order, operands, tuple dtypes, op=*, fold=*,
                               tuple axes=*, tuple indexed=*, i64 base_size=*)

@cython.locals(operand=Form)
cpdef Recipe pointwise_recipe(Form form, order, operands, tuple dtypes, op=*)
