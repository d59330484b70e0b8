cimport cython

from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.values cimport Cell

cdef class Handle:
    cdef object __weakref__
    cdef public Cell _cell
    cdef public Form _form
    cdef public i64 _offset

cdef type _made

@cython.locals(array=Handle)
cpdef Handle wrap(Cell cell, Form form, i64 offset=*)

cpdef bint is_array(x) noexcept
