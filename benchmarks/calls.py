"""The single calls of common_calls.py, checked and then timed beside CuPy or NumPy.

With --sweep, each is also run on awkward sizes, on strided arrays and in float64.
"""

import argparse
import importlib
import importlib.util
import json
import multiprocessing
import time
import traceback
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.common_calls import CALLS
from benchmarks.timing import describe_device, seconds_per_call

TOLERANCE = {4: 1e-4, 8: 1e-9}  # of the largest value, by the bytes of a real number
TIME_LIMIT = 120  # seconds to prepare a call, and to time it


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


def prepare(function, arrays, variant, peer):
    """Checks a call, which compiles it. Returns the function that times it."""
    ours, theirs = variant(pf, arrays), variant(peer, arrays)
    try:
        expected = function(peer, *theirs)
    except NotImplementedError:  # CuPy's interp takes no strides.
        theirs = [x.copy() for x in theirs]
        expected = function(peer, *theirs)
    expected = np.asarray(getattr(peer, "asnumpy", np.asarray)(expected))
    right = is_right(np.asarray(function(pf, *ours)), expected)

    def stored():
        pf.flush(function(pf, *ours))

    def measure():
        if peer is np:
            time.sleep(0.2)  # Its BLAS threads spin for a while after a call.
        seconds = seconds_per_call(stored, lambda _: pf.synchronize())
        with pf.profile() as profile:
            stored()
            pf.synchronize()
        other = seconds_per_call(
            lambda: function(peer, *theirs),
            lambda _: peer is np or peer.cuda.Device().synchronize(),
        )
        kernels = {label: totals.seconds for label, totals in profile.kernels.items()}
        launches = sum(totals.launches for totals in profile.kernels.values())
        return {"pyfuse_cl": seconds, "peer": other, "launches": launches, "right": right}, kernels

    stored()
    pf.synchronize()
    return measure


def print_line(name, label, found, kernels):
    ours, theirs = found["pyfuse_cl"] * 1e3, found["peer"] * 1e3
    spent = ", ".join(f"{job[:30]} {seconds * 1e3:.3f}" for job, seconds in kernels.items())
    wrong = "" if found["right"] else " WRONG"
    print(f"{name:20}{label:8}{ours:10.3f}{theirs:10.3f}{ours / theirs:7.2f}{wrong}  {spent}")


def run_call(name, labels, peer_name, scale, all_prepared, alone):
    """In a process of its own. No call is timed while another is being prepared or timed."""
    inputs, function = CALLS[name]
    try:
        arrays, peer = inputs(scale), importlib.import_module(peer_name)
        timers = {label: prepare(function, arrays, VARIANTS[label], peer) for label in labels}
    finally:
        all_prepared.wait()
    with alone:
        return {label: timer() for label, timer in timers.items()}


def run_together(names, *arguments):
    """Yields each call's name and measurements, or None for those of one that failed."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as shared, context.Pool(len(names)) as pool:
        turns = shared.Barrier(len(names), timeout=TIME_LIMIT), shared.Lock()
        runs = [pool.apply_async(run_call, (name, *arguments, *turns)) for name in names]
        for run in runs:
            run.wait(TIME_LIMIT)
        for name, run in zip(names, runs, strict=True):
            try:
                yield name, run.get(0)
            except Exception:
                traceback.print_exc()
                yield name, None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the calls to run; by default, all")
    parser.add_argument("--sweep", action="store_true", help="add the three variants of each")
    parser.add_argument("--jobs", type=int, default=1, help="calls to check and compile at once")
    parser.add_argument("--json", type=Path, help="also write the seconds to this file")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CALLS):
        parser.error(f"unknown calls {sorted(unknown)}: choose from {list(CALLS)}")
    if options.jobs < 1:
        parser.error("--jobs must be positive")
    device = describe_device()
    on_gpu = device["kind"] == "gpu"
    peer = "cupy" if on_gpu and importlib.util.find_spec("cupy") else "numpy"
    print(f"{device['name']}\n{'ms a call':28}{'pyfuse_cl':>10}{peer:>10}{'ratio':>7}")
    names, labels = options.names or list(CALLS), list(VARIANTS) if options.sweep else [""]
    results = {}
    for first in range(0, len(names), options.jobs):
        some = names[first : first + options.jobs]
        for name, measured in run_together(some, labels, peer, 1 if on_gpu else 4):
            for label, (found, kernels) in (measured or {}).items():
                results.setdefault(name, {})[label] = found
                print_line(name, label, found, kernels)
        if options.json:
            report = {"device": device, "peer": peer, "results": results}
            options.json.write_text(json.dumps(report, indent=2) + "\n")
    right = [name for name, own in results.items() if all(r["right"] for r in own.values())]
    if wrong := [name for name in names if name not in right]:
        raise SystemExit(f"wrong or failed: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
