"""Compares drawn calls of every public function with NumPy's, for as long as is wanted.

    PYTHONPATH=.:tests python tests/differential/survey.py FIRST_SEED COUNT [NAME ...]

Each seed is one call of each function. A difference is printed as the text of its call, and the
exit status says whether any is missing from docs/numpy.md.
"""

import argparse
import collections
import contextlib
import fnmatch
import itertools
import os
import sys

import targets
from call_patterns import PATTERNS
from comparison import Call
from departures import departure_of
from drawn_arguments import Draw

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of

BATCH = 200


@contextlib.contextmanager
def on_a_new_device(way="ready", optimised=False):
    """Kernels that run once on a few elements spend most of their time in the optimiser."""
    device = targets.impose(targets.target_of(find_device(None)))
    if not optimised:
        queue_of(device)._programs._options[False] += " -cl-opt-disable"
    with targets.running(device, way), pf.Stream(device):
        yield


def differences(calls, values=True):
    """Each call with its difference. Calls are recorded in batches, which share a compile."""
    calls = iter(calls)
    while batch := [call.record() for call in itertools.islice(calls, BATCH)]:
        if values:
            with contextlib.suppress(Exception):  # An array that failed says so when it is read.
                pf.flush(*[x for call in batch for x in call.arrays_to_read()])
        yield from [(call, call.difference(values)) for call in batch]


def command_line(usage, draw=Draw):
    """The options, and the calls that they ask for."""
    parser = argparse.ArgumentParser(description=usage.partition("\n")[0])
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("names", nargs="*", default=["*"], help="such as 'linalg.*'")
    parser.add_argument("--way", choices=targets.WAYS, default="ready")
    parser.add_argument("--optimised", action="store_true", help="compile as for users: slower")
    parser.add_argument("--no-values", action="store_true", help="read no result, which is quicker")
    options = parser.parse_args()
    os.environ.setdefault("PYFUSE_CHECKED", "1")
    names = [n for n in PATTERNS if any(fnmatch.fnmatchcase(n, glob) for glob in options.names)]
    seeds = range(options.first, options.first + options.count)
    return options, (Call.drawn(name, seed, draw) for name in names for seed in seeds)


def main():
    options, calls = command_line(__doc__)
    counts = collections.Counter()
    with on_a_new_device(options.way, options.optimised):
        for call, difference in differences(calls, not options.no_values):
            if difference is None:
                counts["agree" if call.theirs.error is None else "refused by both"] += 1
            elif departure := departure_of(call, difference):
                counts[f"listed: {departure.text:.70}"] += 1
            else:
                counts["not listed"] += 1
                print(f"{call}\n    {difference}", flush=True)
    print(f"{counts.total()} calls")
    for outcome, count in counts.most_common():
        print(f"{count:8} {outcome}")
    sys.exit(bool(counts["not listed"]))


if __name__ == "__main__":
    main()
