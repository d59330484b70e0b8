"""Faults of scale, lifetime and threading that lazy array libraries are prone to."""

import dataclasses
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.runtime import find_device

MILLION = 2**20


def small_device(**limits):
    return targets.impose(dataclasses.replace(targets.target_of(find_device(None)), **limits))


def test_counts_and_positions_beyond_32_bits_are_whole(device):
    count = 2**31 + 8
    assert int(pf.sum(pf.ones(count, "uint8"))) == count
    assert (pf.arange(2**33)[2**32 + 5 :: 2**31] * 2).tolist() == [2**33 + 10, 3 * 2**32 + 10]


def test_three_hundred_arrays_are_added_within_1024_bytes_of_arguments():
    with pf.Stream(targets.imposed(targets.TARGETS["intel-integrated"])), pf.profile() as profile:
        total = sum(pf.asarray(np.full(33, n, "int32")) for n in range(300))
        assert total.tolist() == [sum(range(300))] * 33
    assert 3 <= profile.launches <= 16


def test_a_remembered_plan_is_not_used_where_it_does_not_fit(device):
    def shifted(xp, offset, keep):
        x = xp.asarray(np.arange(3 * MILLION, dtype="int32"))
        doubled = x[offset : offset + MILLION] * 2
        x[MILLION : 2 * MILLION] = doubled + 1
        return [x, doubled] if keep else [x]

    for offset in (0, MILLION, MILLION - 1, 2 * MILLION, MILLION + 1):
        for keep in (False, True):
            results = shifted(pf, offset, keep)
            for got, wanted in zip(results, shifted(np, offset, keep), strict=True):
                np.testing.assert_array_equal(np.asarray(got), wanted)


def test_an_overlapping_write_goes_wrong_once_the_overlap_check_is_removed(monkeypatch, device):
    def reversed_in_place():
        x = pf.asarray(np.arange(MILLION, dtype="int32"))
        x[1:] = x[:0:-1]
        return np.array_equal(np.asarray(x)[1:], np.arange(MILLION - 1, 0, -1))

    assert reversed_in_place()
    monkeypatch.setattr(Kernel, "clashes", lambda self, output, source: False)
    with targets.forgetting_plans(device):
        assert not reversed_in_place()


@pytest.mark.parametrize("write", ["x += 1", "x[5:9] = 7", "x[::2] += x[1::2]", "x[0] = x[-1]"])
def test_a_write_takes_no_second_buffer(device, write):
    host = np.arange(MILLION, dtype="int32")
    x = pf.asarray(host)
    with pf.profile() as profile:
        exec(write, {"x": x})
        pf.flush(x)
    exec(write, {"x": host})
    np.testing.assert_array_equal(np.asarray(x), host)
    assert profile.peak_bytes < host.nbytes // 16


def test_more_data_than_memory_streams_through_a_running_total():
    chunk = np.ones(MILLION // 4, "int32")
    with pf.Stream(small_device(memory_bytes=32 * MILLION)), pf.profile() as profile:
        total = pf.zeros((), "int64")
        for _ in range(100):
            total += pf.sum(pf.asarray(chunk))
        assert int(total) == 100 * chunk.size
    assert profile.peak_bytes <= 8 * MILLION


def test_running_out_of_memory_fails_only_what_needs_it():
    device = small_device(memory_bytes=16 * MILLION, max_buffer_bytes=12 * MILLION)
    x = pf.asarray(np.ones(3 * MILLION, "int32"), device=device)
    too_much, too_large, small = x + 1, pf.concat([x, x]), x[:3] * 2
    for doomed in (too_much, too_large):
        with pytest.raises(MemoryError, match="bytes"):
            np.asarray(doomed)
    assert small.tolist() == [2, 2, 2]
    total = pf.sum(x + 1)
    assert int(total) == 6 * MILLION


def test_float32_code_needs_no_float64():
    with pf.Stream(targets.imposed(targets.TARGETS["opencl-1.2-minimum"])):
        x = pf.linspace(0, 1, 50) + pf.arange(50) / 7
        results = [pf.var(x * 0.1), pf.special.erf(x) ** 2.5, pf.mean(x > 1), pf.sin(x) // 0.3]
        assert "double" not in str(pf.explain(*results))
        host = np.linspace(0, 1, 50) + np.arange(50) / 7
        assert float(results[0]) == pytest.approx(np.var(host * 0.1), rel=1e-5)


def test_a_pending_value_outlives_its_thread(device):
    results = []
    thread = threading.Thread(target=lambda: results.append(pf.arange(4, device=device) * 2))
    thread.start()
    thread.join()
    assert results[0].tolist() == [0, 2, 4, 6]


def test_eight_threads_share_arrays(device):
    host = np.arange(8 * 512, dtype="int32").reshape(8, 512)
    pending, written = pf.asarray(host) * 2 + 1, pf.zeros(host.shape, "int32")
    start, interval = threading.Barrier(8), sys.getswitchinterval()

    def work(row):
        start.wait()
        for step in range(1, 17):
            written[row] += pending[row]
            if step % 4 == row % 4:
                np.testing.assert_array_equal(np.asarray(written[row]), step * (2 * host[row] + 1))

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(np.asarray(written), 16 * (2 * host + 1))
