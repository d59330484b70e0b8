"""Records of devices that may not be here, and ways to steer and inspect what is planned."""

import contextlib
import dataclasses
import functools
import os
import random
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import pytest

from pyfuse_cl import events
from pyfuse_cl.fusion import fusers
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.planning import Planner, helpers
from pyfuse_cl.runtime import DiskCache, driver_of, find_device, with_target
from pyfuse_cl.runtime.hardware import WATCHED_SECONDS
from pyfuse_cl.stream import dispatch, plans, tape_for
from pyfuse_cl.target import Target

ROOT = Path(__file__).parent.parent
KIB, MIB, GIB = 2**10, 2**20, 2**30
_IEEE = {"exact_division": True, "subnormals": True, "fma": True}
_DESKTOP = {**_IEEE, "longest_launch": WATCHED_SECONDS}
_INTEL = {**_DESKTOP, "subgroup_size": 16}

# docs/devices.md gives the source of each limit.
TARGETS = {
    "amd-cdna": Target(
        "gpu", "amd", 104, 256, 64 * KIB, 1024, 54 * GIB, 64 * GIB,
        float64=True, wide_atomics=True, **_DESKTOP,
    ),
    "amd-rdna": Target(
        "gpu", "amd", 96, 256, 64 * KIB, 1024, 20 * GIB, 24 * GIB, float64=True, **_DESKTOP
    ),
    "intel-arc": Target("gpu", "intel", 64, 1024, 64 * KIB, 1024, 4 * GIB, 15 * GIB, **_INTEL),
    "intel-integrated": Target(
        "gpu", "intel", 3, 256, 64 * KIB, 1024, GIB, 4 * GIB, shares_memory=True, **_INTEL
    ),
    "nvidia": Target(
        "gpu", "nvidia", 132, 1024, 48 * KIB, 32764, 19 * GIB, 78 * GIB,
        float64=True, wide_atomics=True, inline_ptx=True, tensor_cores=True, float64_mma_rows=16,
        fills_local_memory=True, **_IEEE,
    ),
    "opencl-1.2-minimum": Target("gpu", "generic", 1, 1, 32 * KIB, 1024, 128 * MIB, 512 * MIB),
}  # fmt: skip
CPU = Target("cpu", "generic", 2, 1024, 32 * KIB, 1024, GIB, 4 * GIB, 8, float64=True, **_IEEE)
SMALL_GPU = dataclasses.replace(TARGETS["amd-rdna"], compute_units=4, max_group_size=64)


def impose(target):
    """A new device on the default hardware, with `target` cut down to what that can run."""
    native = find_device(None)
    real = driver_of(native)[1]
    limits = ("max_group_size", "local_bytes", "argument_bytes", "max_buffer_bytes", "memory_bytes")
    features = ("float64", "exact_division", "subnormals", "fma", "wide_atomics", "inline_ptx")
    features += ("subgroup_size", "tensor_cores", "float64_mma_rows", "fills_local_memory")
    least = {name: min(getattr(target, name), getattr(real, name)) for name in limits + features}
    if real.inline_ptx and not least["inline_ptx"]:  # NVIDIA reports this limit for every kernel.
        least["max_group_size"] = min(least["max_group_size"], 256)
    return with_target(native, dataclasses.replace(target, **least))


imposed = functools.cache(impose)


@functools.cache
def pretend(target):
    """A device that plans for exactly `target`. Its kernels are to be read, not run."""
    return with_target(find_device(None), target)


def target_of(device):
    return driver_of(device)[1]


def plan_of(*arrays):
    ((_, plan),) = plans([x._cell for x in arrays])
    return plan


def schedules_of(plan):
    return [part.schedule for step in plan.steps for part in step.parts]


class NoPlansOnDisk(DiskCache):
    def get(self, key):
        return super().get(key) if key.endswith(".ready") else None


