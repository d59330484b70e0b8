cimport cython

from pyfuse_cl.handle.base cimport form_of, selection_of
from pyfuse_cl.handle.form cimport Form
from pyfuse_cl.hybrid.device cimport fetched
from pyfuse_cl.hybrid.policy cimport Policy, may_move, the_policy
from pyfuse_cl.hybrid.storage cimport new_storage, on_device_view, on_host_view
from pyfuse_cl.operation cimport i64

cdef Policy _policy
cdef object _NDARRAY
cdef i64 SURELY_HELD
cdef frozenset _DTYPES, _WIDE

cpdef bint suits_device(dtype) except -1
cpdef from_host(found)

@cython.locals(form=Form, nbytes=object)
cpdef from_device(array)
cpdef begin_call()
