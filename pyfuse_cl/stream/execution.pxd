cimport cython

from pyfuse_cl.formulas cimport Formulas
from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.values cimport Value

@cython.final
cdef class _BuiltCall:
    cdef readonly object kernel, group_size, label
    cdef object groups, bytes_moved, at_once, pack_sizes, pack_scalars
    cdef list buffers, scalars, dtypes
    cdef Py_ssize_t first, end
    cdef i64 launches
    cdef bint rounds_first, takes_offset
    cdef bytes sizes

    cdef take_sizes(self, list table)
    cdef launch(self, i64 number, list slots, list scalars)
    cdef bytes constants(self, list scalars)

@cython.final
cdef class _BuiltStep:
    cdef readonly list calls
    cdef list allocations, scratch, reuses, copies, cleared, outputs, released, harmless

@cython.final
cdef class Executable:
    cdef readonly object blueprint
    cdef readonly double loss
    cdef readonly int fallback
    cdef readonly i64 runs
    cdef i64 _launched
    cdef Py_ssize_t _step
    cdef object _planner, _queue, _seconds, _ready, _constants
    cdef list _bound, _calls, _spare, _steps
    cdef Formulas _formulas

    @cython.locals(call=_BuiltCall)
    cpdef bint fits(self, list numbers) except -1

    @cython.locals(slots=list, value=Value)
    cpdef run(self, list values, list scalars, i64 end)

    @cython.locals(step=_BuiltStep, call=_BuiltCall, value=Value, slot=Py_ssize_t, source=Py_ssize_t, number=i64, made=i64, before_last=i64)
    cdef _advance(self, list values, list slots, list scalars, i64 end, double deadline)

    @cython.locals(value=Value, slot=Py_ssize_t, source=Py_ssize_t)
    cdef _prepare(self, _BuiltStep step, list values, list slots)
