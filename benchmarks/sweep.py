"""Look for cliffs: `sum` and softmax over shapes of equal size, as a share of copy bandwidth."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.reference import TOLERANCE, spread_rows
from benchmarks.table import caption, markdown
from benchmarks.timing import copy_bandwidth, describe_device, seconds_per_call

ROW_LENGTHS = (3, 8, 17, 100, 1000, 4096, 30_000, 1_000_000)
LAYOUTS = {"axis 1": (False, 1), "axis 0": (False, 0), "T axis 0": (True, 0), "T axis 1": (True, 1)}


def total(xp, x, axis):
    return xp.sum(x, axis=axis, keepdims=True)


def softmax(xp, x, axis):
    e = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return e / xp.sum(e, axis=axis, keepdims=True)


OPERATIONS = {"sum": total, "softmax": softmax}


def is_right(operation, host, result, axis):
    """Compare some whole lines along the axis with float64."""
    lines = spread_rows(host.shape[1 - axis], max(2, min(64, 2**20 // host.shape[axis])))
    index = (slice(None), lines) if axis == 0 else (lines, slice(None))
    expected = operation(np, host[index].astype(np.float64), axis)
    return bool(np.allclose(result[index], expected, rtol=TOLERANCE["float32"], atol=0))


def measure(operation, host, x, axis, bandwidth):
    def call():
        result = operation(pf, x, axis)
        pf.flush(result)
        return result

    with pf.profile() as counted:
        result = np.asarray(call())
    seconds = seconds_per_call(call, lambda _: pf.synchronize())
    return {
        "seconds": seconds,
        "launches": counted.launches,
        "share_of_copy": (host.nbytes + result.nbytes) / seconds / bandwidth,
        "right": is_right(operation, host, result, axis),
    }


def main(arguments=None):
    """Returns 1 if any result was wrong."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--elements", type=int, help="default: 2**26 on a GPU, 2**24 on a CPU")
    parser.add_argument("--rows", type=int, nargs="+", default=ROW_LENGTHS, help="row lengths")
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=list(OPERATIONS))
    parser.add_argument("--json", type=Path, help="write the results here, after each shape")
    options = parser.parse_args(arguments)
    device = describe_device()
    elements = options.elements or (2**26 if device["kind"] == "gpu" else 2**24)
    if not all(0 < length <= elements for length in options.rows):
        parser.error(f"row lengths must lie between 1 and {elements}")

    bandwidth, results = copy_bandwidth(), []
    report = {"device": device, "copy_bytes_per_second": bandwidth, "results": results}
    columns = [(name, layout) for name in options.operations for layout in LAYOUTS]
    print(f"{caption(report)} Share of that, and (launches):\n")
    print(markdown(["Shape", *(f"{name} {layout}" for name, layout in columns)], []), flush=True)
    values = np.random.default_rng(0).random(elements, dtype=np.float32)
    for length in options.rows:
        host = values[: elements // length * length].reshape(-1, length)
        x, cells = pf.asarray(host), []
        for name, layout in columns:
            transposed, axis = LAYOUTS[layout]
            views = (host.T, x.T) if transposed else (host, x)
            result = measure(OPERATIONS[name], *views, axis, bandwidth)
            results.append({"operation": name, "shape": host.shape, "layout": layout, **result})
            verdict = "" if result["right"] else " WRONG"
            cells.append(f"{result['share_of_copy']:.0%} ({result['launches']}){verdict}")
        print(f"| {len(host):,} x {length:,} | {' | '.join(cells)} |", flush=True)
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(result["right"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
