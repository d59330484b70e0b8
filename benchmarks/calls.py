"""The single calls of common_calls.py, checked and then timed beside CuPy or NumPy.

With --sweep, each is also run on awkward sizes, on strided arrays and in float64.
"""

import argparse
import importlib
import importlib.util
import json
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.common_calls import CALLS
from benchmarks.timing import describe_device, seconds_per_call

TOLERANCE = {4: 1e-4, 8: 1e-9}  # of the largest value, by the bytes of a real number


def awkward(xp, arrays):
    """Each long axis less a few elements, unless it is indexed by the values of another array."""
    picked = len(arrays) == 2 and arrays[1].dtype.kind == "i"
    cut = [x[tuple(slice(n - 3 if n > 300 else n) for n in x.shape)] for x in arrays]
    return [xp.asarray(x.copy()) for x in ([arrays[0], cut[1]] if picked else cut)]


def strided(xp, arrays):
    """Every other element along the last axis."""
    return [xp.asarray(np.repeat(x, 2, axis=-1))[..., ::2] for x in arrays]


def widened(xp, arrays):
    wide = [x.astype(np.result_type(x, float)) if x.dtype.kind in "fc" else x for x in arrays]
    return plain(xp, wide)


def plain(xp, arrays):
    return [xp.asarray(x) for x in arrays]


VARIANTS = {"": plain, "awkward": awkward, "strided": strided, "float64": widened}


def is_right(actual, expected):
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(actual, expected)
    allowed = TOLERANCE[expected.real.dtype.itemsize] * np.abs(expected).max()
    return bool(np.abs(actual - expected).max() <= allowed)


def measure(function, arrays, variant, peer):
    ours, theirs = variant(pf, arrays), variant(peer, arrays)
    expected = np.asarray(getattr(peer, "asnumpy", np.asarray)(function(peer, *theirs)))
    right = is_right(np.asarray(function(pf, *ours)), expected)

    def stored():
        pf.flush(function(pf, *ours))

    time.sleep(0.2)  # NumPy's BLAS threads spin for a while after a call.
    seconds = seconds_per_call(stored, lambda _: pf.synchronize())
    with pf.profile() as profile:
        stored()
        pf.synchronize()
    other = seconds_per_call(
        lambda: function(peer, *theirs), lambda _: peer is np or peer.cuda.Device().synchronize()
    )
    kernels = {label: totals.seconds for label, totals in profile.kernels.items()}
    launches = sum(totals.launches for totals in profile.kernels.values())
    return {"pyfuse_cl": seconds, "peer": other, "launches": launches, "right": right}, kernels


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the calls to run; by default, all")
    parser.add_argument("--sweep", action="store_true", help="add the three variants of each")
    parser.add_argument("--json", type=Path, help="also write the seconds to this file")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CALLS):
        parser.error(f"unknown calls {sorted(unknown)}: choose from {list(CALLS)}")
    device = describe_device()
    on_gpu = device["kind"] == "gpu"
    peer = importlib.import_module("cupy") if on_gpu and importlib.util.find_spec("cupy") else np
    print(f"{device['name']}\n{'ms a call':28}{'pyfuse_cl':>10}{peer.__name__:>10}{'ratio':>7}")
    results = {}
    for name in options.names or CALLS:
        inputs, function = CALLS[name]
        arrays = inputs(1 if on_gpu else 4)
        for label in VARIANTS if options.sweep else [""]:
            found, kernels = measure(function, arrays, VARIANTS[label], peer)
            results.setdefault(name, {})[label] = found
            ours, theirs = found["pyfuse_cl"] * 1e3, found["peer"] * 1e3
            spent = ", ".join(f"{job[:30]} {seconds * 1e3:.2f}" for job, seconds in kernels.items())
            figures = f"{ours:10.3f}{theirs:10.3f}{ours / theirs:7.2f}"
            wrong = "" if found["right"] else " WRONG"
            print(f"{name:20}{label:8}{figures}{wrong}  {spent}", flush=True)
    if options.json:
        report = {"device": device, "peer": peer.__name__, "results": results}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if wrong := [
        name for name, own in results.items() if not all(r["right"] for r in own.values())
    ]:
        raise SystemExit(f"wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
