"""Runs seeded random programs against NumPy, each planned for a random target.

Usage: python scripts/fuzz.py FIRST_SEED COUNT. It needs the `dev` extra. A failure prints its seed,
which fixes the program, the target and the prices, and the program as a script.
"""

import argparse
import contextlib
import dataclasses
import random
import sys
import traceback
import zlib
from pathlib import Path
from unittest import mock

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "tests")]

import random_programs  # noqa: E402
import targets  # noqa: E402

import pyfuse_cl as pf  # noqa: E402


def random_target(chance):
    if chance.random() < 0.35:
        own = {"native_floats": chance.choice([4, 8, 16])}
        base = targets.CPU
    else:
        own = {"max_group_size": chance.choice([1, 8, 32, 64, 64, 192, 256, 1024])}
        base = chance.choice(list(targets.TARGETS.values()))
    return dataclasses.replace(
        base,
        compute_units=chance.choice([1, 2, 4, 24, 132]),
        argument_bytes=chance.choice([512, 1024, 4096]),
        **own,
    )


def arbitrary_prices(seed):
    """Nearly every legal merge pays, and any schedule may win, short of one that takes minutes."""

    def launches(schedule):
        traits = (seed, type(schedule).__name__, schedule.phases, schedule.group_size)
        traits += (len(schedule.kernel.expressions), f"{schedule.seconds:.6g}")
        return 1 + zlib.crc32(repr(traits).encode()) / 2**32 + 100 * (schedule.seconds > 0.05)

    return launches


def check(seed, length=24):
    """Runs one program. Two seeds in three ignore the cost model, to reach rare schedules."""
    chance = random.Random(seed)
    device = targets.impose(random_target(chance))
    target = targets.target_of(device)
    with contextlib.ExitStack() as stack:
        stack.enter_context(targets.without_fallbacks())
        if seed % 3:
            stack.enter_context(targets.repriced(device, arbitrary_prices(seed)))
        if chance.random() < 0.4:  # Small arrays are left pending, as large ones would be.
            stack.enter_context(mock.patch("pyfuse_cl.stream.selection.DEFERRED_FROM_BYTES", 16))
        if chance.random() < 0.2:  # A short program meets the limit on pending ops.
            stack.enter_context(mock.patch("pyfuse_cl.stream.tape.PENDING_OPS", 5))
            stack.enter_context(mock.patch("pyfuse_cl.stream.tape.MOST_PENDING_OPS", 10))
        stack.enter_context(pf.Stream(device))
        try:
            random_programs.check(
                seed,
                length,
                modes=chance.choices(["fused", "unreordered", "unfused"], [17, 2, 1]),
                exact_division=target.exact_division,
                float64=target.float64,
                large=chance.random() < 0.25,
                folding=chance.random() < 0.5,
            )
        except AssertionError as failure:
            failure.add_note(repr(target))
            raise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--length", type=int, default=24, help="lines in each program")
    arguments = parser.parse_args()
    failed = []
    for done, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
        try:
            check(seed, arguments.length)
        except AssertionError:
            failed.append(seed)
            traceback.print_exc()
        if done % 25 == 0 or done == arguments.count:
            print(f"{done} programs, {len(failed)} failed: {failed}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
