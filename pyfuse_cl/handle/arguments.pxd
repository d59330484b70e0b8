cpdef tuple integers(given)
