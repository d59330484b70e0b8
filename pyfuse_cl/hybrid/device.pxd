from pyfuse_cl.hybrid.policy cimport Policy, note_wait, the_policy

cdef Policy _policy
cdef object _hold_to_numpys_rules, _release

cpdef recorded(theirs, ours, tuple arguments, dict options)
cpdef fetched(array)
