cimport cython

from pyfuse_cl.hybrid.alarms cimport ignores_errors
from pyfuse_cl.hybrid.device cimport recorded
from pyfuse_cl.hybrid.policy cimport Policy, is_large, note_device_work, the_policy
from pyfuse_cl.hybrid.results cimport from_device, from_host, suits_device
from pyfuse_cl.hybrid.stores cimport (
    Proxy, Store, described, device_side, exported, host_side, is_pinned, is_tired, leave_device,
    on_device_view, on_host_view, reach_device, reach_host, readable, recall_loan, size_of,
)

cdef Policy _policy
cdef object _NDARRAY
cdef frozenset _PLAIN, _NUMBERS

cdef class Call:
    cdef public object name, theirs, ours, nature, arguments, options, outputs, work, largest
    cdef public list proxies, hosts
    cdef public str foreign, reason

    cdef _gather(self, items)
    @cython.locals(store=Store, large=bint, stranded=bint, tired=bint)
    cdef str _obstacle(self)
    cdef str _obstacle_in_arrays(self, bint large, bint stranded)

cdef bint _is_among(x, others) except -1
cdef _mapped(item, convert)
cdef _each_result(found, convert)
