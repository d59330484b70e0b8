"""SciPy's solvers under `run`. Borrowed, they count as the user's code, with its arrays."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl import numpy as drop_in
from pyfuse_cl.hybrid import sparse
from pyfuse_cl.hybrid.calls import ArrayCall
from pyfuse_cl.hybrid.policy import DECLINED, is_proxy
from pyfuse_cl.hybrid.results import from_host
from pyfuse_cl.hybrid.users import note_users_file
from pyfuse_cl.scipy.borrowing import Borrower
from pyfuse_cl.scipy.calls import on_device
from pyfuse_cl.scipy.cores.solvers import Solvers
from pyfuse_cl.scripting.handing import Handover
from pyfuse_cl.traits import Traits

PRODUCTS_OF_A_SOLVE = 32  # as a guess


def _as_the_users(path: str) -> str:
    """Another name for the same file, by which its frames are told from SciPy's own."""
    folder, name = os.path.split(path)
    note_users_file(path := os.path.join(folder, os.curdir, name))
    return path


def _product(matrix: Any) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        if isinstance(matrix, np.ndarray):
            return drop_in.asarray(matrix) @ x
        is_kept = matrix.format in ("coo", "csc", "csr", "dia")
        if not is_kept or (found := sparse.product(matrix, x)) is DECLINED:
            found = from_host(matrix @ Handover().give(x))
        return found

    return apply


def solve_whole(theirs: Any, matrices: dict[str, Any], given: dict[str, Any], size: int) -> Any:
    """With no function of the user's to call, it is one call of the device, which waits less."""
    copies = {name: sparse.rows_of(own, PRODUCTS_OF_A_SOLVE) for name, own in matrices.items()}
    if None in copies.values():
        return DECLINED
    ours = functools.partial(on_device("sparse.linalg", theirs.__name__), **copies)
    rest = {name: x for name, x in given.items() if name not in matrices}
    title, traits = f"scipy.sparse.linalg.{theirs.__name__}", Traits(cost=PRODUCTS_OF_A_SOLVE**2)
    theirs = functools.update_wrapper(functools.partial(theirs, **matrices), theirs)
    return ArrayCall(title, theirs, ours, (), rest, traits, (), size).attempt()


def solve(theirs: Any, arguments: Any, options: dict[str, Any], call: Callable[..., Any]) -> Any:
    def movable(x: Any) -> Any:
        """What the solver derives from a vector that NumPy holds would stay on the host."""
        return from_host(x.copy()) if type(x) is np.ndarray and x.ndim == 1 else x

    named = {name: x if name == "args" else movable(x) for name, x in options.items()}
    return _borrower(call).ours(theirs)(*map(movable, arguments), **named)


@functools.cache
def _borrower(call: Callable[..., Any]) -> Borrower:
    borrower = Borrower(drop_in, is_proxy, _as_the_users)
    Solvers(borrower, _product, call)
    return borrower
