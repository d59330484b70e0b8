"""Calls every public function with absurd integers, and prints each call that takes long.

    PYTHONPATH=.:tests python tests/differential/absurd_calls.py FIRST_SEED COUNT [NAME ...]

It is a process of its own so that it can watch its memory, and end with the device still busy.
"""

import collections
import contextlib
import os
import re
import resource
import signal
import sys

import numpy as np
from comparison import REFUSALS, arrays_in
from drawn_arguments import AbsurdDraw
from survey import command_line, on_a_new_device

import pyfuse_cl as pf

MOST_SECONDS = 5  # of the processor, a compile among them
MOST_BYTES = 2**29


class Overrun(BaseException):
    pass


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


@contextlib.contextmanager
def _watched():
    ticks, ceiling = iter(range(10 * MOST_SECONDS)), _peak_bytes() + MOST_BYTES

    def check(*_):
        if next(ticks, None) is None or _peak_bytes() > ceiling:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise Overrun

    signal.signal(signal.SIGPROF, check)
    signal.setitimer(signal.ITIMER_PROF, 0.1, 0.1)
    try:
        yield
        check()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _outcome(call, values):
    try:
        with _watched():
            outcome = call.run(pf)
            if outcome.error is not None:
                raise outcome.error
            for x in arrays_in([outcome.result, outcome.arrays]) if values else ():
                np.asarray(x)
    except (*REFUSALS, MemoryError):
        return "refused"
    except (Exception, Overrun) as error:
        print(f"{call}\n    crash: {error!r}", flush=True)
        return "failed"
    return "answered"


def main():
    options, calls = command_line(__doc__, AbsurdDraw)
    with on_a_new_device(options.way, options.optimised):
        absurd = (call for call in calls if re.search(r"\d{13}", call.text))
        counts = collections.Counter(_outcome(call, not options.no_values) for call in absurd)
    print(*[f"{count} {outcome}" for outcome, count in sorted(counts.items())], sep=", ")
    sys.stdout.flush()
    os._exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
