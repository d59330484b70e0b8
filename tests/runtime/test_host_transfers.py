from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime_support import ADD, fresh_queue, launch, read

from pyfuse_cl.report.profile import profile
from pyfuse_cl.runtime.staging import CHUNK_BYTES

SIZES = [1, 1000, 300_000, CHUNK_BYTES, CHUNK_BYTES + 1, 5 * CHUNK_BYTES + 7]


@pytest.fixture(scope="module", params=["cpu", "gpu"], ids=["direct", "through pinned memory"])
def queue(request):
    return fresh_queue(kind=request.param)


def random_bytes(size, seed=0):
    return np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)


@pytest.mark.parametrize("size", SIZES)
def test_an_upload_captures_its_bytes_before_returning(queue, size):
    host = random_bytes(size + 3)
    with profile() as counted:
        buffer = queue.upload(host)
        host[:] = 0
        result = read(queue, buffer, size, np.uint8, byte_offset=3)
    assert np.array_equal(result, random_bytes(size + 3)[3:])
    assert (counted.bytes_to_device, counted.bytes_to_host) == (size + 3, size)
    assert (counted.launches, counted.peak_bytes) == (0, size + 3)


@pytest.mark.parametrize("count", [16, CHUNK_BYTES])
def test_a_download_does_not_see_a_later_write(queue, count):
    (kernel,) = queue.build([ADD], False)
    buffer, out = queue.upload(np.ones(count, np.float32)), np.empty(count, np.float32)
    transfer = queue.download(buffer, 0, out)
    launch(kernel, [buffer, buffer], count, 1)
    assert (read(queue, buffer, count) == 2).all()
    transfer.wait()
    transfer.wait()
    assert (out == 1).all()


def test_many_downloads_can_be_in_flight(queue):
    outs = np.zeros((40, 5), np.int64)
    transfers = [queue.download(queue.upload(np.full(5, i)), 0, outs[i]) for i in range(40)]
    for transfer in reversed(transfers):
        transfer.wait()
    assert (np.arange(40) == outs.T).all()


def test_mapped_read_only_empty_and_scalar_arrays_upload(queue, tmp_path):
    values = np.arange(200_000, dtype=np.float32).reshape(400, 500)
    np.save(tmp_path / "values.npy", values)
    mapped = queue.upload(np.load(tmp_path / "values.npy", mmap_mode="r"))
    assert np.array_equal(read(queue, mapped, (400, 500)), values)
    assert read(queue, queue.upload(np.array(True)), (), bool) == np.True_
    assert read(queue, queue.upload(np.empty((0, 3))), (0, 3)).shape == (0, 3)


def test_a_copy_is_a_launch_and_clearing_is_not(queue):
    original, duplicate = queue.upload(np.float32([1, 2, 3])), queue.allocate(12)
    with profile() as counted:
        queue.copy(original, duplicate, 12)
        queue.clear(duplicate, 4)
    assert read(queue, duplicate, 3).tolist() == [0, 2, 3]
    assert (counted.launches, counted.bytes_to_device) == (1, 0)


def test_overruns_and_strided_arrays_are_refused(queue):
    buffer = queue.allocate(12)
    with pytest.raises(ValueError, match="outside a buffer of 12"):
        read(queue, buffer, 3, byte_offset=4)
    with pytest.raises(ValueError, match="C-contiguous"):
        queue.download(buffer, 0, np.empty(4, np.float32)[::2])


def test_threads_transfer_at_once(queue):
    def round_trips(seed):
        hosts = [random_bytes(size, seed) for size in (10, 5000, 2 * CHUNK_BYTES + 1) * 3]
        return all(
            np.array_equal(read(queue, queue.upload(host), host.size, np.uint8), host)
            for host in hosts
        )

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(round_trips, range(8)))
