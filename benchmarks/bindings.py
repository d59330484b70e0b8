"""What a call costs with an offset or a length that it has never had, beside a repeated one."""

import argparse
import itertools
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device

BATCHES = 9


def affine(xp, x, i):
    return x[: 5000 + i] * 2 + 1


def softmax(xp, x, i):
    rows = x[: 8 * (1100 + i)].reshape(8, -1)
    powers = xp.exp(rows - rows.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def one_row(xp, x, i):
    return x.reshape(-1, 256)[i] * 2


def one_element(xp, x, i):
    x[i + 1] = x[i] * 0.5 + 1
    return x


CALLS = (affine, softmax, one_row, one_element)


def measure(call, calls):
    """Batches of each kind take turns. Each call is flushed, and each batch is waited for."""
    host = np.random.default_rng(0).standard_normal(2**20, dtype=np.float32)
    x, unseen = pf.asarray(host), itertools.count()

    def batch(numbers):
        start = time.perf_counter()
        for i in numbers:
            pf.flush(call(pf, x, i))
        pf.synchronize()
        return (time.perf_counter() - start) / calls

    batch(itertools.islice(unseen, calls))
    pf.wait_for_plans()
    new, repeated = [], []
    for _ in range(BATCHES):
        numbers = list(itertools.islice(unseen, calls))
        new.append(batch(numbers))
        repeated.append(batch([numbers[calls // 2]] * calls))
    i, host = next(unseen), np.asarray(x)
    return {
        "right": np.allclose(np.asarray(call(pf, x, i)), call(np, host, i), 1e-5, 0),
        "repeated": statistics.median(repeated),
        "new": statistics.median(new),
    }


def main(arguments=None):
    """Returns 1 if any result was wrong."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bindings", description=__doc__)
    parser.add_argument("--calls", type=int, default=200, choices=range(1, 401), metavar="1..400")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    results = {}
    for call in CALLS:
        result = results[call.__name__] = measure(call, options.calls)
        repeated, new = result["repeated"] * 1e6, result["new"] * 1e6
        line = f"{call.__name__:12} repeated {repeated:6.1f} us  new {new:6.1f} us"
        print(f"{line}  {new / repeated:.2f}x{'' if result['right'] else '  WRONG'}", flush=True)
    if options.json:
        report = {"device": describe_device(), "results": results}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(result["right"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
