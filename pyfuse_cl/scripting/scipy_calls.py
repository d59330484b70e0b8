"""Sends the user's large calls of SciPy to the device. Any that it declines is SciPy's own."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.policy import DECLINED, is_large, is_proxy, the_policy
from pyfuse_cl.promotion import SCALAR_TYPES
from pyfuse_cl.scipy.coverage import (
    COSTS,
    COVERED,
    FINITE_ONLY,
    OUTPUTS,
    SOLVERS,
    is_sparse,
    module_of,
    multiplies_matrices,
    parameters_of,
)
from pyfuse_cl.scripting import parties
from pyfuse_cl.traits import Traits

if TYPE_CHECKING:
    from pyfuse_cl.hybrid import calls, sparse
    from pyfuse_cl.scipy import calls as covered
    from pyfuse_cl.scipy.cores import grids, lanczos, solvers
    from pyfuse_cl.scripting import scipy_solvers
else:
    calls, sparse = deferred("pyfuse_cl.hybrid.calls"), deferred("pyfuse_cl.hybrid.sparse")
    covered = deferred("pyfuse_cl.scipy.calls")
    grids = deferred("pyfuse_cl.scipy.cores.grids")
    lanczos = deferred("pyfuse_cl.scipy.cores.lanczos")
    solvers = deferred("pyfuse_cl.scipy.cores.solvers")
    scipy_solvers = deferred("pyfuse_cl.scripting.scipy_solvers")

READS_OF_A_STEP = 8  # A solver waits for the device, so its vectors must be so many times as large.
_policy = the_policy()

_Arguments = tuple[Any, ...]
_Options = dict[str, Any]
Attempt = Callable[[_Arguments, _Options, Callable[..., Any]], Any]
"""It is also given the way to call a function that may be a library's."""


def _size(x: Any) -> int:
    if type(x) is tuple or type(x) is list:  # of coordinates
        return _size(x[0]) if x else 0
    return int(x.size) if _is_array(x) else 0


def _is_array(x: Any) -> bool:
    return is_proxy(x) or type(x) is np.ndarray


def sparse_product(function: Any, left: Any, right: Any, factor: Any = None) -> Any:
    """For an operator."""
    matrix, x = (left, right) if is_sparse(left) else (right, left)
    if not (_is_array(x) and is_sparse(matrix) and multiplies_matrices(function, matrix)):
        return DECLINED
    is_small = matrix.nnz * _size(x) < _policy.break_even * min(matrix.shape)
    return DECLINED if is_small else sparse.product(matrix, x, matrix is right, factor)


class Scaled:
    """A number times a sparse matrix, which SciPy would copy for one product."""

    def __init__(self, factor: Any, original: Any) -> None:
        self._factor, self._original = factor, original

    def matrix(self) -> Any:
        return self._original * self._factor

    def product(self, function: Any, x: Any) -> Any:
        return sparse_product(function, self._original, x, self._factor)


def scaled(left: Any, right: Any) -> Scaled | None:
    factor, matrix = (left, right) if type(left) in SCALAR_TYPES else (right, left)
    is_scaled = type(factor) in SCALAR_TYPES and not _is_array(matrix) and is_sparse(matrix)
    return Scaled(factor, matrix) if is_scaled and matrix.nnz >= _policy.break_even else None


def _dot(matrix: Any, arguments: _Arguments, options: _Options, call: Any) -> Any:
    is_plain = len(arguments) == 1 and not options
    return sparse_product(operator.matmul, matrix, arguments[0]) if is_plain else DECLINED


