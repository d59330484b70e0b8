cimport cython

ctypedef long long i64

cdef i64 _HASH_MASK, SMALL_POINTS

@cython.final
cdef class Structure:
    cdef readonly object kind, dtype, op, fold, routine, output
    cdef readonly tuple axes, sources, dtypes
    cdef readonly str name, text
    cdef readonly Py_ssize_t rank, indices
    cdef readonly i64 itemsize, token
    cdef readonly bint is_complex, uses_float64, is_map, is_scalar_map, is_float_fold, unwritten, writes
    cdef public object folder

@cython.final
cdef class Operation:
    cdef readonly Structure structure
    cdef readonly tuple shape, strides, indexed, numbers
    cdef readonly i64 size, nbytes, points, outline
    cdef readonly bint plain, ordered, dear
    cdef public object translation
    cdef dict _twins

    @cython.locals(own=Structure)
    cpdef Operation with_scalar(self, operand)

cdef _result_size(Structure structure, tuple shape, tuple indexed)
cdef i64 _magnitude(i64 number) noexcept

@cython.locals(points=i64, extent=i64, small=bint, outline=i64, numbers=tuple, plain=bint, own=tuple,
               expected=i64, axis=Py_ssize_t, stride=i64, made=Operation)
cpdef Operation operation_of(Structure structure, tuple shape, tuple strides, tuple indexed=*, i64 base_size=*)
