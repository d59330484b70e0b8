cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.cutting cimport Cutter
from pyfuse_cl.stream.execution cimport Executable
from pyfuse_cl.stream.interpreting cimport Interpreter
from pyfuse_cl.stream.selection cimport Selector
from pyfuse_cl.stream.values cimport Value
from pyfuse_cl.stream.windows cimport Description, describe

cdef int ALONE, TURN, ASIDE, PLANNED

@cython.final
cdef class History:
    cdef public object pattern
    cdef public list executables, pieces, numbers, uncut
    cdef public bint ordered, borrows
    cdef public double launches
    cdef public i64 misses, alike, due

@cython.final
cdef class Dispatcher:
    cdef object _queue
    cdef Selector _selector
    cdef readonly object planning
    cdef public Interpreter interpreter
    cdef readonly dict histories
    cdef list _chosen
    cdef set _uncut_lengths
    cdef public list log
    cdef double _launch_seconds
    cdef i64 _key_items
    cdef int _fallback

    @cython.locals(count=i64, cutter=Cutter, start=i64, stop=i64, end=i64, window=Description, history=History)
    cpdef i64 run(self, list chosen, i64 leave, int fallback)

    @cython.locals(window=Description, history=History)
    cdef _run_window(self, i64 start, i64 end, int role)

    @cython.locals(executable=Executable, start=i64, end=i64)
    cdef _run_described(self, History history, Description window, int role)

    @cython.locals(executable=Executable)
    cpdef Executable fitting(self, History history, Description window, int fallback)

    cdef bint _goes_in_pieces(self, History history, Description window, int role) except -1

    @cython.locals(length=i64, end=i64, interpreted=bint)
    cdef _run_pieces(self, list pieces, i64 start, int role)

    @cython.locals(index=i64)
    cdef bint _can_interpret(self, i64 start, i64 end) except -1

    @cython.locals(interpreter=Interpreter, stop=i64)
    cdef _interpret(self, i64 start, i64 end)
