"""New work runs at once, repeated work gets a plan, and neither a clock nor a cache moves a bit."""

import numpy as np
import pytest
import targets
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from benchmarks import growth, programs
from pyfuse_cl import thresholds
from pyfuse_cl.planning import planner
from pyfuse_cl.runtime import DiskCache, find_device
from pyfuse_cl.stream.dispatch import Dispatcher
from scripts import fuzz

needs_float64 = pytest.mark.skipif(
    not targets.target_of(find_device(None)).float64, reason="the device has no float64"
)


@needs_float64
@pytest.mark.parametrize("name", programs.PROGRAMS)
@pytest.mark.sampled(2)
def test_a_whole_program_is_right_after_little_planning(name):
    program = programs.PROGRAMS[name]
    with targets.running(find_device(None), "default"), pf.profile() as profile:
        result = np.asarray(program(pf))
    assert programs.is_right(result, program(np))
    assert profile.launches > 0
    assert profile.searches <= 30


@needs_float64
@pytest.mark.parametrize("loop", growth.TURNS)
def test_ten_times_the_turns_need_few_more_searches(loop):
    searches = []
    for turns in (100, 1000):
        with targets.running(find_device(None), "default"), pf.profile() as profile:
            assert programs.is_right(np.asarray(loop(pf, turns)), loop(np, turns))
        searches.append(profile.searches)
    # The host holds all of the elements that one loop reads, so it may launch nothing.
    assert profile.launches > 0 or loop is growth.element_by_element
    assert searches[1] <= searches[0] + 8


def test_joining_a_thousand_large_arrays_builds_no_kernel_of_a_thousand_inputs(device):
    x = pf.asarray(np.arange(20_000, dtype="int32"))
    with targets.running(device, "default") as dispatcher:
        joined = np.asarray(pf.stack([x + n for n in range(1000)]))
        pf.wait_for_plans()
    assert_array_equal(joined, np.arange(20_000) + np.arange(1000)[:, None])
    plans = [own for entry in dispatcher.histories.values() for own in entry.plans]
    assert 0 < len(plans) <= 6
    assert all(
        len(block.members) < 100 for own in plans for block in own.blueprint.partition.blocks
    )


def varied(x, number):
    for bit in range(8):
        x = x + 3 if number >> bit & 1 else x ^ 5
    return x


def test_work_that_never_repeats_is_never_planned(device):
    host = np.arange(100, dtype="int32")
    x = pf.asarray(host)
    with targets.running(device, "default") as dispatcher, pf.profile() as profile:
        for number in range(200):
            assert_array_equal(np.asarray(varied(x, number)), varied(host, number))
    assert (profile.searches, profile.launches) == (0, 200)
    assert not any(own.request for own in dispatcher.histories.values())


def kernels_of(call):
    with pf.profile() as profile:
        call()
    return list(profile.kernels), profile.searches


def test_with_no_helper_a_window_is_planned_once_it_has_lost_the_price(device, monkeypatch):
    monkeypatch.setattr(thresholds, "PLANNING_SECONDS", 0.002)
    host = np.arange(100, dtype="int32")
    x = pf.asarray(host)
    with targets.running(device, "late"):
        found = [
            kernels_of(lambda: assert_array_equal(x * 3 + 1, host * 3 + 1)) for _ in range(999)
        ]
    assert found[0] == found[9] == (["interpreted"], 0)
    assert found[-1] == (["multiply+add"], 0)
    assert sum(searches for _, searches in found) == 1


def test_a_stored_plan_serves_the_first_call_unless_it_is_damaged_or_of_other_code(
    tmp_path, monkeypatch
):
    x = pf.asarray([1, 2, 3], "int32")
    disk = DiskCache(subfolder=str(tmp_path / "plans"))

    def first_call():
        with targets.running(x.device, "late", disk):
            found = kernels_of(lambda: assert_array_equal(x * 2 + 1, [3, 5, 7]))
            pf.wait_for_plans()
        return found

    ready, planned = (["interpreted"], 0), (["multiply+add"], 0)
    assert (first_call(), first_call()) == (ready, planned)
    (file,) = disk.folder.glob("*.plan")
    file.write_bytes(file.read_bytes()[:-9])
    assert (first_call(), first_call()) == (ready, planned)
    monkeypatch.setattr(planner, "code_digest", lambda: "another version")
    assert (first_call(), first_call()) == (ready, planned)


def test_a_plan_for_a_float_sum_is_taken_on_the_same_turn_with_cold_and_warm_caches(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(thresholds, "PLANNING_SECONDS", 0.002)
    x = pf.asarray(np.random.default_rng(0).standard_normal(20_000, dtype="float32"))
    disk, runs = DiskCache(subfolder=str(tmp_path / "plans")), []
    for way in ("default", "default", "late", "early"):
        sums = []
        with targets.running(x.device, way, disk):
            found = [
                kernels_of(lambda s=sums: s.append(float((x * 1.1).sum())))[0] for _ in range(400)
            ]
        runs.append((sums, found))
    assert (found[0], found[-1]) == (["interpreted"], ["multiply+sum"])
    assert runs == [runs[0]] * 4


@pytest.mark.parametrize("way", ["ready", "planned"])
@pytest.mark.parametrize("length", [3, 64, 70_001])
def test_of_two_zeros_an_extreme_takes_the_same_in_any_order(device, way, length):
    zeros = np.where(np.random.default_rng(0).random((9, length)) < 0.5, 0, -0.0).astype("float32")
    zeros[:, :2] = [[0, -0.0]] * 4 + [[-0.0, 0]] * 5
    x = pf.asarray(zeros)
    with targets.running(device, way):
        assert not np.signbit(np.asarray(x.max(1))).any()
        assert np.signbit(np.asarray(x.min(1))).all()
        assert np.signbit(np.asarray((-abs(x)).max(1))).all()


@pytest.mark.parametrize("seed", range(4))
def test_random_programs_have_the_same_bits_whenever_their_plans_arrive(seed):
    fuzz.check_bits(seed)


def test_the_fuzzer_catches_a_plan_that_changes_bits_and_is_taken_by_the_clock(monkeypatch):
    choose = Dispatcher._choose

    def hasty(self, history, program, *rest):
        if history.request is not None and history.request.blueprint is not None:
            self._adopt(history, history.request.blueprint, 0)
        return history.fitting(program.numbers) or choose(self, history, program, *rest)

    monkeypatch.setattr(Dispatcher, "_choose", hasty)
    with pytest.raises(AssertionError, match=r"seed \d+, (random|early)"):
        for seed in range(40):
            fuzz.check_bits(seed)
