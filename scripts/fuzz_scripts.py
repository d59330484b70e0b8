"""Runs seeded random whole scripts against NumPy, with the default settings, in the checked mode.

They run in batches, each a process: through `pyfuse_cl`, `run` or `run --check`, and now and then
on a device with little memory. A failure prints its batch's seeds, and the script.
"""

import argparse
import collections
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "tests")]

import random_scripts  # noqa: E402

from pyfuse_cl.runtime import driver_of, find_device  # noqa: E402


def outcome(seeds, float64):
    chance = random.Random(seeds[0])
    (route,) = chance.choices(list(random_scripts.ROUTES), [5, 4, 1])
    memory = random_scripts.SMALL_MEMORY * (chance.random() < 0.15)
    if route != "plain" and chance.random() < 0.3:
        memory = random_scripts.TINY_MEMORY
    try:
        return route, random_scripts.check(seeds, route, float64=float64, memory=memory)
    except random_scripts.Mismatch as failure:
        print(failure, flush=True)
        return "failed", 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--batch", type=int, default=10, help="scripts in each process")
    parser.add_argument("--jobs", type=int, default=1, help="processes at once")
    options, device = parser.parse_args(), find_device(None)
    seeds = range(options.first, options.first + options.count)
    batches = [seeds[at : at + options.batch] for at in range(0, len(seeds), options.batch)]
    counts, launches = collections.Counter(), 0
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        found = pool.map(outcome, batches, [driver_of(device)[1].float64] * len(batches))
        for batch, (route, launched) in zip(batches, found, strict=True):
            counts[route] += len(batch)
            launches += launched
            print(f"{device.name}: {dict(counts)}, {launches:,} launches", flush=True)
    return bool(counts["failed"])


if __name__ == "__main__":
    sys.exit(main())
