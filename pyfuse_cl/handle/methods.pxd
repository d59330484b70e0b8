from pyfuse_cl.handle.base cimport Handle

cdef class NumpyMethods(Handle):
    pass
