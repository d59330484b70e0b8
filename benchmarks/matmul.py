"""Square matrix products in three precisions, beside a peer: python -m benchmarks.matmul

On an NVIDIA GPU the peer is cuBLAS through torch, with TF32 off, if torch is installed. Otherwise
it is NumPy on the host, which has no fast float16.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device, seconds_per_call

# Shares of the largest value. A float16 result is rounded once, from a float32 sum.
TOLERANCES = {"float64": 1e-13, "float32": 1e-5, "float16": 2**-11 + 1e-5}
CHECKED_ROWS = 257


def run_pyfuse(left, right):
    """The product, and the seconds that one takes. So for the peers below."""
    left, right = pf.asarray(left), pf.asarray(right)

    def call():
        pf.flush(product := left @ right)
        return product

    return np.asarray(call()), seconds_per_call(call, lambda _: pf.synchronize())


def run_numpy(left, right):
    return left @ right, seconds_per_call(lambda: left @ right, lambda _: None)


def cublas_runner():
    try:
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False

    def run_cublas(left, right):
        left, right = torch.from_numpy(left).cuda(), torch.from_numpy(right).cuda()
        product = (left @ right).cpu().numpy()
        return product, seconds_per_call(lambda: left @ right, lambda _: torch.cuda.synchronize())

    return run_cublas


def measure(runners, size, dtype):
    factors = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(dtype)
    rows = np.unique(np.linspace(0, size - 1, CHECKED_ROWS).astype(int))
    expected = factors[0][rows].astype(np.float64) @ factors[1].astype(np.float64)
    results = {}
    for name, run in runners.items():
        product, seconds = run(*factors)
        error = float(np.abs(product[rows] - expected).max() / np.abs(expected).max())
        right = product.dtype == dtype and error <= TOLERANCES[dtype]
        teraflops = 2 * size**3 / seconds / 1e12
        results[name] = {"seconds": seconds, "teraflops": teraflops, "error": error, "right": right}
        verdict = "" if right else " WRONG"
        print(f"{dtype} {name:<7} {teraflops:8.3f} TFLOP/s, error {error:.1e}{verdict}", flush=True)
    return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", type=int, help="by default 4096 on a GPU, and 1024 on a CPU")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    if options.size is not None and options.size < 1:
        parser.error("--size must be positive")
    device = describe_device()
    size = options.size or (4096 if device["kind"] == "gpu" else 1024)
    cublas = cublas_runner() if device["vendor"] == "nvidia" else None
    peer = "cublas" if cublas else "numpy"

    print(f"{size} x {size} x {size} on {device['name']}", flush=True)
    report = {"device": device, "size": size}
    for dtype in TOLERANCES:
        if pf.zeros(1).dtype == "float64" or dtype != "float64":
            other = {} if dtype == "float16" and not cublas else {peer: cublas or run_numpy}
            report[dtype] = measure({"pyfuse": run_pyfuse} | other, size, dtype)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(report[dtype]["pyfuse"]["right"] for dtype in TOLERANCES if dtype in report))


if __name__ == "__main__":
    sys.exit(main())
