cimport cython

from pyfuse_cl.operation cimport Operation, i64
from pyfuse_cl.program cimport Node
from pyfuse_cl.ready.code cimport Writer, constants_of
from pyfuse_cl.ready.grouping cimport Group, Grouping
from pyfuse_cl.ready.translation cimport Spelling, Translation, translation_of

@cython.final
cdef class Assembler:
    cdef Grouping _grouping
    cdef readonly Writer writer
    cdef readonly object kernels, launches, part
    cdef readonly tuple nodes
    cdef list _dtypes, _holder, _final, _held
    cdef dict _users, _places, _written, _taken
    cdef set _transient
    cdef object _parts, _most_bytes, _passed_on
    cdef bint _tiny

    @cython.locals(node=Node)
    cdef bint _is_tiny(self, Group group) except -1

    @cython.locals(grouping=Grouping, group=Group, node=Node, end=Py_ssize_t, used=list, is_alone=bint)
    cdef Py_ssize_t _end_of_step(self, Py_ssize_t start) except -1

    @cython.locals(grouping=Grouping, node=Node)
    cdef bint _is_free(self, Group group, Py_ssize_t start) except -1

    @cython.locals(grouping=Grouping, group=Group, node=Node)
    cdef _step(self, Py_ssize_t start, Py_ssize_t end)

    @cython.locals(node=Node)
    cpdef tuple place_of(self, number)

    cpdef tuple place_to_write(self, number)

    @cython.locals(grouping=Grouping, writer=Writer, node=Node, operation=Operation, own=Translation,
                   folding=Translation, partials=i64, reads=int)
    cdef _chain(self, Group group)

    @cython.locals(writer=Writer, spelling=Spelling, source=Node, count=Py_ssize_t, a=int, b=int, c=int)
    cdef int _pointwise(self, Node node, Translation own, i64 group, int reads) except -9

    @cython.locals(writer=Writer, operation=Operation)
    cdef int _address(self, Node node, Translation own, i64 group, i64 start, int first) except -9

    @cython.locals(source=Py_ssize_t, given=Node, spelling=Spelling, value=int)
    cpdef int operand(self, Node node, Py_ssize_t place, tuple loops, i64 group) except? -9

    cdef int _cast(self, int case, int value, int reads) except? -9
    cdef _store(self, Spelling spelling, int value, number, offset, tuple loops)

    @cython.locals(writer=Writer, spelling=Spelling)
    cdef _prepare_write(self, number, Node node, Translation own, dict copies)

    @cython.locals(writer=Writer, spelling=Spelling)
    cdef _write(self, number, Node node, Translation own, i64 group, dict copies)
