"""Time and memory for ten times a loop's turns, each run in a new process after `doctor`.

The loops are those of whole_programs.py and a few that are hard to plan, on arrays of a fixed size.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.caches import new_caches
from benchmarks.programs import is_right
from benchmarks.startup import in_new_process
from benchmarks.timing import describe_device
from benchmarks.whole_programs import noise
from pyfuse_cl.runtime import find_device, queue_of


def sweep_along_rows(xp, turns):
    d, ratio = noise(xp, 1000, 1000), xp.zeros((1000, 1000))
    for turn in range(turns):
        i = 1 + turn % 999
        pivot = 4 - ratio[i - 1]
        ratio[i] = 1 / pivot
        d[i] = (d[i] - d[i - 1]) / pivot + 1
    return d


def shrinking_triangle(xp, turns):
    start = noise(xp, 400, 400) + 100 * xp.eye(400)
    for turn in range(turns):
        if not (k := turn % 399):
            a = start.copy()
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= xp.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


def element_by_element(xp, turns):
    u = noise(xp, 60, 60)
    for turn in range(turns):
        i, j = 1 + turn // 58 % 58, 1 + turn % 58
        u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
    return u


def window_by_window(xp, turns):
    images, filters = noise(xp, 16, 40, 40, 4), noise(xp, 3, 3, 4, 8)
    out = xp.zeros((16, 38, 38, 8))
    for turn in range(turns):
        i, j = turn // 38 % 38, turn % 38
        out[:, i, j] += (images[:, i : i + 3, j : j + 3, :, None] * filters).sum(axis=(1, 2, 3))
    return out


def ragged_rows(xp, turns):
    ends = xp.cumsum(1 + xp.arange(2000) * 7 % 40)
    values, out = noise(xp, 50_000), xp.zeros(2000)
    for turn in range(turns):
        i = 1 + turn % 1999
        out[i] += xp.linalg.norm(values[int(ends[i - 1]) : int(ends[i])])
    return out


def group_by_group(xp, turns):
    table = noise(xp, 100_000, 16)
    group = (xp.abs(table[:, 0]) * 1e4).astype(int) % 365
    return xp.stack([table[group == turn % 365].std(axis=0) for turn in range(turns)])


def reshaped_transposes(xp, turns):
    x = noise(xp, 6, 10)
    for _ in range(turns):
        x = x.T.reshape(6, 10) + 1
    return x


def stack_of_pending(xp, turns):
    x = noise(xp, 100)
    return xp.stack([x * turn for turn in range(turns)])


def unread_log(xp, turns):
    x, log = noise(xp, 1000), xp.zeros(turns)
    for turn in range(turns):
        x = x * 0.999 + 0.001
        log[turn] = x.sum()
        if float(x[turn % 1000]) > 100:
            break
    return log


TURNS = {
    sweep_along_rows: 10_000,
    shrinking_triangle: 2000,
    element_by_element: 30_000,
    window_by_window: 5000,
    ragged_rows: 6000,
    group_by_group: 365,
    reshaped_transposes: 1000,
    stack_of_pending: 1000,
    unread_log: 3000,
}


def resident_bytes():
    """At its peak. None where the system does not say."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(x.split()[1]) * 1024 for x in lines if x.startswith("VmHWM")), None)


def timed(name, turns):
    loop, start = globals()[name], time.perf_counter()
    result = np.asarray(loop(pf, turns))
    return {
        "turns": turns,
        "seconds": time.perf_counter() - start,
        "host_bytes": resident_bytes(),
        "device_bytes": queue_of(find_device(None)).pool.owned_bytes,
        "right": is_right(result, loop(np, turns)),
    }


def measure(name, turns):
    code = f"import json, benchmarks.growth as g; print(json.dumps(g.timed({name!r}, {turns})))"
    with new_caches() as caches:
        return in_new_process(code, **caches)


def main(arguments=None):
    """Returns 1 if any result was wrong."""
    turns_of = {loop.__name__: turns for loop, turns in TURNS.items()}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--loops", nargs="+", choices=turns_of, default=list(turns_of))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the turns")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    results = {}
    for name in options.loops:
        turns = max(1, round(turns_of[name] * options.scale))
        few, many = results[name] = [measure(name, turns), measure(name, 10 * turns)]
        line = f"{name:20} {turns:7,} turns {few['seconds']:5.2f} s, ten times as many "
        line += f"{many['seconds']:5.2f} s ({many['seconds'] / few['seconds']:.1f}x)"
        for side in ("host", "device"):
            line += f"  {side} MiB " + " ".join(
                f"{(own[f'{side}_bytes'] or 0) / 2**20:.0f}" for own in (few, many)
            )
        print(line + "  WRONG" * (not few["right"] or not many["right"]), flush=True)
    if options.json:
        report = {"device": describe_device(), "results": results}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(run["right"] for runs in results.values() for run in runs))


if __name__ == "__main__":
    sys.exit(main())
