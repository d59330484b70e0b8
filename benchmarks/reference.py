"""What each workload should return, from NumPy in float64."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import scipy.special

from benchmarks.workloads import WORKLOADS

FUNCTIONS = ("sqrt", "log", "exp", "where", "sum", "mean", "max", "argmin")

# The inputs whose rows alone decide the same rows of a workload's first result. For these
# workloads, the reference computes only the rows that it checks.
ROW_INPUTS = {
    "gelu": (0,),
    "gelu_interleaved": (0,),
    "black_scholes": (0, 1, 2),
    "softmax": (0,),
    "residual_layer_norm": (0, 1),
    "nearest_centroid": (0,),
    "mandelbrot": (0, 1),
    "dense_gelu": (0,),
}
# Rounding can move an escape time or break a near tie, so these count the values that differ.
DISCRETE = ("mandelbrot", "nearest_centroid")
MOST_DIFFERING_SHARE = 1e-3
TOLERANCE = {"float32": 1e-5, "float64": 1e-13}


def put(array, index, value):
    array[index] = value
    return array


def numpy_like_namespace(module, erf):
    """The `xp` of the workloads, for a library that follows NumPy's names."""
    functions = {name: getattr(module, name) for name in FUNCTIONS}
    return SimpleNamespace(**functions, cumulative_sum=module.cumsum, erf=erf, put=put)


NUMPY = numpy_like_namespace(np, scipy.special.erf)


@dataclass
class Expected:
    """Some rows of one result. `rows` is None if `values` is all of it."""

    rows: np.ndarray | None
    values: np.ndarray


def spread_rows(length, most):
    """At most `most` positions, evenly spread, with the first and the last among them."""
    return np.linspace(0, length - 1, min(length, most)).astype(np.int64)


def expected_results(name, inputs, most_rows=None):
    """The reference for every result: whole, or `most_rows` of its rows."""
    run = WORKLOADS[name].run
    if most_rows is None:
        return [Expected(None, result) for result in run(NUMPY, *map(_widened, inputs))]
    rows = spread_rows(len(inputs[0]), most_rows)
    if name == "nbody":
        return [Expected(rows, _forces_on(rows, *map(_widened, inputs)))]
    if name in ROW_INPUTS:
        cut = [x[rows] if i in ROW_INPUTS[name] else x for i, x in enumerate(inputs)]
        results = run(NUMPY, *map(_widened, cut))
        return [Expected(rows if len(result) == len(rows) else None, result) for result in results]
    return [_sampled(result, most_rows) for result in run(NUMPY, *map(_widened, inputs))]


def expected_product(inputs, most_rows):
    """The reference for a bare product of the first two inputs."""
    rows = spread_rows(len(inputs[0]), most_rows)
    return [Expected(rows, _widened(inputs[0][rows]) @ _widened(inputs[1]))]


def error_of(name, results, expected):
    """The worst error as a share of the largest value, or the share of values that differ."""
    errors = []
    for result, wanted in zip(results, expected, strict=True):
        got = result if wanted.rows is None else result[wanted.rows]
        if got.shape != wanted.values.shape:
            raise ValueError(f"a result has shape {got.shape}, not {wanted.values.shape}")
        if name in DISCRETE:
            errors.append(np.mean(got != wanted.values))
        else:
            errors.append(np.max(abs(got - wanted.values)) / np.max(abs(wanted.values)))
    return float(np.max(errors))


def is_right(name, error):
    return error <= (MOST_DIFFERING_SHARE if name in DISCRETE else TOLERANCE[WORKLOADS[name].dtype])


def _widened(array):
    return np.array(array, np.float64)


def _sampled(result, most_rows):
    if result.ndim == 0:
        return Expected(None, result)
    rows = spread_rows(len(result), most_rows)
    return Expected(rows, result[rows])


def _forces_on(rows, position, mass):
    d = position[None, :, :] - position[rows, None, :]
    r2 = np.sum(d * d, axis=-1) + 0.01
    return np.sum(d * (mass / r2**1.5)[:, :, None], axis=1)
