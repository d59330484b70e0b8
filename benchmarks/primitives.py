"""Sorting, selection, counting and random numbers, checked and then timed beside CuPy or NumPy.

python -m benchmarks.primitives [--log-size 26] [--peer numpy] [NAME ...]
"""

import argparse
import importlib
import importlib.util
import json
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device, seconds_per_call

BINS = 1000
LONG_CALL_SECONDS = 0.2  # NumPy has nothing to warm up, so a call this long is timed once


def cases(xp, data):
    """The same calls for any library, on inputs that are already on its device."""
    x, mask, labels = map(xp.asarray, data)
    rng = xp.random.default_rng(0)
    stable = {"stable": True} if xp is np else {}  # CuPy's sorts always are
    return {
        "sort": lambda: xp.sort(x),
        "argsort": lambda: xp.argsort(x, **stable),
        "sort_rows": lambda: xp.sort(x.reshape(-1, 256)),
        "nonzero": lambda: xp.nonzero(mask)[0],
        "mask_read": lambda: x[mask],
        "bincount": lambda: xp.bincount(labels),
        "standard_normal": lambda: rng.standard_normal(x.size),
        "standard_normal_f32": lambda: rng.standard_normal(x.size, dtype=np.float32),
    }


def is_normal(sample):
    """Whether the mean, the variance and the tails are within five standard errors."""
    error, tail = 5 / sample.size**0.5, 0.0026997960632601866
    return (
        abs(sample.mean(dtype=float)) < error
        and abs(sample.var(dtype=float) - 1) < error * 2**0.5
        and abs(np.mean(np.abs(sample) > 3) - tail) < error * tail**0.5
    )


def time_ours(call):
    """Seconds a call, and the profile of one. Each result is stored, not just the last."""

    def stored():
        pf.flush(call())

    seconds = seconds_per_call(stored, lambda _: pf.synchronize())
    with pf.profile() as profile:
        stored()
        pf.synchronize()
    return seconds, profile


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the cases to run; by default, all")
    parser.add_argument("--log-size", type=int, default=26, help="2**this elements, from 8 up")
    installed = "cupy" if importlib.util.find_spec("cupy") else "numpy"
    parser.add_argument("--peer", choices=("cupy", "numpy"), default=installed)
    parser.add_argument("--json", type=Path, help="also write the seconds to this file")
    options = parser.parse_args()
    peer, size = importlib.import_module(options.peer), 2**options.log_size
    on_host = peer is np
    rng = np.random.default_rng(0)
    x = rng.random(size, np.float32) * 2 - 1
    data = x, x > 0, rng.integers(0, BINS, size, np.int32)
    ours, theirs = cases(pf, data), cases(peer, data)
    if unknown := set(options.names) - set(ours):
        parser.error(f"unknown cases {sorted(unknown)}: choose from {list(ours)}")

    print(f"{pf.zeros(1).device.name}, 2**{options.log_size} elements, milliseconds a call")
    print(f"{'':20}{'pyfuse_cl':>10}{options.peer:>10}{'ratio':>7}  kernels (launches, ms)")
    wrong, measured = [], {}
    for name in options.names or ours:
        actual = np.asarray(ours[name]())
        start = time.perf_counter()
        expected = theirs[name]()
        other = time.perf_counter() - start
        if name.startswith("standard_normal"):
            right = is_normal(actual)
        else:
            right = np.array_equal(actual, expected if on_host else expected.get())
        if not right:
            wrong.append(name)
            print(f"{name:20}{'WRONG':>10}", flush=True)
            continue
        seconds, profile = time_ours(ours[name])
        if not on_host:
            other = seconds_per_call(theirs[name], lambda _: peer.cuda.Device().synchronize())
        elif other < LONG_CALL_SECONDS:
            other = seconds_per_call(theirs[name], lambda _: None)
        kernels = ", ".join(
            f"{label} ({totals.launches}, {totals.seconds * 1e3:.3f})"
            for label, totals in profile.kernels.items()
        )
        measured[name] = {"pyfuse_cl": seconds, options.peer: other}
        figures = f"{seconds * 1e3:10.3f}{other * 1e3:10.3f}{seconds / other:7.2f}"
        print(f"{name:20}{figures}  {kernels}", flush=True)
    if options.json:
        report = {"device": describe_device(), "size": size, "seconds": measured, "wrong": wrong}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if wrong:
        raise SystemExit(f"wrong results: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
