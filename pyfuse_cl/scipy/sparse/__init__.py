"""Sparse matrices on the device, for products. SciPy builds them, and these take a copy."""

from typing import Any

from pyfuse_cl.scipy.calls import expose, scipys
from pyfuse_cl.scipy.cores.products import SparseMatrix
from pyfuse_cl.scipy.sparse import linalg


def _constructor(name: str) -> Any:
    def construct(*arguments: Any, device: Any = None, **options: Any) -> SparseMatrix:
        return SparseMatrix(getattr(scipys("sparse"), name)(*arguments, **options), device)

    construct.__name__ = construct.__qualname__ = name
    construct.__doc__ = f"A `SparseMatrix` of what SciPy's `{name}` makes of the arguments."
    return construct


_NAMES = [f"{own}_{kind}" for own in ("coo", "csc", "csr", "dia") for kind in ("array", "matrix")]
globals().update({name: _constructor(name) for name in _NAMES})
__all__ = ["SparseMatrix", "linalg"]
__all__ += _NAMES
expose(globals())