@contextlib.contextmanager
def forgetting_plans(device, disk=None):
    """Plans made before the block are not used in it, nor those made in it afterwards."""
    tape = tape_for(device)
    kept, fresh = tape.dispatcher, Planner(tape.queue, disk or NoPlansOnDisk())
    fusers.fuse.cache_clear()
    tape.dispatcher = dispatch.Dispatcher(tape.selector, fresh)
    try:
        yield tape.dispatcher
    finally:
        tape.dispatcher = kept
        fusers.fuse.cache_clear()


WAYS = ("default", "planned", "ready", "late", "random", "early")
"""The ways in which ops run. Users get the first. "planned" waits for every plan, and "ready" takes
none that it can do without. In the last three, plans arrive when due, by chance, or at once."""


def _no_plan(dispatcher, history, program, loss):
    return False


def _arriving(chance):
    """In place of the helpers. It takes no notice of how little a window has lost."""

    def maybe_answer(dispatcher, history, program, loss):
        due = _IS_DUE(dispatcher, history, program, loss)
        if random.SystemRandom().random() < chance:
            request = history.request
            if request is None and not program.changes_bits:
                request = history.request = helpers.Request(history.job(program, 0))
            if request is not None:
                request.blueprint = dispatcher.planner.blueprint(request.job)
                request.ended.set()
        return due

    return maybe_answer


@contextlib.contextmanager
def by_default(way):
    """Applies to the devices that are first used, or that forget their plans, in the block."""
    chance = {"early": 1, "random": 0.3}.get(way)
    is_due = _arriving(chance) if chance else _no_plan if way == "ready" else _IS_DUE
    with (
        mock.patch.multiple(dispatch.Dispatcher, always_plans=way == "planned", _is_due=is_due),
        mock.patch.object(helpers, "_most_helpers", _MOST if way == "default" else lambda _: 0),
    ):
        yield


_MOST = helpers._most_helpers
_IS_DUE = dispatch.Dispatcher._is_due


@contextlib.contextmanager
def running(device, way, disk=None):
    """A device with no plans yet, on which ops run in one of the `WAYS`."""
    tape_for(device)  # If it were first used below, it would keep that way afterwards.
    with by_default(way), forgetting_plans(device, disk) as dispatcher:
        yield dispatcher


def interpreted_launches(profile):
    return profile.kernels.get("interpreted", events.KernelTotals()).launches


@contextlib.contextmanager
def repriced(device, launches):
    """Each offered schedule costs `launches(schedule)` launches, in place of its estimate.

    This reaches, with small arrays, the schedules that the cost model keeps for large ones.
    """

    def reprice(family):
        def offers(kernel, target):
            for schedule in family.schedules(kernel, target):
                seconds = launches(schedule) * tuning_for(target).launch_seconds
                yield dataclasses.replace(schedule, seconds=seconds)

        return family if family.routine else family._replace(schedules=offers)

    changed = list(map(reprice, fusers.FAMILIES))
    with forgetting_plans(device), mock.patch.object(fusers, "FAMILIES", changed):
        yield


@contextlib.contextmanager
def without_fallbacks():
    """A kernel that the driver refuses is an error, not a warning and a more cautious plan."""
    with (
        warnings.catch_warnings(),
        mock.patch("pyfuse_cl.stream.retrying.FALLBACKS", ("as planned",)),
    ):
        warnings.simplefilter("error", RuntimeWarning)
        yield


def need(present, what):
    """A missing tool is a failure in CI, and elsewhere a skip."""
    if not present:
        report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        report(f"{what} is not installed")


def skip_on_llvmpipe(reason):
    if "llvmpipe" in find_device(None).name:
        pytest.skip(f"llvmpipe {reason}")


def run_python(*arguments, launcher=(), **variables):
    """The output of a child that can import the tests' modules."""
    path = [str(ROOT), str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")]
    finished = subprocess.run(
        [*launcher, sys.executable, *arguments],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path)), **variables},
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()
