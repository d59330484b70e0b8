cdef class NumpyMethods:
    pass
