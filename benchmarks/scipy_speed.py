"""Times the calls of scipy_calls.py against `cupyx.scipy` on a GPU, or else SciPy.

`--variants` also gives each call other dtypes, strided input and awkward sizes.
"""

import argparse
import importlib
import importlib.util
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy

import pyfuse_cl as pf
from benchmarks.primitives import time_ours
from benchmarks.scipy_calls import CALLS, CHAINS, SINGLE
from benchmarks.timing import describe_device, seconds_per_call

VARIANTS = ("uint8", "float64", "strided", "awkward")
SMALL = 10_000  # elements of filters and weights, which stay on the host
_MODULES = ("fft", "ndimage", "signal", "sparse", "sparse.linalg", "spatial.distance", "special")


def varied(variant, inputs):
    """None if it changes nothing. A strided array is made from this one on the device."""

    def vary(x):
        if scipy.sparse.issparse(x):
            return x[:-13, :-13] if variant == "awkward" else x
        if x.size < SMALL or variant in ("plain", "strided"):
            return x
        if variant == "awkward":
            return x[tuple(slice(n - 13 if n > 64 else None) for n in x.shape)].copy()
        if x.dtype != np.float32:
            return x
        return x.astype(float) if variant == "float64" else (x * 32 + 128).clip(0, 255).astype("u1")

    found = [vary(x) for x in inputs]
    is_same = all(a is b for a, b in zip(found, inputs, strict=True))
    return None if is_same and variant in ("uint8", "float64") else found


def placed(xp, sp, inputs, is_strided):
    def place(x):
        if scipy.sparse.issparse(x):
            return sp.sparse.csr_matrix(x)
        if x.size < SMALL:
            return x if xp is pf else xp.asarray(x)
        return xp.asarray(x).repeat(2, -1)[..., ::2] if is_strided else xp.asarray(x)

    return [place(x) for x in inputs]


def error(actual, expected):
    """As a share of the largest value. Integers must be equal."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    scale = abs(expected).max(where=np.isfinite(expected), initial=1e-30)
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return float(np.where(same, 0, abs(actual.astype(float) - expected)).max() / scale)


def peer_seconds(xp, sp, function, inputs):
    if xp is np:
        return seconds_per_call(lambda: function(xp, sp, *inputs), lambda _: None, int)
    try:
        return seconds_per_call(
            lambda: function(xp, sp, *inputs), lambda _: xp.cuda.Device().synchronize(), int
        )
    except Exception as failure:  # CuPy lacks some dtypes, and `cdist` needs another library.
        print(f"  CuPy: {failure!r}"[:100])
        return None


def measure(name, variant, inputs, xp, sp):
    """Its row, the kernels that took longest, and its first and last results."""
    function, is_strided = CALLS[name][1], variant == "strided"
    own = placed(pf, pf.scipy, inputs, is_strided)
    start = time.perf_counter()
    first = np.asarray(function(pf, pf.scipy, *own))
    row = {"first": time.perf_counter() - start}
    row["pyfuse_cl"], profile = time_ours(lambda: function(pf, pf.scipy, *own))
    last = np.asarray(function(pf, pf.scipy, *own))
    row["peer"] = peer_seconds(xp, sp, function, placed(xp, sp, inputs, is_strided))
    row["launches"] = sum(totals.launches for totals in profile.kernels.values())
    kernels = ", ".join(
        f"{label[:30]} ({totals.launches}, {totals.seconds * 1e3:.2f})"
        for label, totals in sorted(profile.kernels.items(), key=lambda item: -item[1].seconds)[:4]
    )
    return row, kernels, (first, last)


def compare(variant, given, expected, pool, xp, sp):
    """Prints and returns the rows. The pool is idle while anything is timed."""
    measured = {name: measure(name, variant, inputs, xp, sp) for name, inputs in given.items()}
    errors = pool.map(lambda x: max(error(own, expected[x]) for own in measured[x][2]), measured)
    rows = {}
    for (name, (row, kernels, _)), found in zip(measured.items(), errors, strict=True):
        rows[name] = row | {"error": found}
        ours, peer = row["pyfuse_cl"] * 1e3, (row["peer"] or np.nan) * 1e3
        print(f"{name:19}{variant:8}{ours:8.2f}{peer:8.2f}{peer / ours:7.2f}{found:7.0e} {kernels}")
    for title, group in (("SINGLE", SINGLE), ("CHAINS", CHAINS)):
        if timed := [row for name, row in rows.items() if name in group and row["peer"]]:
            ratio = statistics.geometric_mean(x["peer"] / x["pyfuse_cl"] for x in timed)
            print(f"{title}, {variant}: {ratio:.2f} times the speed, of {len(timed)}")
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the calls to run; by default, all")
    parser.add_argument("--variants", nargs="*", choices=("plain", *VARIANTS), default=["plain"])
    parser.add_argument("--json", type=Path, help="also write the seconds to this file")
    options = parser.parse_args()
    device, has_cupy = describe_device(), importlib.util.find_spec("cupy") is not None
    names = ("cupy", "cupyx.scipy") if has_cupy and device["kind"] == "gpu" else ("numpy", "scipy")
    xp, sp = map(importlib.import_module, names)
    for package in {"scipy", names[1]}:
        for module in _MODULES:
            importlib.import_module(f"{package}.{module}")
    print(f"{device['name']}: milliseconds of pyfuse_cl and {names[1]}, ratio, error, kernels")
    shrink, chosen, rows = 1 if device["kind"] == "gpu" else 4, options.names or [*CALLS], {}
    with ThreadPoolExecutor() as pool, np.errstate(all="ignore"):
        plain = dict(zip(chosen, pool.map(lambda x: CALLS[x][0](shrink), chosen), strict=True))
        given = {
            variant: {x: own for x in chosen if (own := varied(variant, plain[x]))}
            for variant in options.variants or ("plain", *VARIANTS)
        }
        jobs = {
            variant: {x: pool.submit(CALLS[x][1], np, scipy, *own) for x, own in inputs.items()}
            for variant, inputs in given.items()
        }
        expected = {key: {x: job.result() for x, job in own.items()} for key, own in jobs.items()}
        for variant, inputs in given.items():
            rows[variant] = compare(variant, inputs, expected[variant], pool, xp, sp)
            if options.json:
                report = {"device": device, "peer": names[1], "scipy": scipy.__version__}
                options.json.write_text(json.dumps(report | {"calls": rows}, indent=1) + "\n")
    raise SystemExit(any(row["error"] > 2e-5 for own in rows.values() for row in own.values()))


if __name__ == "__main__":
    main()
