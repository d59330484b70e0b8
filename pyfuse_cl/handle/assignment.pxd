cimport cython

from pyfuse_cl.handle.array cimport Array
from pyfuse_cl.handle.elementwise cimport Call, binary
from pyfuse_cl.handle.form cimport Form, operation_over, recall, remember, view_form
from pyfuse_cl.layout cimport nesting_of, stretched
from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.recording cimport write
from pyfuse_cl.stream.cells cimport Cell

cdef _check_writable(Form destination)

@cython.locals(stride=i64)
cdef bint _runs_backwards(Form form) except -1

@cython.locals(dropped=Py_ssize_t)
cdef Form _fitted(Form source, tuple shape)

@cython.locals(operation=Operation)
cdef Operation _assignment(Form destination, i64 cell_size, Form source)

@cython.locals(cell=Cell, form=Form, operation=Operation, x=Array)
cpdef assign(Array destination, value)

cdef _check_result(name, Form destination, Form result)
cpdef Array store_result(name, Array destination, Array result)

@cython.locals(cell=Cell, form=Form, call=Call, y=Array)
cpdef in_place(name, Array x, other)

cpdef finish_in_place(name, Array x, result)
