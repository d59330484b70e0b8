"""Checks arrays of more than 2**32 elements: python -m benchmarks.huge

The input is built on the device, and repeats with a prime period, so an index that wraps at 32 bits
reads another value. Expected values come from one period, and from windows at the ends and around
2**31 and 2**32. Each large result is also summed whole, against a closed form.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device

PERIOD = 251
WINDOW = 1000
ONE_PERIOD = np.arange(PERIOD, dtype=np.uint8)


def values_at(positions):
    return (positions % PERIOD).astype(np.uint8)


def sums_before(stops, period=ONE_PERIOD):
    """The sum of the first `stops` elements of a sequence that repeats `period`."""
    running = np.concatenate([[0], np.cumsum(period, dtype=np.int64)])
    return stops // len(period) * running[-1] + running[stops % len(period)]


def windows(size):
    centres = {0, size // 2, size, *(mark for mark in (2**31, 2**32) if mark < size)}
    return [(max(centre - WINDOW, 0), min(centre + WINDOW, size)) for centre in sorted(centres)]


def matches(result, expected_at, repeat=PERIOD):
    """Whether a vector is right in each window, and in its sum. It repeats every `repeat`."""
    pf.flush(result)
    for start, stop in windows(result.size):
        got, expected = np.asarray(result[start:stop]), expected_at(np.arange(start, stop))
        if got.dtype != expected.dtype or not np.array_equal(got, expected):
            return False
    total = sums_before(result.size, expected_at(np.arange(repeat)))
    return int(pf.sum(result, dtype=pf.int64)) == total


def as_rows(x):
    return x[: x.size // PERIOD * PERIOD].reshape(-1, PERIOD)


def check_elementwise(x):
    def signed(values):
        return values.astype(np.int8) * 3 - 7

    yield "uint8 from arange", matches(x, values_at)
    yield "int8 arithmetic", matches(signed(x), lambda at: signed(values_at(at)))
    yield "bool comparison", matches(x > 99, lambda at: values_at(at) > 99)
    yield (
        "reversed view",
        matches(x[::-1] ^ x, lambda at: values_at(x.size - 1 - at) ^ values_at(at)),
    )
    yield (
        "broadcast row",
        matches((as_rows(x) + pf.asarray(ONE_PERIOD)).reshape(-1), lambda at: values_at(at) * 2),
    )


def check_reductions(x):
    rows = x.size // PERIOD
    yield "sum", int(x.sum()) == sums_before(x.size)
    yield "count_nonzero", int(pf.count_nonzero(x)) == sums_before(x.size, ONE_PERIOD > 0)
    columns = np.asarray(as_rows(x).sum(axis=0))
    yield "column sums", np.array_equal(columns, ONE_PERIOD.astype(np.uint64) * rows)
    each_row = np.uint64(sums_before(PERIOD))
    yield "row sums", matches(as_rows(x).sum(axis=1), lambda at: np.full(at.shape, each_row))
    marked, place = x.copy(), x.size - 5
    marked[place] = 255
    pf.flush(marked)
    yield "argmax after a write", (int(marked.argmax()), int(marked.max())) == (place, 255)
    yield "any and all", bool((marked == 255).any()) and not bool((marked != 255).all())


def check_scans(x):
    # The running sum wraps in uint8, so it repeats too.
    yield (
        "cumulative_sum",
        matches(
            pf.cumulative_sum(x, dtype=pf.uint8),
            lambda at: sums_before(at + 1).astype(np.uint8),
            repeat=PERIOD * 256,
        ),
    )
    along_rows = pf.cumulative_sum(as_rows(x), axis=1, dtype=pf.uint8).reshape(-1)
    yield (
        "cumulative_sum of rows",
        matches(along_rows, lambda at: sums_before(at % PERIOD + 1).astype(np.uint8)),
    )


def check_gathers(x):
    scattered = np.random.default_rng(0).integers(-x.size, x.size, 100_000)
    positions = np.concatenate([scattered, *(np.arange(*window) for window in windows(x.size))])
    taken = np.asarray(x[pf.asarray(positions)])
    yield "gather from it", np.array_equal(taken, values_at(positions % x.size))
    table = np.random.default_rng(1).integers(-128, 128, PERIOD, dtype=np.int8)
    yield "gather by it", matches(pf.take(pf.asarray(table), x), lambda at: table[values_at(at)])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--elements", type=int, default=2**32 + 2**20 + 3)
    parser.add_argument("--json", type=Path, help="write the results here, after each check")
    options = parser.parse_args(arguments)
    if options.elements < PERIOD:
        parser.error(f"--elements must be at least {PERIOD}")

    results = {}
    report = {"device": describe_device(), "elements": options.elements, "right": results}
    print(f"{options.elements:,} elements on {report['device']['name']}", flush=True)
    start = time.perf_counter()
    x = (pf.arange(options.elements) % PERIOD).astype(pf.uint8)
    pf.flush(x)
    for checks in (check_elementwise, check_reductions, check_scans, check_gathers):
        for name, right in checks(x):
            results[name] = bool(right)
            verdict = "right" if right else "WRONG"
            print(f"{time.perf_counter() - start:5.1f} s  {name:<24} {verdict}", flush=True)
            if options.json:
                options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
