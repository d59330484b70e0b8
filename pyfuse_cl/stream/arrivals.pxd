cimport cython

from pyfuse_cl.stream.values cimport Value

@cython.locals(awaited=dict, blocked=dict, reader=Value)
cpdef dict held_up(list pending, dict arriving)
