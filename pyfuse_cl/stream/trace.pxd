cimport cython

from pyfuse_cl.operation cimport Operation
from pyfuse_cl.stream.tape cimport Tape

@cython.final
cdef class LoggedOp:
    cdef public Tape tape
    cdef public Py_ssize_t cell
    cdef public bint writes
    cdef public Operation operation
    cdef public tuple cells, draws, offsets, shifts
    cdef public list scalars
    cdef public object options
