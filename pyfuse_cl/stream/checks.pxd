cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.values cimport Value

@cython.locals(index=i64, value=Value, source=Value)
cpdef inherit_checks(list chosen, i64 start, i64 end, queue)
