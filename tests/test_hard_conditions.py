"""Limits, shortages and awkward processes, as a user meets them."""

import dataclasses
import errno
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest

import pyfuse_cl as pf
from pyfuse_cl.runtime import driver_of, find_device, programs, with_target

MEBIBYTE = 2**20
COMPUTE = """
import numpy as np
import pyfuse_cl as pf

def compute():
    return int((pf.asarray(np.arange(1000, dtype=np.int32)) * 3 + 1).sum())
"""
COMPUTED = "1499500"


def fresh_device(**limits):
    device = find_device(None)
    return with_target(device, dataclasses.replace(driver_of(device)[1], **limits))


def compiles_on_a_fresh_device():
    with pf.profile() as profile:
        x = pf.asarray(np.int32([1, 2]), device=fresh_device())
        assert np.asarray(x * 3 + 1).tolist() == [4, 7]
    return profile.compiles


def words_printed_by(code):
    command = [sys.executable, "-c", COMPUTE + textwrap.dedent(code)]
    ended = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=200
    )
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stderr
    return ended.stdout.split()


def test_running_out_of_memory_harms_no_array_and_can_be_retried():
    device = fresh_device(memory_bytes=8 * MEBIBYTE, max_buffer_bytes=4 * MEBIBYTE)
    host = np.arange(3 * MEBIBYTE // 4, dtype=np.int32)
    first, second = pf.asarray(host, device=device), pf.asarray(-host, device=device)
    result = first * 3 + 1
    for too_much in (lambda: np.asarray(result), lambda: pf.asarray(host, device=device)):
        with pytest.raises(MemoryError, match=r"3,145,728 bytes.* of its 8,388,608"):
            too_much()
    np.testing.assert_array_equal(first, host)
    np.testing.assert_array_equal(second, -host)
    np.testing.assert_array_equal(first[:999] * 3 + 1, host[:999] * 3 + 1)
    del second
    np.testing.assert_array_equal(result, host * 3 + 1)


def test_a_named_step_that_does_not_fit_stays_pending_while_its_sum_is_read():
    device = fresh_device(memory_bytes=8 * MEBIBYTE, max_buffer_bytes=4 * MEBIBYTE)
    host = np.arange(3 * MEBIBYTE // 4, dtype=np.int32)
    first, second = pf.asarray(host, device=device), pf.asarray(-host, device=device)
    step = first * 3 + second
    assert int(step.sum()) == 2 * int(host.sum())
    del first
    np.testing.assert_array_equal(step, host * 2)


def test_an_array_above_the_largest_buffer_can_be_used_but_not_stored():
    device = fresh_device(max_buffer_bytes=MEBIBYTE)
    with pytest.raises(MemoryError, match=r"4,000,000 bytes.* largest buffer is 1,048,576"):
        pf.asarray(np.ones(10**6, np.int32), device=device)
    x = pf.asarray(np.arange(1000, dtype=np.int32), device=device)
    table = x[:, None] * x
    with pytest.raises(MemoryError, match="largest buffer"):
        np.asarray(table)
    assert int(table.sum()) == 499500**2
    pf.synchronize()


def test_more_dimensions_than_numpy_has_are_refused_at_once():
    x = pf.asarray(np.ones((1,) * 63 + (2,), np.int32))
    np.testing.assert_array_equal((x * 3 + 1).reshape(-1), [4, 4])
    for too_many in (lambda: x[None], lambda: pf.zeros((1,) * 65), lambda: pf.stack([x, x])):
        with pytest.raises(ValueError, match="at most 64 dimensions, not 65"):
            too_many()


def test_exit_with_work_in_flight_and_pending_is_clean():
    script = """
        x = pf.asarray(np.ones(2**21, np.float32))
        for _ in range(30):
            x = pf.sin(x)
            pf.flush(x)
        never_run = x + 1
        print("leaving")
    """
    assert words_printed_by(script) == ["leaving"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_forked_before_first_use_compute_and_later_ones_advise_spawn():
    script = """
        import multiprocessing, warnings
        from pyfuse_cl.errors import ForkError

        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, on forking with threads

        def in_worker(action):
            def work():
                try:
                    print(action())
                except ForkError as error:
                    print("spawn" in str(error))

            worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
            worker.start()
            worker.join(60)
            assert worker.exitcode == 0

        in_worker(compute)
        pf.flush(stored := pf.arange(1000, dtype=np.int32))
        pending = (stored * 3 + 1).sum()
        for action in (compute, lambda: np.asarray(stored), lambda: int(pending), pf.synchronize):
            in_worker(action)
        print(int(pending))
    """
    assert words_printed_by(script) == [COMPUTED, *["True"] * 4, COMPUTED]


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    assert compiles_on_a_fresh_device() == 1
    (folder,) = tmp_path.iterdir()
    folder.chmod(0o500)
    try:
        assert compiles_on_a_fresh_device() == 0
    finally:
        folder.chmod(0o700)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_cache_that_cannot_be_written_only_costs_compiles(code, tmp_path, monkeypatch):
    def refuse(*arguments, **named):
        raise OSError(code, os.strerror(code))

    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    assert compiles_on_a_fresh_device() == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_text_of_the_user_reaches_kernel_source(monkeypatch):
    mark = "user_text"

    def marked(base):
        spelling = dict.fromkeys(("__repr__", "__str__", "__format__"), lambda *_: mark)
        return type(mark, (base,), spelling)

    def user_text(x):
        rolled = pf.roll(x, whole(1), axis=whole(0)).reshape(whole(2), whole(3))
        padded = pf.pad(rolled, whole(1), constant_values=real(0.5))[whole(1) :: whole(2)]
        return (padded ** whole(2) * real(1.5)).sum(axis=whole(1))

    whole, real, sources, build = marked(int), marked(float), [], programs.Programs.build

    def spy(self, given, *options):
        sources.extend(source.text for source in given)
        return build(self, given, *options)

    monkeypatch.setattr(programs.Programs, "build", spy)
    dtype = np.dtype(np.float32, metadata={mark: mark})
    x = pf.asarray(np.arange(6).astype(dtype), device=fresh_device())
    assert np.asarray(pf.jit(user_text)(x)).tolist() == [39.75, 1.875]
    for refused in (
        lambda: x + mark,
        lambda: x[mark],
        lambda: x.astype([(mark, "f4")]),
        lambda: pf.full(3, mark, dtype=pf.float32),
        lambda: pf.pad(x, 1, mode=mark),
        lambda: pf.einsum(f"i->i;{mark}", x),
    ):
        with pytest.raises((TypeError, ValueError, IndexError, NotImplementedError)):
            np.asarray(refused())
    assert sources
    assert mark not in "".join(sources)


def test_a_reduction_that_would_never_end_is_refused_at_its_line():
    huge = pf.ones(10**14, bool)
    for call in (pf.sum, pf.max, pf.any, pf.count_nonzero, pf.mean):
        with pytest.raises(MemoryError, match="100,000,000,000,000"):
            call(huge)
    assert int(huge[:7].sum()) == 7
