cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.program cimport Node
from pyfuse_cl.ready.translation cimport Translation, is_apart, translation_of

@cython.final
cdef class Group:
    cdef readonly i64 number, points, arrays
    cdef readonly int way
    cdef readonly list members
    cdef readonly object parts
    cdef readonly Translation folding
    cdef readonly dict reads, writes

@cython.locals(own=Translation)
cpdef bint is_interpreted(Operation operation, options) except -1

cdef bint _all_agree(list others, tuple loops, offset) except -1

@cython.final
cdef class Grouping:
    cdef readonly tuple nodes
    cdef readonly list groups, group_of, last_reader, held_reads, stored, storage, last_group
    cdef dict _latest

    @cython.locals(number=Py_ssize_t, node=Node, operation=Operation, translation=Translation)
    cpdef bint run(self) except -1

    @cython.locals(node=Node, base=Node)
    cdef bint works_in_place(self, Py_ssize_t number) except -1

    @cython.locals(group=Group, place=Py_ssize_t, source=Py_ssize_t, writes=bint, in_place=bint)
    cdef _place(self, Py_ssize_t number, Node node, Operation operation, Translation own)

    @cython.locals(node=Node)
    cdef bint is_held(self, Py_ssize_t source, i64 group) except -1

    cdef tuple _loops(self, Translation own, Py_ssize_t place)

    @cython.locals(earlier=list, last=i64)
    cdef _note(self, Group group, dict uses, Py_ssize_t node, tuple loops, offset)

    @cython.locals(other=Translation, place=Py_ssize_t, source=Py_ssize_t, made=i64, producer=Node, is_base=bint, way=int)
    cdef bint _may_join(self, Group group, Node node, Translation own, bint writes, bint in_place) except -1

    @cython.locals(place=Py_ssize_t)
    cdef bint reads_its_base(self, Node node, Translation own) except -1
