cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64
from pyfuse_cl.stream.known cimport ConstantFolder, fold, folder_of, pass_mirror_on
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Cell, Mirror, Setting, Value, new_cell, new_value, value_in

cdef object _UPDATE, _setting
cdef list _records

@cython.locals(value=Value, setting=Setting)
cpdef Cell known_cell(tape, Structure like, number)

@cython.locals(cell=Cell)
cdef _captured(Tape tape, Operation operation, operand)

@cython.locals(cell=Cell, setting=Setting)
cpdef Cell record(Tape tape, Operation operation, tuple inputs, tuple offsets)

@cython.locals(tape=Tape, setting=Setting)
cpdef write(Cell cell, Operation operation, tuple inputs, tuple offsets)

@cython.locals(old=Value, value=Value)
cpdef overwrite(Cell cell, Operation operation, tuple inputs, tuple offsets, options, bint may_fold)

@cython.locals(source=Value, structure=Structure, value=Value)
cpdef Value add(Tape tape, Operation operation, tuple inputs, tuple offsets, options, bint may_fold)

@cython.locals(structure=Structure, place=Py_ssize_t, source=Value)
cdef Operation _with_numbers(Tape tape, Operation operation, list inputs, options)
