cimport cython

from pyfuse_cl.handle.base cimport form_of
from pyfuse_cl.alarms cimport ignores_errors
from pyfuse_cl.hybrid.device cimport recorded
from pyfuse_cl.hybrid.policy cimport Policy, is_large, is_proxy, note_call, note_wait, the_policy
from pyfuse_cl.hybrid.results cimport begin_call, from_device, from_host, suits_device
from pyfuse_cl.hybrid.storage cimport (
    Proxy, Storage, described, device_side, host_side, is_overdue, is_pinned, merge_part,
    note_use, on_device_view, on_host_view, reach_device, size_of, stays_on_host,
)

cdef Policy _policy
cdef object _NDARRAY
cdef frozenset _PLAIN, _NUMBERS, _USUAL

cdef class ArrayCall:
    cdef public object name, theirs, ours, traits, arguments, options, outputs, size
    cdef public list proxies, hosts
    cdef public str foreign, reason
    cdef bint is_usual

    cdef _gather(self, items)
    cdef str _obstacle(self, bint large)
    cpdef str refusal(self)

    @cython.locals(x=Proxy, storage=Storage)
    cdef bint _prefers_device(self, bint large) except -1
    cdef _each_result(self, found, convert)

cdef bint _is_among(x, others) except -1
cdef _mapped(item, convert)
