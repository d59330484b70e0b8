cimport cython

from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.cells cimport Cell

cdef class Handle:
    cdef object __weakref__
    cdef public Cell _cell
    cdef public Form _form
    cdef public i64 _offset
    cdef public bint _owns
    cdef public object _selection

cdef type _made

@cython.locals(array=Handle)
cpdef Handle wrap(Cell cell, Form form, i64 offset=*)

@cython.locals(array=Handle)
cpdef Handle owner(Cell cell, Form form)

@cython.locals(array=Handle)
cpdef bint is_array(x) except -1

cpdef Form form_of(Handle x)
cpdef Handle settled(Handle x)
cpdef bint is_settled(x) except -1

@cython.locals(array=Handle, found=object)
cpdef selection_of(x)
