"""Runs seeded random programs against NumPy, each planned for a random target.

Usage: python scripts/fuzz.py FIRST_SEED COUNT [--loops | --bits | --jit | --grids | --scipy
| --lifted | --turns] [--family NAME]. It needs the `dev` extra. A failure prints its seed, which
fixes the program, the target and the prices, and the program as a script.
"""

import argparse
import contextlib
import dataclasses
import os
import random
import sys
import traceback
import zlib
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "tests")]

import jit_programs  # noqa: E402
import numpy as np  # noqa: E402
import random_loops  # noqa: E402
import random_programs  # noqa: E402
import random_python_loops  # noqa: E402
import random_scipy  # noqa: E402
import random_turns  # noqa: E402
import stencil_programs  # noqa: E402
import targets  # noqa: E402

import pyfuse_cl as pf  # noqa: E402
from pyfuse_cl import thresholds  # noqa: E402
from pyfuse_cl.fusion.fusers import elementwise, marching, transposing  # noqa: E402
from pyfuse_cl.stream import cutting, limits, tape_for  # noqa: E402

FAMILY_OF_SEED = ("real", "real", "real", "complex", "float16")
OTHER_WAYS = ("ready", "ready", "random", "early")
# The ready-made kernels take seconds to build for each new target.
READY_TARGETS = (targets.CPU, targets.SMALL_GPU)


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


