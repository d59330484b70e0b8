"""Streams nest, bind their options to each op, and flush on leaving. `explain` runs nothing."""

import threading

import numpy as np
import pytest
import targets

import pyfuse_cl as pf

HOST = np.arange(100, dtype="float32")


def three_ops(x):
    return (x + 1) * 2 - 3


def launches_to_read(x, expected):
    with pf.profile() as profile:
        np.testing.assert_array_equal(np.asarray(x), expected)
    return profile.launches


def test_leaving_a_stream_flushes_its_own_ops_only(device):
    x = pf.asarray(HOST)
    outer = x + 1
    with pf.profile() as profile:
        with pf.Stream():
            inner = three_ops(x)
            assert profile.launches == 0
        assert profile.launches == 1
    assert launches_to_read(inner, three_ops(HOST)) == 0
    assert launches_to_read(outer, HOST + 1) == 1


def test_options_bind_when_an_op_is_recorded_not_when_it_runs(device):
    x = pf.asarray(HOST)
    fused = three_ops(x)
    with pf.Stream(fuse=False):
        unfused = three_ops(x)
        assert launches_to_read(fused, three_ops(HOST)) == 1
        with pf.Stream():
            assert launches_to_read(three_ops(x), three_ops(HOST)) == 1
            assert launches_to_read(unfused, three_ops(HOST)) == 3
        assert launches_to_read(three_ops(x), three_ops(HOST)) == 3


def test_an_inner_stream_keeps_the_outer_device_unless_it_names_one(device):
    other = targets.imposed(targets.CPU)
    with pf.Stream(fuse=False):
        assert pf.zeros(3).device is device
        with pf.Stream(other):
            assert pf.zeros(3).device is other
        assert pf.zeros(3).device is device


def test_exact_ops_never_share_a_kernel_with_fast_math(device):
    a, b, c = hosts = np.random.default_rng(0).random((3, 1001), "float32")
    x, y, z = map(pf.asarray, hosts)
    exact = x * y - z
    with pf.Stream(fast_math=True):
        fast = exact * 2
        assert "3 ops in 2 kernels" in str(pf.explain(fast))
    np.testing.assert_array_equal(np.asarray(exact), a * b - c)
    np.testing.assert_array_equal(np.asarray(fast), (a * b - c) * 2)


def test_an_error_in_the_block_leaves_its_ops_pending_and_restores_the_options(device):
    x = pf.asarray(HOST)
    with pf.profile() as profile, pytest.raises(KeyError), pf.Stream(fuse=False):
        y = three_ops(x)
        raise KeyError
    assert profile.launches == 0
    assert launches_to_read(y, three_ops(HOST)) == 3
    assert launches_to_read(three_ops(x), three_ops(HOST)) == 1


def test_one_threads_stream_does_not_bind_anothers_ops(device):
    x, results = pf.asarray(HOST), []
    with pf.Stream(fuse=False):
        thread = threading.Thread(target=lambda: results.append(three_ops(x)))
        thread.start()
        thread.join()
    assert launches_to_read(results[0], three_ops(HOST)) == 1


def test_each_entry_of_one_stream_flushes_its_own_ops(device):
    x, stream = pf.asarray(HOST), pf.Stream()
    with stream:
        outer = x + 1
        with stream:
            inner = x + 2
        assert launches_to_read(inner, HOST + 2) == 0
        assert launches_to_read(outer, HOST + 1) == 1


def test_a_flush_runs_what_is_asked_for_and_never_what_was_dropped(device):
    x = pf.asarray(HOST)
    pf.synchronize()
    wanted, later, dropped = x + 1, x[:50] * 2, pf.sum(x)
    del dropped
    with pf.profile() as profile:
        pf.flush(wanted)
        assert list(profile.kernels) == ["add"]
        pf.flush()
        assert list(profile.kernels) == ["add", "multiply"]
    assert launches_to_read(later, HOST[:50] * 2) == 0


def test_explain_gives_ops_bytes_and_source_and_runs_nothing(device):
    y = three_ops(pf.asarray(HOST))
    with pf.profile() as profile:
        text = str(pf.explain(y))
    assert (profile.launches, profile.compiles) == (0, 0)
    for part in ("3 ops in 1 kernel", "add, multiply, subtract", "800 bytes"):
        assert part in text
    assert text.count("__kernel") == 1
    assert launches_to_read(y, three_ops(HOST)) == 1
    assert str(pf.explain(y)).startswith("Nothing is pending.")


def test_explain_says_why_each_boundary_is_there(device):
    x = pf.asarray(HOST)
    with pf.Stream(fuse=False):
        assert "fuse=False" in str(pf.explain(three_ops(x)))
    assert "a scan must be read whole" in str(pf.explain(pf.cumulative_sum(x)[::2] + 1))
    with pytest.raises(TypeError, match="separate arguments"):
        pf.explain([x])


@pytest.mark.parametrize("options", [{}, {"fuse": False}, {"reorder": False}])
def test_a_named_value_that_a_plan_stores_only_in_passing_can_still_be_read(options):
    host = np.arange(600, dtype="float32")
    with pf.Stream(**options):
        x = pf.asarray(host)
        pairs = x[:, None] - x  # far larger than its source, so a flush leaves it pending
        assert float(pf.max(pairs + pairs.T)) == 0
        np.testing.assert_array_equal(np.asarray(pairs), host[:, None] - host)


@pytest.mark.parametrize("options", [{}, {"reorder": False}, {"fuse": False}])
def test_leaving_an_empty_inner_stream_launches_nothing(options):
    x = pf.asarray([1.0, 2.0])
    with pf.profile() as whole, pf.Stream(**options):
        doubled = x * 2
        outer = doubled[:, None] + x
        with pf.profile() as inner, pf.Stream(**options):
            pass
    assert (inner.launches, whole.launches > 0) == (0, True)
    assert outer.tolist() == [[3, 4], [5, 6]]


def test_fast_math_contracts_a_product_and_a_sum(device):
    if not targets.target_of(device).fma:
        pytest.skip("the device has no fused multiply-add")
    host = np.float32(1 + 2.0**-12 * np.arange(1, 200, 2))
    a, square = pf.asarray(host), pf.asarray(host * host)
    lost = host.astype(float) ** 2 - host * host
    assert lost.all() and not np.asarray(a * a - square).any()
    with pf.Stream(fast_math=True):
        found = [a * a - square, square - a**2, -square + a * a]
    assert [x.tolist() for x in found] == [lost.tolist(), (-lost).tolist(), lost.tolist()]
