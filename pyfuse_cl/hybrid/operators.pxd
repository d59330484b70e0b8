cimport cython

from pyfuse_cl.handle.base cimport form_of
from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.alarms cimport ignores_errors
from pyfuse_cl.hybrid.device cimport recorded
from pyfuse_cl.hybrid.policy cimport Policy, is_basic, is_large, is_proxy, note_call, the_policy
from pyfuse_cl.hybrid.results cimport begin_call, from_device, from_host
from pyfuse_cl.hybrid.storage cimport (
    Proxy, Storage, described, device_side, host_side, is_overdue, note_use,
    on_device_view, on_host_view,
)
from pyfuse_cl.operation cimport i64

cdef Policy _policy
cdef object _NDARRAY, _GETITEM, _SETITEM, _POWER
cdef frozenset _SCALARS, _SEQUENCES

@cython.locals(proxy=Proxy)
cdef _on_device(x)

@cython.locals(proxy=Proxy, storage=Storage)
cdef _on_host(x, bint is_written)

@cython.locals(proxy=Proxy)
cdef _size_of(x)

@cython.locals(proxy=Proxy)
cdef _shape_of(x)
cpdef size_of_operation(traits, left, right)

@cython.locals(proxy=Proxy)
cdef i64 _small_uses(x) except -2

@cython.locals(proxy=Proxy)
cdef _note(x, i64 kind)

@cython.locals(large=bint)
cpdef operation(theirs, ours, tuple operands, bint writes)

@cython.locals(target=Proxy, small_uses=i64)
cdef _recorded_at_once(theirs, ours, tuple operands, traits, size, bint large, bint writes)

cdef i64 _extra_cost(theirs, first, second) except -1

@cython.locals(part=Proxy)
cdef Proxy _large_part(Proxy x, index, host)

@cython.locals(storage=Storage, form=Form)
cdef _part_on_device(Proxy x, index)
cdef bint _assigned_on_host(Proxy x, index, value) except -1
cdef bint _are_scalars(items) except -1
cdef bint _assigned_on_device(Proxy x, index, value) except -1

cdef class Subscripted(Proxy):
    pass
