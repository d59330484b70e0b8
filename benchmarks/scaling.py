"""Time against array size, beside NumPy on the host: where does pyfuse_cl pass it?"""

import argparse
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import pyfuse_cl as pf
from benchmarks.reference import NUMPY, TOLERANCE
from benchmarks.timing import describe_device, seconds_per_call
from benchmarks.workloads import gelu

XP = SimpleNamespace(erf=pf.special.erf)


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


def main(arguments=None):
    """Returns 1 if any result was wrong."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--largest", type=int, default=2**24, help="elements")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    results = []
    for power in range(6, options.largest.bit_length(), 2):
        results.append(result := measure(2**power))
        times = "  ".join(
            f"{p} {result[p] * 1e6:,.1f} us" for p in ("numpy", "pyfuse", "pyfuse.jit")
        )
        print(
            f"{result['elements']:>12,}  {times}{'' if result['right'] else '  WRONG'}", flush=True
        )
    if options.json:
        report = {"device": describe_device(), "results": results}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(result["right"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
