cimport cython

from pyfuse_cl.handle.base cimport Handle, is_array, is_settled, owner, selection_of
from pyfuse_cl.handle.form cimport Form, Pattern, Recipe, dense_form, pointwise_recipe, recall, recurs, remember, result_role
from pyfuse_cl.handle.storage cimport result_of
from pyfuse_cl.layout cimport broadcast_pair, stretched, visiting_order
from pyfuse_cl.operation cimport Operation, Structure, operation_of
from pyfuse_cl.stream.known cimport fold_pair
from pyfuse_cl.stream.recording cimport known_cell, record
from pyfuse_cl.stream.cells cimport Cell
from pyfuse_cl.stream.values cimport Value

cdef dict _SCALARS_FIRST
cdef tuple _AT_START

@cython.final
cdef class Call(Recipe):
    cdef readonly tuple dtypes
    cdef readonly bint direct, is_scalar
    cdef readonly object lowest, highest

@cython.locals(form=Form, shape=tuple)
cpdef tuple broadcast_together(list operands)

@cython.locals(call=Call)
cpdef Call new_call(Operation operation, Form form, tuple dtypes, bint direct, lowest, highest)

@cython.locals(shape=tuple, own=tuple, model=Form)
cdef Call _resized(Call like, Form form, Form second, bint scalar_first)

@cython.locals(calls=dict, call=Call, second=Form, pattern=Pattern)
cdef Call _call(name, Form form, other)

@cython.locals(structure=Structure, cell=Cell)
cdef Handle _of_known(Handle x, Call call, left, right)

@cython.locals(value=Value)
cdef _number(Handle x)

@cython.locals(x=Handle, call=Call)
cpdef unary(name, operand)

@cython.locals(x=Handle, y=Handle, call=Call, offsets=tuple)
cpdef binary(name, left, right, bint defer=*)

cdef bint _is_ready(operand) except -1

@cython.locals(x=Handle)
cdef _key(operand)

cdef _choice(x, Call call)

@cython.locals(call=Call)
cpdef where(condition, chosen, other)
