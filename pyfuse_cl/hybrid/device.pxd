from pyfuse_cl.hybrid.policy cimport Policy, note_device_work, the_policy

cdef Policy _policy

cpdef recorded(theirs, ours, tuple arguments, dict options)
cpdef fetched(array)
