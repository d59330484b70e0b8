cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.stream.translation cimport CodeStep, Translation, Translator
from pyfuse_cl.stream.values cimport Value

cdef int _STORED, _OPEN, _CLOSED, _CODE, _TEMPORARIES, _FREED, _MOST_OPEN, _SLOTS
cdef i64 CODE_WORDS, _LARGEST_ARRAY
cdef double _NEVER
cdef object _UPDATE, _FLOAT64, _FLOAT32, _INT64

cdef bint _works_in_place(Value value, Value base) except -1

@cython.locals(reach=i64, axis=Py_ssize_t, strides=tuple, extent=i64, stride=i64)
cdef bint _overlaps_its_source(Value value, Operation operation) except -1

@cython.final
cdef class Interpreter:
    cdef object _build, _queue, _kernel, _unused, _memory, _group_size
    cdef dict _codes, _free
    cdef list _slots, _launches
    cdef Translator _translator
    cdef i64 _generation, _stamp, _length, _top, _most_bytes
    cdef double _longest, _seconds
    cdef int[::1] _words
    cdef long long[::1] _longs
    cdef float[::1] _floats
    cdef double[::1] _doubles

    @cython.locals(operation=Operation, source=Value, seconds=double)
    cpdef double seconds(self, Value value) except -1

    @cython.locals(base=Value)
    cdef bint _needs_copy(self, Value value) except -1

    cdef Translation _copying(self, Value value)

    @cython.locals(operation=Operation)
    cdef Translation _translation(self, Value value)

    @cython.locals(index=i64, value=Value)
    cpdef prepare(self, list chosen, i64 start, i64 end)

    @cython.locals(step=CodeStep)
    cdef bint _has_cases(self, Translation translation) except -1

    @cython.locals(index=i64, value=Value, inputs=list, overwritten=list)
    cpdef run_batch(self, list chosen, i64 start, i64 end)

    @cython.locals(index=i64, value=Value)
    cdef _store(self, list chosen, i64 start, i64 end, list inputs)

    @cython.locals(stamp=i64, best=i64, stored=i64, waiting=i64, words=i64, nbytes=i64, seconds=double,
                   index=i64, value=Value, source=Value, operation=Operation, translation=Translation,
                   full=bint)
    cpdef i64 batch_end(self, list chosen, i64 start, i64 end)

    @cython.locals(operation=Operation, source=Value, taken=Value, shift=i64, translation=Translation,
                   nbytes=i64, between=i64, step=CodeStep)
    cdef _encode(self, Value value, list inputs, list overwritten)

    cdef _place_input(self, Value source, list inputs)

    @cython.locals(size=i64, free=list, alignment=i64, start=i64)
    cdef i64 _take(self, i64 nbytes)

    @cython.locals(size=i64, free=list)
    cdef _give_back(self, i64 start, i64 nbytes)

    @cython.locals(first=i64, end=i64, word=int, slots=int, role=int, place=Py_ssize_t, slot=int,
                   source=Value, offset=i64)
    cdef _emit(self, CodeStep step, Value value, tuple offsets, i64 shift, i64 between)

    @cython.locals(loop=int)
    cdef i64 _add_zero(self, i64 first, i64 end, int role, i64 itemsize)

    cdef i64 _add_scalar(self, i64 at, scalar, dtype)