def _function(module: str, name: str, arguments: _Arguments, options: _Options, call: Any) -> Any:
    theirs = vars(sys.modules[f"scipy.{module}"])[name]
    given = dict(zip(parameters_of(theirs), arguments, strict=False)) | options
    if len(given) < len(arguments) + len(options):
        return DECLINED
    if module == "sparse.linalg":  # A column from `todense` is taken as a plain array.
        given = {key: np.asarray(x) if type(x) is np.matrix else x for key, x in given.items()}
    operands = [given[own] for own in COVERED[module][name] if own in given]
    size = max(map(_size, operands), default=0)
    if module in SOLVERS:
        return _solver(theirs, size, given, arguments, options, call)
    if name == "interpn" or (name == "map_coordinates" and given.get("order") in (0, 1)):
        size = _size(operands[-1])
    if name in ("cdist", "pdist") and size and all(map(_is_array, operands)):
        size = _size(operands[0]) * _size(operands[-1]) // operands[0].shape[-1] // COSTS[name]
    if size < _policy.break_even or not is_large(size):
        return DECLINED
    hosts = [id(x) for x in operands if type(x) is np.ndarray]
    if len(set(hosts)) < len(hosts):  # Each would be sent apart, and `csd` tells that by `is`.
        return DECLINED
    outputs = tuple([given[own] for own in OUTPUTS if _size(given.get(own))])
    ours, title = covered.on_device(module, name), f"scipy.{module}.{name}"
    if name in FINITE_ONLY:
        ours = functools.partial(covered.if_finite, ours)
    if systems := {key: x for key, x in options.items() if type(x).__name__.endswith("Discrete")}:
        theirs, ours = (functools.partial(own, **systems) for own in (theirs, ours))
        options = {key: x for key, x in options.items() if key not in systems}
    traits = Traits(cost=COSTS[name])
    return calls.ArrayCall(title, theirs, ours, arguments, options, traits, outputs, size).attempt()


def _solver(
    theirs: Any, size: int, given: _Options, arguments: _Arguments, options: _Options, call: Any
) -> Any:
    """It cannot be refused once it has called the user's functions, so all is checked first."""
    if "A" in given and theirs.__name__ == "eigsh":
        size = math.isqrt(math.prod(getattr(given["A"], "shape", ())))
    if not is_large(size // READS_OF_A_STEP):
        return DECLINED
    if "A" in given and _policy.costs.product >= 1 and not _policy.is_fixed:
        return DECLINED  # Its steps are the BLAS's, which a CPU device does no sooner.
    callbacks = [given.get(name) for name in ("fun", "callback", "events")]
    if any(
        x is not None and (not callable(x) or parties.is_library_function(x)) for x in callbacks
    ):
        return DECLINED
    if not solvers.integrates(given.get("method", "RK45"), given.get("dense_output")):
        return DECLINED
    if "A" not in given:
        return scipy_solvers.solve(theirs, arguments, options, call)
    if theirs.__name__ == "eigsh":
        # From a given start, ARPACK's vectors have signs that a script may print.
        rest = {name: x for name, x in given.items() if name not in ("A", "k")}
        is_lacking = solvers.eigsh_lacks(given["A"], given.get("k", 6), (), rest)
        if is_lacking or rest.get("v0") is not None:
            return DECLINED
    matrices = {name: x for name in ("A", "M") if (x := given.get(name)) is not None}
    if not any(callbacks) and all(map(is_sparse, matrices.values())):
        return scipy_solvers.solve_whole(theirs, matrices, given, size)
    with contextlib.suppress(lanczos.UnconvergedError):  # SciPy says so in its own words.
        return scipy_solvers.solve(theirs, (), given, call)
    return DECLINED


def _interpolator(own: Any, arguments: _Arguments, options: _Options, call: Any) -> Any:
    """Its values are the host's, and may change, so each call sends them."""
    if len(arguments) != 1 or options or not is_large(size := _size(arguments[0])):
        return DECLINED

    def ours(xi: Any, values: Any) -> Any:
        settings = (own.method, own.bounds_error, own.fill_value)
        return grids.RegularGridInterpolator(own.grid, values, *settings)(xi)

    def interpolate(xi: Any, values: Any) -> Any:
        return own(xi)

    given, title = (arguments[0], own.values), "scipy.interpolate.RegularGridInterpolator"
    traits = Traits(cost=COSTS["interpn"])
    return calls.ArrayCall(title, interpolate, ours, given, {}, traits, (), size).attempt()


def attempt_for(callee: Any) -> Attempt | None:
    """For a callable of SciPy's."""
    kind, name = type(callee), getattr(callee, "__name__", "")
    if kind is types.MethodType:
        is_product = name == "dot" and is_sparse(callee.__self__)
        return functools.partial(_dot, callee.__self__) if is_product else None
    if kind is getattr(sys.modules.get("scipy.interpolate"), "RegularGridInterpolator", None):
        return functools.partial(_interpolator, callee)
    module = module_of(callee)
    return functools.partial(_function, module, name) if module else None
