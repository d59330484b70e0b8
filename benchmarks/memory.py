"""Memory and accuracy in programs too long for the tests: python -m benchmarks.memory"""

import argparse
import gc
import json
import os
import sys
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device
from benchmarks.workloads import WORKLOADS, nbody
from pyfuse_cl.runtime import find_device, queue_of

OPS_A_TURN = 50
READINGS = 10


def all_pairs(scale):
    """Sampled rows against float64, and the bytes that each body needs."""
    bodies = round(65536 * scale)
    position, mass = WORKLOADS["nbody"].inputs(bodies)
    with pf.profile() as profile:
        forces = np.asarray(nbody(pf, pf.asarray(position), pf.asarray(mass))[0])
    rows = slice(None, None, max(bodies // 32, 1))
    d = position[None].astype("float64") - position[rows, None]
    expected = (d * (mass / ((d * d).sum(-1) + 0.01) ** 1.5)[..., None]).sum(1)
    error = float(np.abs(forces[rows] - expected).max() / np.abs(expected).max())
    right = error < 1e-5
    return {"bodies": bodies, "peak_bytes": profile.peak_bytes, "error": error, "right": right}


def long_sum(scale):
    host = np.random.default_rng(0).random(round(2**27 * scale), np.float32)
    x = pf.asarray(host)
    totals = {float(pf.sum(x)) for _ in range(5)}
    error = abs(max(totals) / float(host.sum(dtype="float64")) - 1)
    return {"values": host.size, "error": error, "right": error < 1e-5 and len(totals) == 1}


def monte_carlo(scale):
    """An estimate of pi, which must be within five standard errors."""
    points, rng = round(2**30 * scale), pf.random.default_rng(0)
    with pf.profile() as profile:
        x, y = (rng.random(points, dtype="float32") for _ in range(2))
        estimate = 4 * int(pf.count_nonzero(x * x + y * y < 1)) / points
        del x, y
    right = abs(estimate - np.pi) < 5 * (np.pi * (4 - np.pi) / points) ** 0.5
    return {"points": points, "peak_bytes": profile.peak_bytes, "pi": estimate, "right": right}


def resident_bytes():
    """Of this process now, or 0 where the system has no such file."""
    pages = Path("/proc/self/statm")
    return int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") if pages.exists() else 0


def changing_shapes(scale):
    """A million ops, in turns that each have a shape never seen before."""
    turns = round(10**6 * scale) // OPS_A_TURN
    sizes = np.random.default_rng(0).permutation(turns) + 1000
    steps = (OPS_A_TURN - 4) // 2
    total, pool = pf.zeros((), "int64"), queue_of(find_device(None)).pool
    host, device = [], []
    for part in np.array_split(sizes, READINGS):
        for size in part.tolist():
            x = pf.asarray(np.ones(size, "int32")) * 2 + 1
            for _ in range(steps):
                x = pf.maximum(x + 1, 0)
            total += pf.sum(x)
            pf.flush(total)
        gc.collect()
        host.append(resident_bytes())
        device.append(pool.owned_bytes)
    right = int(total) == (3 + steps) * int(sizes.sum())
    return {"ops": turns * OPS_A_TURN, "host_bytes": host, "device_bytes": device, "right": right}


CHECKS = {check.__name__: check for check in (changing_shapes, all_pairs, long_sum, monte_carlo)}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each size")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    if options.scale < 0.001:
        parser.error("--scale must be at least 0.001")
    results = {}
    for name in options.checks:
        results[name] = CHECKS[name](options.scale)
        print(name, results[name], flush=True)
    if options.json:
        report = {"device": describe_device(), "results": results}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(result["right"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
