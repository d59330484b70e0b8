"""Each branch of each template is rendered, built and run on awkward sizes."""

import dataclasses

import dry_runs
import kernel_cases
import numpy as np
import pytest
import targets
from kernel_cases import CASES, DTYPES

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device

PORTABLE_GPU = dataclasses.replace(targets.SMALL_GPU, max_group_size=256)
NARROW_GPU = dataclasses.replace(targets.SMALL_GPU, max_group_size=32)
EVERY_DTYPE = ("flat", "along", "across", "scan-along", "matmul")


@pytest.fixture(params=["cpu", "gpu", "portable-gpu"])
def schedule_device(request):
    """The default device under its own schedule and the other kind's, and with no vendor's path."""
    native = find_device(None)
    if request.param == "portable-gpu":
        if not targets.target_of(native).inline_ptx:
            pytest.skip("the default device has no vendor's path to turn off")
        return targets.imposed(PORTABLE_GPU)
    if targets.target_of(native).kind == request.param:
        return native
    return targets.imposed(targets.CPU if request.param == "cpu" else PORTABLE_GPU)


def dtypes_for(name, target, thorough):
    """Each template meets every dtype, and each branch float32 and, if `thorough`, one other."""
    unsuited = CASES[name].unsuited + "d" * (not target.float64)
    first, *others = [dtype for dtype in DTYPES if dtype.char not in unsuited]
    if name in EVERY_DTYPE:
        return [first, *others]
    others = others or [first]
    other = others[list(CASES).index(name) % len(others)]
    return [other] if CASES[name].wide else [first, other][: 1 + thorough]


@pytest.mark.parametrize("name", CASES)
def test_the_intended_schedule_gives_numpys_values(schedule_device, name, thorough):
    device = schedule_device
    if name.startswith("matmul-4x") and targets.target_of(device).kind == "gpu":
        device = targets.imposed(NARROW_GPU)
    target = targets.target_of(device)
    if not CASES[name].suits(target):
        pytest.skip("this schedule is for another kind of device")
    for dtype in dtypes_for(name, target, thorough):
        kernel_cases.check(name, device, dtype, slice(None if dtype == "f" else -1, None))


@pytest.mark.parametrize("name", ["along", "along-split", "kept", "scan-along", "shared-folds"])
@pytest.mark.sampled(3)
def test_teams_that_shuffle_in_subgroups_give_numpys_values(name):
    device = targets.imposed(dataclasses.replace(PORTABLE_GPU, subgroup_size=16))
    if not targets.target_of(device).subgroup_size:
        pytest.skip("the default device has no subgroups of Intel's")
    for dtype in "fl" if name == "kept" else "flb":
        with dry_runs.watching(device) as seen:
            kernel_cases.check(name, device, dtype)
        assert "intel_sub_group_shuffle" in "".join(seen.sources.values())


@pytest.mark.parametrize("name", ["along", "along-split", "across", "across-split"])
def test_nan_infinity_and_ties_survive_each_way_of_combining(schedule_device, name):
    case, target = CASES[name], targets.target_of(schedule_device)
    with kernel_cases.forcing(case, schedule_device):
        *_, (host,) = kernel_cases.inputs(case, target, np.dtype("float32"))
        for planted in ([np.nan] * 2, [np.inf, -np.inf], [-np.inf] * 2, None):
            x = host.copy() if planted else np.full_like(host, np.inf)
            line = x[0] if "along" in name else x[:, 0]
            line[[len(line) // 2, -1]] = planted or np.inf
            results, _ = kernel_cases.planned(case, [x])
            pf.flush(*results)
            with np.errstate(invalid="ignore"):
                for got, wanted in zip(results, case.run(np, x), strict=True):
                    np.testing.assert_array_equal(np.asarray(got), wanted)


@pytest.mark.parametrize("group_size", [1, 2, 4])
def test_a_mask_selects_from_a_broadcast_value_in_tiny_groups(group_size):
    device = targets.imposed(dataclasses.replace(targets.SMALL_GPU, max_group_size=group_size))
    with pf.Stream(device):
        for size in (1, 5, 3000):
            mask = np.arange(size) % 3 == 0
            values = pf.broadcast_to(pf.asarray([7], "float32"), (size,))
            assert values[pf.asarray(mask)].tolist() == [7] * mask.sum()


def test_many_parts_of_a_product_are_added_up_in_slices():
    device = targets.imposed(dataclasses.replace(PORTABLE_GPU, compute_units=16))
    if not CASES["matmul-split-finely"].suits(targets.target_of(device)):
        pytest.skip("the default device's work-groups are too small")
    kernel_cases.check("matmul-split-finely", device, "float32")


def test_only_a_long_sweep_with_much_arithmetic_has_wider_vectors():
    tuned = (("heavy_widening", 2),)
    device = targets.imposed(dataclasses.replace(targets.SMALL_GPU, compute_units=1, tuned=tuned))
    with targets.without_fallbacks(), pf.Stream(device):
        for size, turns, width in [(2**16 + 7, 20, 8), (2**16, 1, 4), (2**10, 20, 4)]:
            pf.flush(x := pf.asarray(host := np.arange(size, dtype="float32")))
            for _ in range(turns):
                x, host = abs(x) - 3, abs(host) - 3
            (schedule,) = targets.schedules_of(targets.plan_of(x))
            assert schedule.sweep.width == width
            np.testing.assert_array_equal(np.asarray(x), host)


@pytest.mark.parametrize("dtype", "fd")
def test_division_by_a_scalar_has_numpys_bits_whether_or_not_it_is_a_power_of_two(dtype):
    device, info = targets.imposed(PORTABLE_GPU), np.finfo(dtype)
    target = targets.target_of(device)
    if not (target.exact_division and target.subnormals and target.float64):
        pytest.skip("the default device does not divide exactly")
    powers = [1, 2, 0.125, info.tiny, info.tiny / 2, 1 / info.tiny, 2 / info.tiny, 0, np.inf]
    host = np.array([*powers, info.max, 3 * info.smallest_subnormal, 0.1, -7, np.nan] * 5, dtype)
    with targets.without_fallbacks(), pf.Stream(device), np.errstate(all="ignore"):
        x = pf.asarray(host)
        for divisor in np.array([*powers, *np.negative(powers), 3, np.nan], dtype):
            got, wanted = np.asarray(x / divisor), host / divisor
            np.testing.assert_array_equal(got, wanted)
            assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()
