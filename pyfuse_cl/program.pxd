cimport cython

from pyfuse_cl.operation cimport Operation, Structure, i64

cdef object _DEFAULTS

@cython.final
cdef class Node:
    cdef readonly Operation operation
    cdef readonly tuple inputs, offsets
    cdef readonly i64 size, itemsize
    cdef readonly object dtype, options
    cdef readonly bint keep, unwritten

@cython.final
cdef class Program:
    cdef readonly tuple nodes, key
    cdef readonly list numbers
    cdef readonly i64 ops
    cdef readonly bint changes_bits

@cython.locals(node=Node)
cpdef Node given(i64 size, dtype, bint keep, bint unwritten)

@cython.locals(node=Node, structure=Structure)
cpdef Node computed(Operation operation, tuple inputs, tuple offsets, bint keep, options)

@cython.locals(program=Program, key=list, numbers=list, node=Node, operation=Operation, changes_bits=bint, ops=i64)
cpdef Program program_of(tuple nodes)
