cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64
from pyfuse_cl.stream.cells cimport Cell, new_cell, value_in
from pyfuse_cl.stream.context cimport ActiveStream
from pyfuse_cl.stream.known cimport ConstantFolder, fold, folder_of, pass_mirror_on
from pyfuse_cl.stream.tape cimport Tape
from pyfuse_cl.stream.values cimport Mirror, Value, new_value

cdef object _UPDATE, _stream
cdef list _records

@cython.locals(value=Value, stream=ActiveStream)
cpdef Cell known_cell(tape, Structure like, number)

@cython.locals(cell=Cell)
cdef _captured(Tape tape, Operation operation, operand)

@cython.locals(cell=Cell, stream=ActiveStream)
cpdef Cell record(Tape tape, Operation operation, tuple inputs, tuple offsets)

@cython.locals(tape=Tape, stream=ActiveStream)
cpdef write(Cell cell, Operation operation, tuple inputs, tuple offsets)

@cython.locals(old=Value, value=Value)
cpdef overwrite(Cell cell, Operation operation, tuple inputs, tuple offsets, options, i64 stream, bint may_fold)

@cython.locals(source=Value, structure=Structure, value=Value)
cpdef Value add(Tape tape, Operation operation, tuple inputs, tuple offsets, options, i64 stream, bint may_fold)

@cython.locals(structure=Structure, place=Py_ssize_t, source=Value)
cdef Operation _with_numbers(Tape tape, Operation operation, list inputs, options, i64 stream)
