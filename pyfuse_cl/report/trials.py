"""What `verify` runs: each family's sample, and then work that fills a device, which is timed."""

import math
from typing import Any

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl.fusion.schedule import Sample
from pyfuse_cl.report import families
from pyfuse_cl.report.bandwidth import bandwidth
from pyfuse_cl.runtime import Device, driver_of

_ROWS = {"gpu": 4099, "cpu": 1027}
_ROUNDING = 1e-4  # of the largest value


def _attention(xp: Any, x: Any, positions: Any) -> list[Any]:
    query, key, value = (x[:, start : start + 32] for start in (0, 32, 64))
    scores = query @ key.T / 16
    weights = xp.exp(scores - scores.max(axis=1, keepdims=True))
    return [weights / weights.sum(axis=1, keepdims=True) @ value]


def _products(xp: Any, x: Any, positions: Any) -> list[Any]:
    """Few rows, few columns, a long sum, and the other types that matrix units take."""
    flat, tall = x.reshape(-1), x[:, :64].astype(xp.float16)[:-3]
    long = flat[: len(flat) // 96 * 24].reshape(-1, 24) % 2
    wide = x[:600].astype(float)
    halves, doubles = tall @ xp.ascontiguousarray(tall[::-1]).T, (wide @ wide.T).astype(x.dtype)
    return [x[:5] @ x.T, x @ x[:13].T, long.T @ long, halves, doubles]


def _in_types(xp: Any, x: Any, positions: Any) -> list[Any]:
    """Values of each width take their own way between work-items."""
    small, wide = x.astype(xp.int8), x.astype(xp.int64) << 33
    folds = [own(y, axis=1) for y in (small, wide) for own in (xp.max, xp.argmin)]
    return [*folds, xp.cumsum(wide, axis=1), xp.argsort(wide[:300].reshape(-1), stable=True)]


def _lent(xp: Any, x: Any, positions: Any) -> list[Any]:
    """LAPACK reads the device's memory, where that is the host's."""
    return [xp.linalg.eigvalsh(x[:200, :200] + 1)]


def _stack(xp: Any, x: Any, side: int) -> Any:
    """Matrices that are symmetric, and near enough to the identity for any method."""
    a = x[:, : side * side].reshape(-1, side, side) / (16 * side)
    return a + a.swapaxes(1, 2) + xp.eye(side, dtype=x.dtype)


def _on_stacks(name: str, operands: int = 1) -> Sample:
    """A work-item takes the smaller matrices, and on a GPU a work-group the larger."""

    def sample(xp: Any, x: Any, positions: Any) -> list[Any]:
        found = [getattr(xp.linalg, name)(*[_stack(xp, x, n)] * operands) for n in (5, 13)]
        return [own[-1] if isinstance(own, tuple) else own for own in found]

    return sample


_EXACT: dict[str, Sample] = {
    **families.SAMPLES,
    "correlate": lambda xp, x, _: [xp.convolve(x.reshape(-1), x[0, :300])],
    "products": _products,
    "integers": _in_types,
}
_ROUNDED: dict[str, Sample] = {
    "functions": families.SAMPLES["functions"],
    "attention": _attention,
    "fourier": lambda xp, x, _: [xp.fft.rfft(x[:, :1024]), xp.fft.fft(x[:240, :1001], axis=0)],
    **{name: _on_stacks(name) for name in ("det", "cholesky", "qr", "eigvalsh")},
    "solve": _on_stacks("solve", operands=2),
    "lending": _lent,
}
TRIALS = _EXACT | _ROUNDED


def inputs_for(device: Device) -> families.Inputs:
    target = driver_of(device)[1]
    return families.inputs() if target.loop_limit else families.inputs(_ROWS[target.kind])


def run_trial(name: str, device: Device) -> dict[str, float]:
    """Raise `ArithmeticError` if a result is wrong. Returns the `seconds` and `speed`, if known."""
    if name in families.SAMPLES:
        families.check_family(name, device)
    inputs = inputs_for(device)
    tolerance = families.TOLERANCES.get(name, _ROUNDING if name in _ROUNDED else 0)
    results = families.results_of(TRIALS[name], inputs, device)
    for result, expected in zip(results, TRIALS[name](np, *inputs_for(device)), strict=True):
        families.require_match(name, result, np.asarray(expected), tolerance)
    with pf.profile() as profile:
        repeated = families.results_of(TRIALS[name], inputs, device)
    for again, result in zip(repeated, results, strict=True):
        families.require_match(f"a second run of {name}", again, result)
    seconds = sum(totals.seconds for totals in profile.kernels.values())
    moved = sum(totals.bytes_moved for totals in profile.kernels.values())
    if not 0 < seconds < math.inf or driver_of(device)[1].loop_limit:  # llvmpipe has no real clock.
        return {}
    copying = bandwidth(device)
    return {"seconds": seconds} | (
        {"speed": moved / seconds / copying} if copying and moved else {}
    )
