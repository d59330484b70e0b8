cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64
from pyfuse_cl.stream.known cimport Folder, fold, folder_of, pass_mirror_on
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Cell, Mirror, Value, new_cell, new_value, value_in

cdef object _UPDATE

@cython.locals(cell=Cell)
cpdef Cell record(Tape tape, Operation operation, tuple inputs, tuple offsets)

@cython.locals(tape=Tape)
cpdef write(Cell cell, Operation operation, tuple inputs, tuple offsets)

@cython.locals(old=Value, value=Value)
cpdef overwrite(Cell cell, Operation operation, tuple inputs, tuple offsets, options)

@cython.locals(captured=list, any_known=bint, place=Py_ssize_t, cell=Cell, source=Value,
               structure=Structure, value=Value)
cpdef Value add(Tape tape, Operation operation, tuple inputs, tuple offsets, options, bint may_fold)

@cython.locals(structure=Structure, place=Py_ssize_t, source=Value)
cdef Operation _with_numbers(Tape tape, Operation operation, list inputs, options)
