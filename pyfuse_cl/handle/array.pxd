cimport cython

from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.handle.methods cimport NumpyMethods
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.reading cimport read_number
from pyfuse_cl.stream.cells cimport Cell

cdef class Array(NumpyMethods):
    cdef object __weakref__
    cdef public Cell _cell
    cdef public Form _form
    cdef public i64 _offset

@cython.locals(array=Array)
cpdef Array wrap(Cell cell, Form form, i64 offset=*)

cdef _only_element(Array x)

cdef object _binary