@contextlib.contextmanager
def random_conditions(seed, chance, is_ready=False):
    """A stream on a random target. Two seeds in three ignore costs, to reach rare schedules."""
    target = random_target(chance)
    if is_ready:
        units = target.compute_units
        target = dataclasses.replace(READY_TARGETS[target.kind == "gpu"], compute_units=units)
    if seed % 4 == 1:  # Small arrays take several launches, as large ones do under a watchdog.
        target = dataclasses.replace(target, longest_launch=(1e-6, 4e-6)[seed // 4 % 2])
    device = targets.impose(target)
    with contextlib.ExitStack() as stack:
        stack.enter_context(targets.without_fallbacks())
        if seed % 3:
            stack.enter_context(targets.repriced(device, arbitrary_prices(seed)))
        if seed % 5 < 3:  # Small arrays are offered the kernels for large ones.
            stack.enter_context(mock.patch.object(marching, "LEAST_CELLS", 0))
            stack.enter_context(mock.patch.object(transposing, "LEAST_POINTS", 0))
            stack.enter_context(mock.patch.multiple(elementwise, LONG_SWEEP=0, HEAVY_WORK=0))
        if chance.random() < 0.4:  # Small arrays are left pending, as large ones would be.
            stack.enter_context(mock.patch("pyfuse_cl.thresholds.RECOMPUTED_BYTES", 16))
        if chance.random() < 0.2:  # A short program meets the limit on pending ops.
            limit = chance.choice([5, 150])
            stack.enter_context(mock.patch("pyfuse_cl.stream.limits.PENDING_OPS", limit))
            tape_for(device).limit = limit
        stack.enter_context(pf.Stream(device))
        try:
            yield device
        except AssertionError as failure:
            failure.add_note(repr(targets.target_of(device)))
            raise


def check(seed, length=24, family="real"):
    """Runs one program with no loops: as planned, and every other time in a second way."""
    chance = random.Random(seed)
    with random_conditions(seed, chance) as device:
        target = targets.target_of(device)
        modes = chance.choices(["fused", "unreordered", "unfused"], [17, 2, 1])
        lines = random_programs.generate(
            seed,
            length,
            exact_division=target.exact_division,
            float64=target.float64,
            large=chance.random() < 0.25,
            folding=chance.random() < 0.5,
            family=family,
        )
        run(seed, lines, device, "planned", modes)
    if chance.random() < 1 / 2 and target.float64:
        with random_conditions(seed, chance, True) as device:
            run(seed, lines, device, chance.choice(OTHER_WAYS))


def noisy(shape, dtype, seed, *bounds):
    """Floats whose sums round, with zeros of both signs among them."""
    values = random_programs.data(shape, dtype, seed, *bounds)
    noise = np.random.default_rng(seed).uniform(-1, 1, shape)
    return (values * noise).astype(dtype) if values.dtype.kind in "fc" else values


def check_bits(seed, length=16, family="real"):
    """Runs one program four times over, with plans that arrive never, by chance and at once."""
    chance = random.Random(seed)
    features = {"large": chance.random() < 0.25, "folding": chance.random() < 0.5}
    price = chance.choice([1e-5, 1e-4, 1e-3, 1])
    with random_conditions(seed, chance, True) as device:
        features["float64"] = targets.target_of(device).float64
        lines = random_programs.generate(seed, length, family=family, **features)
        for place in reversed(range(len(lines))):  # The generator's own sums are seldom long.
            name, _, _ = lines[place].partition(" = ")
            if name.isidentifier() and chance.random() < 0.3:
                lines.insert(place + 1, f"read({-place - 1}, ({name} * np.float32(1.1)).sum())")
        found = {}
        for way in ("late", "random", "early"):
            limits.submit_oldest(tape_for(device))
            with (
                mock.patch.multiple(thresholds, PLANNING_SECONDS=price, LOADING_SECONDS=0),
                targets.running(device, way),
            ):
                found[way] = [random_programs.bits_of(lines, noisy) for _ in range(4)]
            differing = [
                key for turn, own in zip(found[way], found["late"], strict=True)
                for key in turn if turn[key] != own.get(key)
            ]  # fmt: skip
            assert not differing, f"seed {seed}, {way}, at {differing}:\n" + "\n".join(lines)


def check_loops(seed, length=3, family="real"):
    """Runs one program of loops in every way, and then again from the plans that it stored."""
    with random_conditions(seed, random.Random(seed), True) as device:
        lines = random_loops.generate(seed, length, targets.target_of(device).float64, family)
        for way in ("ready", "random"):
            run(seed, lines, device, way)
        with mock.patch.multiple(cutting, WINDOW_OPS=160, _PIECE_WEIGHT=64):  # quick to compile
            disk = {}
            run(seed, lines, device, "planned", disk=disk)
            with pf.profile() as again:
                run(seed, lines, device, "planned", disk=disk)
            assert not again.searches, f"seed {seed} did not find its stored plans"
        run(seed, lines, device, "default")


def check_jit(seed):
    """Runs one function whose captured state changes, jitted and plainly."""
    found = jit_programs.differences(seed)
    assert not found, f"seed {seed} differs under jit, as (place, jitted, plain): {found}"


def check_grids(seed):
    """Runs one program of stencil steps on several grids, which share plans where they can."""
    chance, program = random.Random(seed), stencil_programs.random_steps(seed)
    most = chance.choice([64, 256, 1024])
    target = dataclasses.replace(targets.TARGETS["nvidia"], max_group_size=most)
    device = targets.impose(dataclasses.replace(target, compute_units=chance.choice([1, 4, 132])))
    sides, dtype = chance.choice([(90, 600), (40, 40, 70)]), chance.choice("fhei")
    with (
        mock.patch.object(marching, "LEAST_CELLS", 0),
        targets.without_fallbacks(),
        targets.running(device, "planned"),
        targets.repriced(device, lambda s: 1 if s.template == "marching.mako" else 1.4),
        pf.Stream(device),
    ):
        for _ in range(5):
            shape = [chance.randint(9, side) for side in sides]
            hosts = np.random.default_rng(seed).uniform(-99, 99, (2, *shape)).astype(dtype)
            pf.flush(*(results := program(pf, *map(pf.asarray, hosts))))
            for got, wanted in zip(results, program(np, *hosts), strict=True):
                np.testing.assert_array_equal(np.asarray(got), wanted, f"seed {seed}, {shape}")


def check_scipy(seed):
    """Runs one chain of SciPy's functions, as planned or on the ready-made kernels."""
    chance, is_ready = random.Random(seed), seed % 2 == 1
    with random_conditions(seed, chance, is_ready) as device:
        if targets.target_of(device).float64:
            with targets.running(device, chance.choice(OTHER_WAYS) if is_ready else "planned"):
                return random_scipy.check(seed)
    return False


def check_lifted(seed):
    """Runs one Python loop with CPython, and lifted. Returns how any of its turns were."""
    ways = random_python_loops.check(seed).ways
    return ["lifted", *ways] if ways else []


def check_turns(seed):
    """Runs one loop on large arrays with CPython, and with its launches repeated."""
    return ["repeated"] if random_turns.check(seed)[0] else []


def run(seed, lines, device, way, modes=("fused",), disk=None):
    stand_in = None if disk is None else SimpleNamespace(get=disk.get, put=disk.__setitem__)
    # What an earlier run left would count towards this one's limits.
    limits.submit_oldest(tape_for(device))
    with targets.running(device, way, stand_in):
        try:
            random_programs.check_lines(seed, lines, modes)
        except AssertionError as failure:
            failure.add_note(f"The way of running was {way!r}.")
            raise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--loops", action="store_true", help="draw programs of loops")
    kinds.add_argument("--bits", action="store_true", help="compare the two tiers' bits")
    kinds.add_argument("--jit", action="store_true", help="draw jitted functions with state")
    kinds.add_argument("--grids", action="store_true", help="draw stencil steps with edges")
    kinds.add_argument("--scipy", action="store_true", help="draw chains of SciPy's functions")
    kinds.add_argument("--lifted", action="store_true", help="draw Python loops, and lift them")
    kinds.add_argument("--turns", action="store_true", help="draw loops whose launches repeat")
    parser.add_argument("--family", choices=random_programs.FAMILIES, help="draw only these dtypes")
    parser.add_argument("--length", type=int, help="lines in each program, or in each loop")
    arguments = parser.parse_args()
    os.environ.setdefault("PYFUSE_CHECKED", "1")
    kinds = {"jit": check_jit, "grids": check_grids, "scipy": check_scipy, "lifted": check_lifted}
    kinds["turns"] = check_turns
    special = next((own for name, own in kinds.items() if getattr(arguments, name)), None)
    if special and (arguments.family or arguments.length):
        parser.error("--jit, --grids, --scipy, --lifted and --turns take no --family or --length")
    one = check_loops if arguments.loops else check_bits if arguments.bits else check
    failed, ways = [], Counter()
    for done, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
        try:
            if arguments.lifted or arguments.turns:
                ways.update(special(seed))
            elif special:
                special(seed)
            else:
                family = arguments.family or FAMILY_OF_SEED[seed % len(FAMILY_OF_SEED)]
                one(seed, *filter(None, [arguments.length]), family=family)
        except AssertionError:
            failed.append(seed)
            traceback.print_exc()
        if done % 25 == 0 or done == arguments.count:
            print(f"{done} programs, {len(failed)} failed: {failed}", *ways.items(), flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
