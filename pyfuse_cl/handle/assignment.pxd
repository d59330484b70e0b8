cimport cython

from pyfuse_cl.handle.base cimport Handle, is_array, settled
from pyfuse_cl.handle.elementwise cimport Call, binary
from pyfuse_cl.handle.form cimport Form, operation_over, recall, remember, view_form
from pyfuse_cl.handle.storage cimport write_into
from pyfuse_cl.layout cimport nesting_of, stretched
from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.cells cimport Cell

cdef _check_writable(Form destination)

@cython.locals(stride=i64)
cdef bint _runs_backwards(Form form) except -1

@cython.locals(dropped=Py_ssize_t)
cdef Form _fitted(Form source, tuple shape)

@cython.locals(operation=Operation)
cdef Operation _assignment(Form destination, i64 cell_size, Form source)

@cython.locals(cell=Cell, form=Form, operation=Operation, x=Handle)
cpdef assign(Handle destination, value)

cdef _check_result(name, Form destination, Form result)
cpdef Handle store_result(name, Handle destination, Handle result)

@cython.locals(cell=Cell, form=Form, call=Call, y=Handle)
cpdef in_place(name, Handle x, other)

cpdef finish_in_place(name, Handle x, result)
