cimport cython

from pyfuse_cl.layout cimport ordered_strides, stretched
from pyfuse_cl.operation cimport Operation, i64, operation_of

@cython.final
cdef class Pattern:
    cdef readonly dict found

@cython.final
cdef class Form:
    cdef readonly Pattern pattern
    cdef readonly object dtype, role
    cdef readonly tuple shape, strides
    cdef readonly i64 size, longest
    cdef readonly bint float64, is_dense
    cdef i64 born, misses
    cdef object _layout
    cdef public dict memo

@cython.final
cdef class _Census:
    cdef i64 forms

cdef _Census _census
cdef i64 _MISSES_OF_A_TURN, _FORMS_OF_A_TURN, _PLAIN_RANK
cpdef bint recurs(Form form) except -1

cdef list _remembering
cdef dict _patterns

@cython.locals(memo=dict)
cpdef recall(Form form, key)

@cython.locals(memo=dict, other=Form)
cpdef remember(Form form, key, found)

@cython.locals(form=Form, axis=Py_ssize_t, size=i64, step=i64, ones=i64, longest=i64, last=i64,
               stride=i64, extent=i64, most=i64, falls=bint, dense=bint)
cpdef Form _new_form(dtype, tuple shape, tuple strides, bint float64, role)

cpdef Form dense_form(dtype, tuple shape, order, float64, role)
cpdef Form view_form(Form base, tuple shape, tuple strides)
cpdef result_role(tuple shape)

cdef class Recipe:
    cdef readonly Operation operation
    cdef readonly Form form

@cython.locals(sources=list, strides=list, form=Form, own=tuple)
cpdef Operation operation_over(kind, dtype, tuple shape, order, operands, tuple dtypes, op=*, fold=*,
                               tuple axes=*, tuple indexed=*, i64 base_size=*, routine=*, output=*)

@cython.locals(operand=Form)
cpdef Recipe pointwise_recipe(Form form, order, operands, tuple dtypes, op=*)
