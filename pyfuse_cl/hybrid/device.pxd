from pyfuse_cl.hybrid.policy cimport Policy, note_wait, the_policy

cdef Policy _policy
cdef list _strict_thread, _strict_reads
cdef object _this_thread

cpdef recorded(theirs, ours, tuple arguments, dict options)
cpdef fetched(array)
