cdef object _FILTERS, _state, _filters
cdef bint _verdict

cpdef bint ignores_errors() except -1
