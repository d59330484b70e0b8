"""A small check of each kernel family against NumPy, at sizes that leave tails everywhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyfuse_cl as pf
from pyfuse_cl.fusion.fusers import FAMILIES
from pyfuse_cl.fusion.schedule import Sample
from pyfuse_cl.report import scipy_kernels
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import tape_for

_ROWS, _COLUMNS = 259, 1031

Inputs = tuple[NDArray[Any], NDArray[Any]]


def _functions(xp: Any, x: Any, positions: Any) -> list[Any]:
    return [xp.exp(x / 7) + xp.tanh(x / 3) * xp.sqrt(xp.abs(x)) + xp.sin(x)]


def _interpreter(xp: Any, x: Any, positions: Any) -> list[Any]:
    """Large ops, and then a run of tiny ones, on the ready-made kernels."""
    large = [(x * 2 - x[::-1]).sum(0), x.argmax(1), x[:, positions] @ x[:99, :777].T]
    for i in range(1, 40):
        x[i, :90] = xp.maximum(x[i - 1, 1:91], x[i, :90]) - x[i - 1, :50].sum() % 3
        x[i, 5:60] = x[i, :55]
    return [x, *large]


SAMPLES: dict[str, Sample] = {
    "transfer": lambda xp, x, positions: [x, positions],
    **{name: sample for family in FAMILIES for name, sample in family.samples.items()},
    **scipy_kernels.SAMPLES,
    "functions": _functions,
    "interpreter": _interpreter,
}
# Whole numbers add up exactly in any order, so every other family must match to the bit.
TOLERANCES = dict.fromkeys(("functions", "filter", "recurrence"), 1e-5)
TOLERANCES["splines"] = 1e-3  # With no float64, a place a thousand points along is that uncertain.


def inputs(rows: int = _ROWS) -> Inputs:
    generator = np.random.default_rng(0)
    x = generator.integers(-4, 5, (rows, _COLUMNS)).astype(np.float32)
    return x, generator.integers(0, _COLUMNS, 777, dtype=np.int32)


def results_of(
    sample: Sample, given: Inputs, device: Device, is_planned: bool = True
) -> list[NDArray[Any]]:
    with tape_for(device).dispatcher.planning_all(is_planned):
        with pf.Stream(device):
            results = sample(pf, *map(pf.asarray, given))
        return [np.asarray(result) for result in results]


def check_family(name: str, device: Device) -> None:
    """Raise `ArithmeticError` if a result is wrong."""
    results = results_of(SAMPLES[name], inputs(), device, name != "interpreter")
    for result, expected in zip(results, SAMPLES[name](np, *inputs()), strict=True):
        require_match(name, result, np.asarray(expected), TOLERANCES.get(name, 0))


def require_match(
    name: str, result: NDArray[Any], expected: NDArray[Any], tolerance: float = 0
) -> None:
    """Raise `ArithmeticError` past `tolerance`, which is a share of the largest value."""
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        raise ArithmeticError(
            f"{name} gave {result.dtype} {result.shape}, not {expected.dtype} {expected.shape}"
        )
    if tolerance:
        right = np.abs(result - expected) <= tolerance * np.abs(expected).max()
    else:
        right = result == expected
    if not right.all():
        first = int(np.argmin(right))
        raise ArithmeticError(
            f"{name} gave {right.size - np.count_nonzero(right):,} wrong values of {right.size:,}: "
            f"element {first} is {result.flat[first]}, not {expected.flat[first]}"
        )
