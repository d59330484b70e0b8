"""Compares drawn calls of `pyfuse_cl.numpy` with NumPy's, with the device forced.

    PYTHONPATH=.:tests python tests/differential/drop_in.py FIRST_SEED COUNT [NAME ...]

No departure is excused there, but for rounding and what NumPy leaves open.
"""

import collections
import contextlib
import functools
import sys

import numpy as np
import scipy.special
import survey
from comparison import Call
from departures import departure_of

import pyfuse_cl as pf
import pyfuse_cl.numpy
from pyfuse_cl.hybrid import policy

LEFT_OPEN = (
    "The result is sorted throughout",
    "The values are sorted",
    "NaNs are numbered in the order in which they come",
    "complex NaNs stands for all",
    "which of its parts are infinite and which NaN",
    "the reciprocal of an integer zero is 0",
    "is cast to an integer as",
)

NOT_COMPARED = (
    "random.",  # NumPy draws these itself.
    "ndarray.compress",  # NumPy's own compiled methods raise for a mask of another class.
    "ndarray.flat",
)


def _kinds(found):
    """Where the results have arrays, and where scalars of which class."""
    if isinstance(found, list | tuple):
        return [type(found).__name__, *map(_kinds, found)]
    if isinstance(found, bytes):
        return "bytes"
    return "array" if isinstance(found, pyfuse_cl.numpy.ndarray) else np.dtype(type(found)).name


class DropInCall(Call):
    def function(self, xp):
        if self.name.startswith("special."):
            return functools.reduce(getattr, self.name.split("."), scipy)
        return super().function(xp)

    def record(self):
        self.theirs, self.ours = self.run(np), self.run(pyfuse_cl.numpy)
        return self

    def difference(self, values=True, seen=np.asarray):
        """An error must be NumPy's, come from the call itself, and leave the arrays as it does."""
        theirs, ours = self.theirs, self.ours
        if type(ours.error) is not type(theirs.error):
            return f"error: {ours.error!r:.200} for {theirs.error!r:.200}"
        if _kinds(ours.result) != _kinds(theirs.result):
            return f"class: {_kinds(ours.result)} for {_kinds(theirs.result)}"
        if self.name in ("linalg.eigh", "linalg.svd"):  # The signs of their vectors are open.
            seen = np.abs
        return self._compare(seen if values else None)


@contextlib.contextmanager
def forced():
    policy.reset(1)
    try:
        yield
    finally:
        policy.reset()


def unexcused(calls, values=True):
    for call in calls:
        if not (call.name.startswith(NOT_COMPARED[0]) or call.name in NOT_COMPARED):
            call = DropInCall(call.name, call.text, call.seed, call.draw).record()
            if how := call.difference(values):
                known = departure_of(call, how)
                if not (known and known.text in LEFT_OPEN):
                    yield f"{call}\n    {how}"


def main():
    options, calls = survey.command_line(__doc__)
    counts = collections.Counter()
    with survey.on_a_new_device(options.way, options.optimised), forced(), pf.profile() as profile:
        for found in unexcused(calls, not options.no_values):
            counts[found.partition(",")[0]] += 1
            print(found, flush=True)
    print(f"{counts.total()} calls differ. The device made {profile.launches} launches.")
    sys.exit(bool(counts))


if __name__ == "__main__":
    main()
