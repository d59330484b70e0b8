cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.ready.grouping cimport is_interpreted
from pyfuse_cl.stream.selection cimport Selector
from pyfuse_cl.stream.values cimport Value

cdef i64 _HASH_MASK

@cython.locals(operation=Operation)
cdef i64 _weight(Value value)

@cython.final
cdef class Cutter:
    cdef list _chosen, _runs, _tokens, _crossing
    cdef set _barred
    cdef i64 _last, _turn, _turns
    cdef readonly bint is_tiny

    @cython.locals(barred_to=i64, index=i64, value=Value)
    cdef _find_barred(self, Selector selector)

    @cython.locals(start=i64, end=i64, index=i64, credit=i64, slack=i64, points=i64, value=Value)
    cpdef find_tiny_runs(self)

    @cython.locals(stop=i64, reach=i64, first=i64, turn=i64, whole=bint, uncut=bint, changes=bint)
    cpdef i64 next_cut(self, i64 start, bint goes_on)

    @cython.locals(count=i64, changes=list, index=i64, value=Value)
    cdef _measure(self)

    @cython.locals(weight=i64, index=i64)
    cdef i64 _reach(self, i64 start, i64 stop, i64 most)

    @cython.locals(context=i64, index=i64, token=i64)
    cdef i64 _context(self, i64 cut)

    @cython.locals(best=i64, best_context=i64, cut=i64, context=i64)
    cdef i64 _cheapest(self, i64 low, i64 high)

    @cython.locals(index=i64)
    cdef bint _repeats(self, i64 start, i64 turn, i64 times, i64 stop) except -1

    @cython.locals(turn=i64, least=i64)
    cdef i64 _turn_at(self, i64 start, i64 stop, i64 times)

    @cython.locals(weight=i64, turns=i64, index=i64, value=Value)
    cdef i64 _first_cut_of_loop(self, i64 start, i64 turn, i64 stop, bint changes)

    @cython.locals(index=i64, changes=bint, partial=bint, value=Value, later=Value)
    cdef bint _changes_shape(self, i64 first, i64 turn) except -1
