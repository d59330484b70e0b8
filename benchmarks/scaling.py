"""Time against array size, beside NumPy on the host: where does pyfuse_cl pass it?"""

import argparse
import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import pyfuse_cl as pf
from benchmarks.reference import NUMPY, TOLERANCE
from benchmarks.timing import describe_device, seconds_per_call
from benchmarks.workloads import gelu
from pyfuse_cl.report.demo import wave

XP = SimpleNamespace(erf=pf.special.erf)
WAVE_STEPS = 200
LARGEST_WAVE = 2**18


def measure_wave(size):
    """A whole program, with its upload and download."""
    host = np.random.default_rng(0).standard_normal((math.isqrt(size),) * 2, dtype=np.float32)
    runs = {
        "numpy": lambda: wave(host, WAVE_STEPS),
        "pyfuse": lambda: np.asarray(wave(pf.asarray(host), WAVE_STEPS)),
    }
    right = np.array_equal(*[run() for run in runs.values()])
    seconds = {peer: seconds_per_call(run, lambda _: None) for peer, run in runs.items()}
    return {"elements": size, "right": right, **seconds}


def measure(size):
    host = np.random.default_rng(0).standard_normal(size, dtype=np.float32)
    x, jitted = pf.asarray(host), pf.jit(lambda a: gelu(XP, a))
    (expected,) = gelu(NUMPY, host.astype(np.float64))
    error = np.abs(np.asarray(jitted(x)[0]) - expected).max() / np.abs(expected).max()
    return {
        "elements": size,
        "right": bool(error <= TOLERANCE["float32"]),
        "numpy": seconds_per_call(lambda: gelu(NUMPY, host), lambda _: None),
        "pyfuse": seconds_per_call(lambda: pf.flush(*gelu(XP, x)), lambda _: pf.synchronize()),
        "pyfuse.jit": seconds_per_call(lambda: jitted(x), lambda _: pf.synchronize()),
    }


def shown(name, result):
    peers = [peer for peer in ("numpy", "pyfuse", "pyfuse.jit") if peer in result]
    times = "  ".join(f"{peer} {result[peer] * 1e6:,.1f} us" for peer in peers)
    print(f"{name} {result['elements']:>12,}  {times}", "WRONG" * (not result["right"]), flush=True)
    return result


def main(arguments=None):
    """Returns 1 if any result was wrong."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--largest", type=int, default=2**24, help="elements")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    report = {"device": describe_device(), "results": [], "wave": []}
    for power in range(6, options.largest.bit_length(), 2):
        report["results"].append(shown("GELU", measure(2**power)))
    for power in range(6, min(options.largest, LARGEST_WAVE).bit_length(), 2):
        report["wave"].append(shown("wave", measure_wave(2**power)))
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(result["right"] for result in report["results"] + report["wave"]))


if __name__ == "__main__":
    sys.exit(main())
