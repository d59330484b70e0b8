cimport cython

from pyfuse_cl.handle.base cimport Handle, is_array, settled
from pyfuse_cl.handle.assignment cimport assign
from pyfuse_cl.handle.slicing cimport element_of, sliced
from pyfuse_cl.handle.storage cimport copy

cdef object _SCALAR

@cython.locals(entries=tuple, view=Handle)
cpdef get_item(Handle x, index)

@cython.locals(entries=tuple)
cpdef set_item(Handle x, index, value)

cdef bint _is_basic(tuple entries) except -1
cdef bint _is_element(tuple entries) except -1
