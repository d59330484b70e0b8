"""Steady code does no planning, long programs cost in step with their length, memory stays flat."""

import gc
import sys

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl import thresholds
from pyfuse_cl.fusion import fusers
from pyfuse_cl.runtime import find_device, queue_of
from pyfuse_cl.stream import tape_for


def turn(x, y, period):
    """`period` ops, in an order with no shorter period."""
    for step in range(period - 2):
        x = x + 1 if step.bit_count() % 2 else x ^ 5
    return x, (y + x) * 3


@pytest.mark.parametrize("period", [7, 97, 481])
def test_a_loop_that_never_reads_settles_within_four_searches(device, period):
    expected = np.arange(64, dtype="int32"), np.ones(64, "int32")
    x, y = map(pf.asarray, expected)
    with targets.forgetting_plans(device), pf.profile() as profile:
        for _ in range(24_000 // period):
            x, y = turn(x, y, period)
            expected = turn(*expected, period)
    assert profile.launches > 0
    assert profile.searches <= 4
    np.testing.assert_array_equal(np.asarray(y), expected[1])


def test_a_loop_that_reads_plans_only_on_its_first_turns(device):
    weights, data = pf.zeros(64, "float32"), pf.asarray(np.ones((50, 64), "float32"))
    for step in range(50):
        if step == 2:
            profile = (block := pf.profile()).__enter__()
        weights += data[step] * (step + 0.5)
        assert float(pf.max(weights)) == (step + 1) ** 2 / 2
    block.__exit__(None, None, None)
    assert (profile.searches, profile.compiles, profile.launches) == (0, 0, 48)


def calls_to_add_one(times, device):
    """Python function calls stand for time, which a busy machine would distort."""
    calls, x = 0, pf.asarray(np.zeros(8, "int32"))

    def count(frame, event, argument):
        nonlocal calls
        calls += 1

    with targets.forgetting_plans(device):
        sys.setprofile(count)
        try:
            for _ in range(times):
                x = x + 1
            pf.flush(x)
        finally:
            sys.setprofile(None)
    assert x.tolist() == [times] * 8
    return calls


def test_a_hundred_thousand_chained_ops_cost_about_ten_times_ten_thousand():
    device = find_device(None)
    calls_to_add_one(10_000, device)  # loads the templates and compiles
    assert calls_to_add_one(100_000, device) <= 11 * calls_to_add_one(10_000, device)


def test_a_value_that_is_doubled_sixty_times_is_not_expanded_as_a_tree(device):
    x = pf.asarray(np.ones(5, "int64"))
    for _ in range(60):
        x = x + x
    with pf.profile() as profile:
        assert x.tolist() == [2**60] * 5
    assert profile.launches == 1


def test_a_flat_chain_has_at_most_four_kernels_whatever_its_sizes_and_scalars(device):
    with targets.forgetting_plans(device), pf.profile() as profile:
        for size in [*range(1, 200), 4096, 65537, 2**20]:
            host = np.arange(size, dtype="float32")
            result = (pf.asarray(host) + pf.ones(size, "float32")) * (size + 0.5)
            np.testing.assert_array_equal(np.asarray(result), (host + 1) * (size + 0.5))
        entries = tape_for(device).dispatcher.histories.values()
        kernels = {k[0] for x in entries for own in x.plans for k in own.blueprint.sources}
    assert len(kernels) <= 4
    assert profile.searches == len(entries) == 5  # one for each magnitude


def test_new_offsets_reuse_the_search_and_the_kernels(device):
    host = np.arange(4096, dtype="float32")
    x = pf.asarray(host)

    def slide(starts):
        with pf.profile() as profile:
            for start in starts:
                window = slice(start, start + 1000)
                assert float(pf.sum(x[window] * 2)) == 2 * host[window].sum()
        return profile.searches, profile.compiles

    slide(range(5))
    assert slide(range(5, 60)) == (0, 0)


def test_a_second_process_neither_searches_nor_compiles(tmp_path):
    code = """if True:
        import numpy as np, pyfuse_cl as pf
        with pf.profile() as profile:
            x = pf.asarray(np.ones((40, 40), "float32"))
            x[1:] += pf.cumulative_sum(x @ x, axis=0)[:-1] - pf.max(x, axis=0)
            for i in range(1, 40):
                x[i, :i] -= x[i - 1, :i] / 2
                x[0, 0] = float(x[i].max())
            for i in range(200):
                x[0, i % 40] += x[1, 0]
            total = float(pf.sum(x))
            pf.wait_for_plans()
            print(total, profile.compiles, profile.searches)
    """
    first, second = (
        targets.run_python(
            "-c",
            code,
            PYFUSE_CACHE_DIR=str(tmp_path / "c"),
            PYFUSE_HELPERS="0",
            PYTHONHASHSEED=seed,
        )
        for seed in "12"
    )
    assert "0" not in first.split()
    assert second.split() == [first.split()[0], "0", "0"]


def test_ever_changing_shapes_hold_flat_memory(monkeypatch):
    # With small caches a short loop reaches the state that a long one would.
    monkeypatch.setattr(thresholds, "REMEMBERED_WINDOWS", 16)
    device = targets.impose(targets.target_of(find_device(None)))
    total = pf.zeros((), "int64", device=device)

    def held_after(sizes):
        nonlocal total
        for size in sizes:
            x = pf.asarray(np.ones(size, "int32"), device=device)
            total += pf.sum(x * 2 + 1)
            pf.flush(total)
        fusers.fuse.cache_clear()  # It is bounded, but by more than this loop makes.
        gc.collect()
        kinds = [type(thing).__name__ for thing in gc.get_objects()]
        watched = ("Value", "Buffer", "Cell", "Kernel", "Executable", "Expression")
        return sum(map(kinds.count, watched)), queue_of(device).pool.owned_bytes

    objects, owned = held_after(range(1400, 1200, -1))
    later_objects, later_owned = held_after(range(1200, 600, -1))
    assert later_objects <= objects + 100  # against 600 turns
    assert later_owned <= owned + 64 * 1024
    assert int(total) == 3 * sum(range(601, 1401))
