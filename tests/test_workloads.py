"""Each reference workload is right against float64, in few kernels, and plans nothing once warm."""

from types import SimpleNamespace

import numpy as np
import pytest
import targets
from precision import need_dtype

import pyfuse_cl as pf
from benchmarks import reference, workloads
from benchmarks.workloads import WORKLOADS
from pyfuse_cl.fusion.fusers.staged import StagedSchedule

XP = SimpleNamespace(
    **{name: getattr(pf, name) for name in (*reference.FUNCTIONS, "cumulative_sum")},
    erf=pf.special.erf,
    put=reference.put,
)
# A round size and an odd one.
SIZES = {
    "gelu": (64, 37),
    "gelu_interleaved": (64, 37),
    "gelu_small": (1024, 1021),
    "black_scholes": (2**18, 100_003),
    "mean_squared_error": (2**20, 300_007),
    "softmax": (512, 301),
    "residual_layer_norm": (1024, 601),
    "standardize_columns": (16384, 5003),
    "heat": (256, 131),
    "nbody": (1024, 301),
    "nearest_centroid": (8192, 3001),
    "mandelbrot": (128, 67),
    "adam": (12, 11),
    "dense_gelu": (256, 131),
    "running_energy": (2**20, 300_007),
}


def allowed_launches(name, plan, target):
    schedules = targets.schedules_of(plan)
    splits = sum(isinstance(s, StagedSchedule) and s.teams.splits > 1 for s in schedules)
    return WORKLOADS[name].kernels + splits + (name == "dense_gelu" and target.kind == "cpu")


@pytest.mark.parametrize("odd", [False, True], ids=["round", "odd"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_is_right_within_its_launches_and_then_steady(device, name, odd):
    workload, target = WORKLOADS[name], targets.target_of(device)
    need_dtype(workload.dtype)
    hosts = workload.inputs(SIZES[name][odd])
    for _ in range(2):
        arrays = [pf.asarray(host) for host in hosts]
        with targets.without_fallbacks(), pf.profile() as profile:
            results = workload.run(XP, *arrays)
            allowed = allowed_launches(name, targets.plan_of(*results), target)
            pf.flush(*results)
        assert 0 < profile.launches <= allowed
    assert (profile.searches, profile.compiles, profile.host_calls) == (0, 0, 0)
    expected = reference.expected_results(name, hosts)
    error = reference.error_of(name, [np.asarray(result) for result in results], expected)
    assert reference.is_right(name, error), error


def placeholder(shape, dtype):
    """An array that counts as stored, with no memory behind it."""
    x = pf.empty(shape, dtype=dtype)
    x._cell.value.operation = None
    return x


@pytest.mark.parametrize("target_name", ["amd-rdna", "intel-integrated", "nvidia", "cpu"])
def test_at_full_size_every_workload_is_planned_within_its_launches(target_name):
    target = targets.TARGETS.get(target_name, targets.CPU)
    for name, workload in WORKLOADS.items():
        if target.float64 or workload.dtype != "float64":
            roomy = target.kind == "gpu" and target.max_buffer_bytes > 2**30
            shapes = workload.shapes(workload.gpu_size if roomy else workload.cpu_size)
            with pf.Stream(targets.pretend(target)):
                arrays = [placeholder(shape, workload.dtype) for shape in shapes]
                plan = targets.plan_of(*workload.run(XP, *arrays))
                del arrays
            launches = sum(len(step.parts[0].schedule.phases) for step in plan.steps)
            assert launches <= allowed_launches(name, plan, target), name


def test_an_unrelated_op_splits_gelu_only_in_program_order(device):
    hosts = WORKLOADS["gelu_interleaved"].inputs(37)

    def kernels_of_gelu(**options):
        with pf.Stream(**options):
            results = workloads.gelu_interleaved(XP, *map(pf.asarray, hosts))
            kernels = [
                schedule.kernel for schedule in targets.schedules_of(targets.plan_of(*results))
            ]
            del results
        return sum(kernel.window[-1].size == hosts[0].size for kernel in kernels)

    assert kernels_of_gelu() == 1
    assert kernels_of_gelu(reorder=False) == 2
    assert kernels_of_gelu(fuse=False) == 5


def test_all_pairs_need_memory_in_step_with_the_bodies(device):
    bodies = 65536
    position, mass = map(pf.asarray, WORKLOADS["nbody"].inputs(bodies))
    plan = targets.plan_of(*workloads.nbody(XP, position, mass))
    stored = [plan.window[n].nbytes for s in plan.steps for p in s.parts for n in p.block.outputs]
    scratch = [size for schedule in targets.schedules_of(plan) for size in schedule.scratch]
    assert sum(stored + scratch) <= 256 * bodies

    with pf.profile() as profile:
        pf.flush(*workloads.nbody(XP, position[:4096], mass[:4096]))
    assert profile.peak_bytes <= 1024 * 4096


def test_a_long_float32_sum_is_accurate_and_repeats_to_the_bit(device):
    # Views of one block stand for 2**27 values, so that the test needs little memory.
    host = np.random.default_rng(0).random(2**20 + 2**7, "float32")
    x = pf.asarray(host)
    rows = pf.broadcast_to(x[: 2**20], (2**7, 2**20)) + x[2**20 :, None]
    exact = 2**7 * host[: 2**20].sum(dtype="float64") + 2**20 * host[2**20 :].sum(dtype="float64")
    rows = rows.reshape(-1) if device.kind == "gpu" else rows
    totals = {float(pf.sum(rows)) for _ in range(2)}
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(exact, rel=1e-5)
    assert float(pf.sum(pf.full(2**27, 0.1, "float32"))) == pytest.approx(0.1 * 2**27, rel=1e-5)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_variance_near_ten_thousand_is_accurate_and_repeats_to_the_bit(device, axis):
    host = np.random.default_rng(0).normal(10_000, 1, (70_001, 30)).astype("float32")
    host = host.T.copy() if axis == 1 else host
    first, second = (np.asarray(pf.var(pf.asarray(host), axis=axis)) for _ in range(2))
    assert first.tobytes() == second.tobytes()
    np.testing.assert_allclose(first, host.var(axis, "float64"), rtol=1e-3)


@pytest.mark.parametrize("shape", [(2**22,), (2**18, 8)])
def test_a_long_scan_and_a_long_product_are_accurate(device, shape):
    x = pf.asarray(np.full(shape, 0.1, "float32"))
    exact = np.cumsum(np.full(shape, np.float32(0.1), "float64"), axis=0)
    np.testing.assert_allclose(np.asarray(pf.cumulative_sum(x, axis=0)), exact, rtol=1e-5)
    np.testing.assert_allclose(np.asarray(x.T @ x), exact.flat[-1] * 0.1, rtol=1e-5)
