"""SciPy's iterative solvers and explicit integrators, with their vectors on the device.

They are set up alike for `Array`s and for `run`'s arrays, but for how an operator is called.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl import linalg
from pyfuse_cl.scipy.borrowing import Borrower
from pyfuse_cl.scipy.cores.lanczos import ORDERS, Search
from pyfuse_cl.scipy.cores.products import SparseMatrix
from pyfuse_cl.scipy.namespace import ARRAYS, is_either_array, placement

EXPLICIT = ("RK23", "RK45", "DOP853")
BASIS_ELEMENTS = 2**24  # up to which a longer basis saves more steps than it costs
_Apply = Callable[[Any], Any]


class Solvers:
    """`product` makes the function of a matrix, and `call` calls one that may be a library's."""

    def __init__(
        self, borrower: Borrower, product: Callable[[Any], _Apply], call: Callable[..., Any]
    ) -> None:
        self._borrower, self._product, self._call = borrower, product, call
        borrower.replaces("sparse.linalg._isolve.utils")(self.make_system)
        borrower.replaces("sparse.linalg")(self.eigsh)
        borrower.replaces("integrate")(self.solve_ivp)
        borrower.replaces("integrate._ivp.rk", "RkDenseOutput", "Dop853DenseOutput")(self._between)

    def _borrowed(self, module: str, name: str) -> Any:
        return self._borrower.function(getattr(sys.modules[f"scipy.{module}"], name))

    def _between(self, name: str, *arguments: Any) -> Any:
        theirs = getattr(sys.modules["scipy.integrate._ivp.rk"], name)
        return self._borrower.subclass(theirs)(*arguments)

    def begin(self, length: int) -> None:
        """Before the vectors are made."""

    def _applying(self, operator: Any) -> _Apply:
        """`LinearOperator.matvec` would move each vector to the host, so this looks inside."""
        kind = type(operator)
        parts: Any = getattr(operator, "args", ())
        name = kind.__name__ if kind.__module__.startswith("scipy.") else ""
        if not hasattr(operator, "matvec"):
            return self._product(operator)
        if name == "IdentityOperator":
            return lambda x: x
        if name == "MatrixLinearOperator":
            return self._product(parts[0])
        if name in ("_SumLinearOperator", "_ProductLinearOperator"):
            left, right = map(self._applying, parts)
            return (lambda x: left(x) + right(x)) if "Sum" in name else lambda x: left(right(x))
        if name == "_ScaledLinearOperator":
            inner = self._applying(parts[0])
            return lambda x: parts[1] * inner(x)
        function = getattr(operator, "_CustomLinearOperator__matvec_impl", operator.matvec)
        if not name and "_matvec" in vars(kind) and "matvec" not in vars(kind):
            function = operator._matvec
        xp = self._borrower.namespace
        return lambda x: xp.asarray(self._call(function, x)).reshape(operator.shape[0])

    def _operator(self, given: Any) -> Any:
        """A dense matrix is hidden from SciPy, which would take it to the host."""
        if not is_either_array(given) or given.ndim != 2:
            return given
        return SimpleNamespace(shape=given.shape, dtype=given.dtype, matvec=self._product(given))

    def make_system(self, A: Any, M: Any, x0: Any, b: Any) -> Any:
        self.begin(len(b))
        theirs = self._borrowed("sparse.linalg._isolve.utils", "make_system")
        A, M, *rest = theirs(self._operator(A), self._operator(M), x0, b)
        return *[SimpleNamespace(matvec=self._applying(own)) for own in (A, M)], *rest

    def eigsh(self, A: Any, k: int = 6, *rest: Any, **options: Any) -> Any:
        if reason := eigsh_lacks(A, k, rest, options):
            raise NotImplementedError(reason)
        xp, length, tolerance = self._borrower.namespace, A.shape[0], options.get("tol", 0)
        self.begin(length)
        spare = min(max(BASIS_ELEMENTS // length, 20), 64, length // 4)
        size = k + max(2 * k + 1, spare, options.get("ncv") or 0)
        basis, which = xp.zeros((size + 1, length), A.dtype), options.get("which", "LM")
        apply = self._applying(self._operator(A))
        search = Search(xp, apply, basis, ORDERS[which], tolerance)
        values, vectors = search.eigenpairs(
            k, options.get("maxiter") or 10 * length, options.get("v0")
        )
        if options.get("return_eigenvectors", True):
            return values, vectors.copy("C")
        return values[np.argsort(-ORDERS[which](values))]  # as ARPACK leaves them

    def solve_ivp(
        self, fun: Any, t_span: Any, y0: Any, method: Any = "RK45", *rest: Any, **options: Any
    ) -> Any:
        if not integrates(method, options.get("dense_output") or any(rest[1:2])):
            raise NotImplementedError("the device has the explicit methods, with no dense output")
        self.begin(len(y0))
        twin = self._borrower.subclass(getattr(sys.modules["scipy.integrate"], method))
        return self._borrowed("integrate", "solve_ivp")(fun, t_span, y0, twin, *rest, **options)


def integrates(method: Any, dense_output: Any) -> bool:
    """Whether the device takes this `solve_ivp`. A dense output would outlive its placement."""
    return method in EXPLICIT and not dense_output


def eigsh_lacks(A: Any, k: int, rest: Any, options: dict[str, Any]) -> str:
    """Why ARPACK is to find these eigenpairs, if it is."""
    known = {"which", "v0", "ncv", "maxiter", "tol", "return_eigenvectors"}
    if rest or options.keys() - known or options.get("which", "LM") not in ORDERS:
        return "only the ends of a standard problem's spectrum are found"
    shape: Any = getattr(A, "shape", ())
    most = max(k, options.get("ncv") or 0)
    if len(shape) != 2 or k < 1 or not 4 * most + 32 < shape[0] == shape[1]:
        return "the matrix is small, or not square"
    if any(
        x is not None and x <= least
        for x, least in ((options.get("ncv"), k), (options.get("maxiter"), 0))
    ):
        return "ncv or maxiter is too small"
    if getattr(A, "dtype", None) not in ("f", "d"):
        return "the matrix is not of real floats"
    return ""


class _OfArrays(Solvers):
    def begin(self, length: int) -> None:
        placement.set(placement.get()._replace(length=length))


def _product(matrix: Any) -> _Apply:
    device = placement.get().device
    is_sparse = hasattr(matrix, "tocsr")
    own = SparseMatrix(matrix, device) if is_sparse else pf.asarray(matrix, device=device)
    return own.__matmul__


_OfArrays(ARRAYS, _product, lambda function, x: function(x))


@ARRAYS.replaces("integrate._ivp.common")
def norm(x: Any) -> Any:
    """On the host, as the times and steps that follow from it are."""
    return np.float64(linalg.norm(x)) / x.size**0.5
