"""Linear algebra, named as in NumPy.

Products and norms run on the device. Factorisations run in NumPy on the host, and count as host
calls.
"""

from numpy.linalg import LinAlgError

from pyfuse_cl.api.linear_algebra.products import matmul, tensordot, vecdot
from pyfuse_cl.api.manipulation.shapes import matrix_transpose
from pyfuse_cl.linalg.factorisations import (
    cholesky,
    cond,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    lstsq,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
    tensorinv,
    tensorsolve,
)
from pyfuse_cl.linalg.norms import matrix_norm, norm, vector_norm
from pyfuse_cl.linalg.products import cross, diagonal, matrix_power, multi_dot, outer, trace

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
