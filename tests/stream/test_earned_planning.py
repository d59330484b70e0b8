"""Planning is bounded, is earned by repeats, is kept on disk, and never changes a bit."""

import numpy as np
import pytest
import targets
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from benchmarks import growth, programs
from pyfuse_cl.runtime import DiskCache, find_device
from pyfuse_cl.stream import planning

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
    assert_array_equal(joined, np.arange(20_000) + np.arange(1000)[:, None])
    plans = [own for entry in dispatcher.histories.values() for own in entry.executables]
    assert len(plans) <= 6
    assert all(len(block.members) < 100 for own in plans for block in own.partition.blocks)


def varied(x, number):
    for bit in range(8):
        x = x + 3 if number >> bit & 1 else x ^ 5
    return x


def test_work_that_never_repeats_soon_stops_being_planned_and_a_loop_still_is(device):
    host = np.arange(100, dtype="int32")
    x = pf.asarray(host)
    with targets.running(device, "default"):
        with pf.profile() as unrepeated:
            for number in range(200):
                assert_array_equal(np.asarray(varied(x, number)), varied(host, number))
        for _ in range(4):
            pf.flush(varied(x, 255))
        with pf.profile() as repeated:
            assert_array_equal(np.asarray(varied(x, 255)), varied(host, 255))
    assert 1 <= unrepeated.searches <= 20
    assert list(repeated.kernels) == ["add"]


def test_a_plan_that_is_slow_to_compile_waits_until_it_has_been_missed_enough(device, monkeypatch):
    host = np.arange(100, dtype="int32")
    x, labels = pf.asarray(host), []
    with targets.running(device, "default"):
        monkeypatch.setattr(planning.Planning, "price", lambda self, blueprint: 0.002)
        monkeypatch.setattr(planning.Planning, "is_slow_to_compile", lambda self, blueprint: True)
        for _ in range(1000):
            with pf.profile() as profile:
                assert_array_equal(np.asarray(x * 3 + 1), host * 3 + 1)
            labels += profile.kernels
    assert (labels[0], labels[1], labels[-1]) == ("interpreted", "interpreted", "multiply+add")


def sums(x):
    """Enough different windows to spend the allowance, each of them more than once."""
    found = []
    for _ in range(6):
        for number in range(40):
            y = x[: 700 + 31 * number]
            for bit in range(6):
                y = y * 1.1 if number >> bit & 1 else y - 0.3
            found.append(float(y.sum()))
    return np.reshape(found, (6, 40))


def test_sums_have_the_same_bits_on_each_turn_and_with_cold_and_warm_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    x = pf.asarray(np.random.default_rng(0).standard_normal(2000, dtype="float32"))
    runs = []
    for _ in range(2):
        with targets.running(x.device, "default", DiskCache()), pf.profile() as profile:
            runs.append((sums(x), profile.searches, targets.interpreted_launches(profile)))
        assert len(profile.kernels) > 1
    (cold, searches, interpreted), (warm, *counts) = runs
    assert searches > 0 < interpreted
    assert counts == [0, interpreted]
    assert_array_equal(cold, warm)
    assert_array_equal(cold, np.broadcast_to(cold[0], cold.shape))


def test_a_stored_plan_that_is_damaged_or_of_other_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    x = pf.asarray([1, 2, 3], "int32")

    def searches():
        with targets.running(x.device, "default", DiskCache()), pf.profile() as profile:
            assert (x * 2 + 1).tolist() == [3, 5, 7]
        return profile.searches

    assert (searches(), searches()) == (1, 0)
    (file,) = tmp_path.rglob("*.plan")
    file.write_bytes(file.read_bytes()[:-9])
    assert (searches(), searches()) == (1, 0)
    monkeypatch.setattr(planning, "_code_digest", lambda: "another version")
    assert (searches(), searches()) == (1, 0)


def test_a_structure_whose_plans_are_well_used_gets_more(monkeypatch):
    monkeypatch.setattr(planning.Planning, "price", lambda *_: 0.3)
    device = targets.impose(targets.SMALL_GPU)
    x = pf.asarray(np.ones(2**18, np.float32), device=device)
    with targets.running(device, "default"):
        for start in (1100, 5000, 20_000):
            with pf.profile() as p:
                for length in range(start, start + 400, 4):
                    total = x[:length].sum()
                    pf.flush(total)
            assert float(total) == length
            assert not targets.interpreted_launches(p)
