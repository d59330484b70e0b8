"""Sends Ctrl-C at random moments, and checks that no array is lost. It needs POSIX signals.

Some trials forget their plans first, and so are interrupted in a search or a compile.
"""

import argparse
import collections
import contextlib
import os
import random
import sys
import time
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import targets
from interrupted_programs import Trial, after

from pyfuse_cl.runtime import DiskCache, find_device, programs, queue_of

STYLES = ("flushed", "read", "lazy", "jit", "traced")
COLD_SHARE = 0.02


@contextlib.contextmanager
def from_empty_caches(way):
    device = find_device(None)
    built = queue_of(device)._programs
    with (
        targets.running(device, way),
        mock.patch.object(built, "_kernels", collections.OrderedDict()),
        mock.patch.object(programs, "_disk", mock.Mock(DiskCache, get=lambda key: None)),
    ):
        yield


def seconds_of(trial):
    start = time.perf_counter()
    trial.run(lambda _: contextlib.nullcontext())
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    count, draw = parser.parse_args().count, random.Random(0)
    os.environ.setdefault("PYFUSE_CHECKED", "1")
    trials = [Trial(style, size) for style in STYLES for size in (12, 40_000)]
    warm = [min(seconds_of(trial) for _ in range(4)) for trial in trials]
    with from_empty_caches("default"):
        cold = seconds_of(Trial("flushed", 40_000))
    arrived = collections.Counter()
    while arrived.total() < count:
        trial, seconds = draw.choice([*zip(trials, warm, strict=True)])
        if draw.random() < COLD_SHARE:
            with from_empty_caches(draw.choice(["default", "ready"])):
                fresh = Trial(trial.style, trial.size)
                arrived["from empty caches"] += fresh.run(after(draw.uniform(1e-5, cold)))
                seconds_of(fresh)
        else:
            arrived[trial.style] += trial.run(after(draw.uniform(1e-5, seconds)))
    print(f"{count} interrupts lost no array, and none was swallowed: {dict(arrived)}")


if __name__ == "__main__":
    main()
