cimport cython

from pyfuse_cl.operation cimport i64
from pyfuse_cl.stream.tape cimport Tape

@cython.locals(fallback=int, low_memory=bint)
cpdef submit(Tape tape, roots, optional, origin, i64 leave)
