cimport cython

from pyfuse_cl.handle.base cimport form_of
from pyfuse_cl.hybrid.policy cimport Policy, the_policy
from pyfuse_cl.operation cimport i64

@cython.final
cdef class Storage:
    cdef object __weakref__
    cdef public object root, base, token, part
    cdef public bint on_device, on_host
    cdef public i64 last_use, small_uses, host_work

cdef class Proxy:
    cdef object __weakref__
    cdef public Storage _storage
    cdef public object _array, _host, _given, _token, _owner

cdef Policy _policy
cdef dict _registry
cdef object _forget, _weakly

@cython.locals(storage=Storage)
cpdef Storage new_storage(root, base)

@cython.locals(kind=type, x=Proxy)
cdef Proxy _new_proxy(Storage storage, Proxy viewed)

@cython.locals(x=Proxy)
cpdef Proxy on_device_view(Storage storage, array, Proxy viewed)

@cython.locals(x=Proxy)
cpdef Proxy on_host_view(Storage storage, host, Proxy viewed)

@cython.locals(storage=Storage)
cdef _hold(Proxy x, host)

cpdef bint is_pinned(Storage storage) except -1

@cython.locals(storage=Storage)
cpdef bint stays_on_host(Proxy x) except -1
cpdef note_use(Storage storage, i64 kind)
cpdef bint is_overdue(Storage storage) except -1
cpdef size_of(Proxy x)
cpdef described(Proxy x)
cpdef host_side(Proxy x)

@cython.locals(storage=Storage)
cpdef device_side(Proxy x)

cpdef merge_part(Storage storage)
cpdef bint reach_device(Storage storage) except -1
