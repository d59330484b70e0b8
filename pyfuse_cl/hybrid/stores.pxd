cimport cython

from pyfuse_cl.operation cimport i64

@cython.final
cdef class Store:
    cdef public object root, base, token, loan
    cdef public bint on_device, on_host
    cdef public i64 debt

cdef class Proxy:
    cdef object __weakref__
    cdef public Store _store
    cdef public object _array, _host, _given, _token

cdef type _made
cdef object _references

@cython.locals(store=Store)
cpdef Store new_store(root, base)

@cython.locals(x=Proxy)
cpdef Proxy on_device_view(Store store, array)

@cython.locals(x=Proxy)
cpdef Proxy on_host_view(Store store, host)

@cython.locals(store=Store)
cdef _hold(Proxy x, host)

cpdef bint is_pinned(Store store) except -1
cpdef bint is_tired(Store store) except -1
cpdef size_of(Proxy x)
cpdef described(Proxy x)
cpdef host_side(Proxy x)

@cython.locals(store=Store)
cpdef device_side(Proxy x)

cpdef recall_loan(Store store)
cpdef bint reach_device(Store store) except -1
cpdef reach_host(Store store)
cpdef leave_device(Store store)

@cython.locals(store=Store)
cpdef readable(Proxy x)

@cython.locals(store=Store)
cpdef exported(Proxy x)
