cimport cython

from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.hybrid.alarms cimport ignores_errors
from pyfuse_cl.hybrid.device cimport recorded
from pyfuse_cl.hybrid.policy cimport Policy, note_device_work, the_policy
from pyfuse_cl.hybrid.results cimport from_device, from_host
from pyfuse_cl.hybrid.stores cimport Proxy, Store, device_side, host_side, is_tired, on_device_view, on_host_view, size_of
from pyfuse_cl.operation cimport i64

cdef Policy _policy
cdef object _NDARRAY, _WATCHED, _MATMUL, _GETITEM, _SETITEM
cdef frozenset _SCALARS, _SETTINGS, _POSITIONS

@cython.locals(proxy=Proxy)
cdef _ready(x)

@cython.locals(proxy=Proxy, form=Form)
cdef bint _counts_as_large(x) except -1

@cython.locals(proxy=Proxy)
cdef bint _follows(left, right) except -1

@cython.locals(proxy=Proxy, result=Proxy)
cdef _indebted(found, left, right)

cdef bint _takes_short_cuts() except -1

@cython.locals(form=Form)
cdef _saving(found, bint is_futile)

@cython.locals(proxy=Proxy)
cdef _small_host(x)

@cython.locals(first=tuple, second=tuple, size=i64, own=i64, axis=Py_ssize_t)
cdef bint _stays_small(left, right) except -1
cpdef unary(theirs, ours, x)

@cython.locals(target=Proxy)
cpdef binary(theirs, ours, left, right, bint writes)

@cython.locals(entries=tuple)
cdef bint _is_basic(index) except -1

@cython.locals(part=Proxy)
cdef Proxy _large_part(Proxy x, index, host)

cdef _part(array, index)
cdef _note_part(Store store, i64 size)
cdef bint _assigned(Proxy x, index, value) except -1

cdef class Subscripted(Proxy):
    pass
