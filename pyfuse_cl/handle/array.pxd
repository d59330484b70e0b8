from pyfuse_cl.handle.assignment cimport in_place
from pyfuse_cl.handle.base cimport settled
from pyfuse_cl.handle.elementwise cimport binary
from pyfuse_cl.handle.methods cimport NumpyMethods
from pyfuse_cl.handle.subscripts cimport get_item, set_item
from pyfuse_cl.stream.reading cimport read_number

cdef class Array(NumpyMethods):
    pass

cdef _only_element(Array x)
