import numpy as np
import pyopencl as cl
import pytest
from runtime_support import fresh_queue, read

from pyfuse_cl.report.profile import profile

MIB = 2**20


def test_a_dropped_buffer_is_reused_for_a_similar_size():
    queue = fresh_queue()
    address = queue.allocate(1000).memory.int_ptr
    kept = queue.allocate(990)
    assert kept.memory.int_ptr == address
    assert queue.allocate(990).memory.int_ptr != address


def test_capacity_covers_the_request_and_wastes_at_most_an_eighth():
    queue = fresh_queue()
    for size in (0, 1, 255, 256, 257, 1023, 1025, 99_999, MIB, MIB + 1):
        capacity = queue.allocate(size).memory.size
        assert size <= capacity <= max(256, size * 1.125)
        assert capacity % 16 == 0


def test_ever_changing_sizes_hold_bounded_memory():
    queue = fresh_queue(memory_bytes=64 * MIB)
    for size in range(1, 8 * MIB, 4099):
        queue.allocate(size)
        assert queue.pool.owned_bytes <= 16 * MIB


def test_an_array_above_the_largest_buffer_is_refused_with_both_sizes():
    queue = fresh_queue(max_buffer_bytes=1_000_000)
    assert queue.allocate(1_000_000).nbytes == 1_000_000
    with pytest.raises(MemoryError, match=r"1,000,001 bytes.*1,000,000 bytes"):
        queue.allocate(1_000_001)


def test_a_shortage_frees_the_pool_and_then_fails_without_harm():
    queue = fresh_queue(memory_bytes=16 * MIB)
    kept = queue.upload(np.arange(MIB, dtype=np.float32))
    queue.allocate(2 * MIB)
    large = queue.allocate(12 * MIB)
    with pytest.raises(MemoryError, match=r"4,096 bytes.*16,777,216"):
        queue.allocate(4096)
    del large
    assert (read(queue, kept, MIB) == np.arange(MIB)).all()


def test_a_refusal_by_the_driver_is_retried_once(monkeypatch):
    queue, create, refusals = fresh_queue(), cl.Buffer, [1]

    def refuse(*arguments):
        if refusals:
            refusals.pop()
            code = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE
            raise cl.MemoryError(cl._cl._ErrorRecord(msg="", code=code, routine="clCreateBuffer"))
        return create(*arguments)

    queue.allocate(MIB)
    monkeypatch.setattr(cl, "Buffer", refuse)
    assert queue.allocate(64).nbytes == 64
    assert queue.pool.owned_bytes == 256
    refusals += [1, 1]
    with pytest.raises(MemoryError, match="5,000 bytes"):
        queue.allocate(5000)


def test_peak_bytes_are_counted_above_the_level_at_entry():
    queue = fresh_queue()
    held = [queue.allocate(5000)]
    with profile() as outer:
        held.append(queue.allocate(1000))
        with profile() as inner:
            queue.allocate(300)
            queue.allocate(200)
        held.clear()
        queue.allocate(6000)
    assert (outer.peak_bytes, inner.peak_bytes) == (1300, 300)
