"""Compiles the benchmarks' kernels and fuzzed programs' with Intel's and AMD's GPU compilers.

It needs no GPU, but the `dev` extra and the Debian packages that docs/devices.md lists. For each
record it prints the kernels that fail, spill or pass the local memory, and the longest launch by
the cost model. The exit status is 1 if a kernel fails or passes a limit.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "tests")]

import dry_runs  # noqa: E402
import numpy as np  # noqa: E402
import random_programs  # noqa: E402
import targets  # noqa: E402
import vendor_compilers  # noqa: E402

import pyfuse_cl as pf  # noqa: E402
import pyfuse_cl.special  # noqa: E402
from benchmarks import common_calls, whole_programs  # noqa: E402
from benchmarks.workloads import WORKLOADS  # noqa: E402
from scripts.fuzz import FAMILY_OF_SEED  # noqa: E402

SETS = ("workloads", "calls", "programs")
LONGEST_SECONDS = 0.2
# Their lengths or their loops depend on values, so they really run, on the default device.
NEED_VALUES = {"unique", "weighted_bincount", "particles_in_cells", "group_by_group"}
NEED_VALUES |= {"conjugate_gradient", "orbits_with_a_log", "ragged_rows"}
# Untouched pages cost nothing.
ZEROS = SimpleNamespace(
    standard_normal=np.zeros, integers=lambda low, high, shape: np.zeros(shape, np.int64)
)


def put(array, index, value):
    array[index] = value
    return array


def uploaded(host):
    """Narrowed, as a user must on a device with no float64."""
    if not targets.target_of(pf.zeros(0).device).float64:
        host = host.astype({"d": "f", "D": "F"}.get(host.dtype.char, host.dtype), copy=False)
    return pf.asarray(host)


def narrowing():
    return SimpleNamespace(**vars(pf) | {"asarray": lambda host: uploaded(np.asarray(host))})


def workload(own):
    xp = SimpleNamespace(**vars(pf) | {"erf": pf.special.erf, "put": put})
    inputs = [uploaded(np.zeros(shape, own.dtype)) for shape in own.shapes(own.gpu_size)]
    pf.flush(*own.run(xp, *inputs))


def call(name):
    inputs, function = common_calls.CALLS[name]
    with mock.patch.object(common_calls, "RNG", common_calls.RNG if name in NEED_VALUES else ZEROS):
        hosts = inputs(16 if name in NEED_VALUES else 1)
    pf.flush(function(pf, *map(uploaded, hosts)))


def fuzzed(seed, target):
    features = {"exact_division": target.exact_division, "float64": target.float64}
    family = FAMILY_OF_SEED[seed % len(FAMILY_OF_SEED)]
    lines = random_programs.generate(
        seed, 24, large=seed % 3 == 0, folding=seed % 7 < 3, family=family, **features
    )
    names = {}
    exec(random_programs.script(lines).rpartition("\ncompare(")[0], names)
    try:
        random_programs.results(names["program"], pf)
    except (IndexError, TypeError, ValueError) as error:
        # A mask selects nothing here, so a later line may not fit.
        print(f"seed {seed} ended early: {error}", flush=True)


def programs(sets, seeds, target):
    """A name, a way of running and a function for each."""
    if "workloads" in sets:
        yield from ((name, "planned", partial(workload, own)) for name, own in WORKLOADS.items())
    if "calls" in sets:
        yield from ((name, "planned", partial(call, name)) for name in common_calls.CALLS)
    if "programs" in sets:
        for own in whole_programs.STEPS + whole_programs.LOOPS:
            yield own.__name__, "default", lambda own=own: pf.flush(own(narrowing()))
    yield from ((f"seed {seed}", "planned", partial(fuzzed, seed, target)) for seed in seeds)


def survey(record, sets, seeds):
    """Whether all is within the limits."""
    target, usages, count, faults, longest = targets.TARGETS[record], {}, 0, 0, (0, "")
    for name, way, run in programs(sets, seeds, target):
        device = targets.impose(target) if name in NEED_VALUES else dry_runs.dry_device(target)
        with dry_runs.watching(device, way) as seen:
            run()
        count += 1
        longest = max(longest, (max(seen.seconds, default=0), name))
        new = {kernel: text for kernel, text in seen.sources.items() if kernel not in usages}
        try:
            found = vendor_compilers.usage(record, new)
        except vendor_compilers.CompileError as error:
            print(f"{record}, {name}: {error}", flush=True)
            faults += 1
            continue
        usages |= found
        for kernel, usage in found.items():
            faults += usage.local_bytes > target.local_bytes
            if usage.spilled or usage.local_bytes > target.local_bytes:
                print(f"{record}, {name}: {kernel} {usage}", flush=True)
    widths = dict(sorted(Counter(usage.simd for usage in usages.values()).items()))
    print(
        f"{record}: {count} programs, {len(usages)} kernels, {faults} faults, "
        f"{sum(usage.spilled > 0 for usage in usages.values())} spill. SIMD widths {widths}. "
        f"At most {max((own.local_bytes for own in usages.values()), default=0):,} local bytes. "
        f"The longest launch is {longest[0] * 1e3:.0f} ms, in {longest[1]}.",
        flush=True,
    )
    return not faults and longest[0] <= LONGEST_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    records = list(vendor_compilers.CHIPS)
    parser.add_argument("--records", nargs="+", choices=records, default=records)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS, help="of benchmarks")
    parser.add_argument(
        "--fuzzed", type=int, default=1000, help="programs, shared among the records"
    )
    arguments = parser.parse_args()
    for record in arguments.records:
        if packages := vendor_compilers.missing(record):
            parser.error(f"{record} needs {packages}")
    warnings.simplefilter("ignore")  # of zeros, and of float64 on a device with none
    step = len(arguments.records)
    passed = [
        survey(record, arguments.sets, range(first, arguments.fuzzed, step))
        for first, record in enumerate(arguments.records)
    ]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
