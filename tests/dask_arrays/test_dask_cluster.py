"""Worker processes on this machine's loopback address, each with a device."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask_programs
import numpy as np
import psutil
import pytest
from distributed import Client, KilledWorker, LocalCluster, wait
from distributed.spill import SpillBuffer
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.dask.cluster import DevicePlugin, local_cluster
from pyfuse_cl.dask.spilling import DeviceStore
from pyfuse_cl.runtime import find_device

LIMIT, CHUNK = 2**22, 2**18  # in bytes
PATIENCE = 120
LOCAL = {"host": "127.0.0.1", "dashboard_address": None}
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}


@pytest.fixture(scope="module")
def client():
    """Dask's default scheduler, until the last test of this file."""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        local_cluster([find_device(None)] * 2, device_memory_limit=LIMIT, **LOCAL) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def on_workers(client):
    client.wait_for_workers(2, PATIENCE)
    return client


@pytest.mark.parametrize("name", dask_programs.PROGRAMS)
def test_whole_programs_match_numpy(name, on_workers):
    dask_programs.check(name)


def test_a_chunk_goes_from_one_workers_device_to_the_others(on_workers):
    first, second = on_workers.nthreads()
    made = on_workers.submit(lambda: {"x": pf.arange(1000).reshape(10, -1).T * 2}, workers=first)
    used = on_workers.submit(lambda own: (type(own["x"]), own["x"][-1] + 1), made, workers=second)
    kind, row = used.result(PATIENCE)
    assert kind is pf.Array and row.tolist() == [*range(199, 2000, 200)]
    workers = {psutil.Process(pid) for pid in on_workers.run(os.getpid).values()}
    assert len(workers - {psutil.Process()}) == 2
    listening = [c for own in workers for c in own.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_data_four_times_the_limit_is_kept_with_bounded_device_memory(on_workers):
    def begin(dask_worker):
        dask_worker.watch = contextlib.ExitStack()
        dask_worker.counted = dask_worker.watch.enter_context(pf.profile())

    def end(dask_worker):
        dask_worker.watch.close()
        return dask_worker.counted.peak_bytes, dask_worker.counted.bytes_to_host

    count = 4 * 2 * LIMIT // 4
    on_workers.run(begin)
    with dask.config.set({"array.backend": "pyfuse_cl"}):
        x = (da.arange(count, dtype="int32", chunks=CHUNK // 4) % 1000).persist()
    wait(x, PATIENCE)
    host = np.arange(count) % 1000
    assert int(((x - x.max()) * x[::-1]).sum().compute()) == ((host - 999) * host[::-1]).sum()
    peaks, spilled = zip(*on_workers.run(end).values(), strict=True)
    assert sum(spilled) >= 3 * 2 * LIMIT
    # Beside the limit: two inputs and a result, a chunk coming in, and up to four going out.
    assert LIMIT // 2 < max(peaks) <= LIMIT + 8 * CHUNK


def test_a_fault_on_the_device_fails_its_own_task(on_workers):
    picked = on_workers.submit(lambda: pf.arange(5)[pf.arange(6) * 2 // 2])
    assert isinstance(picked.exception(PATIENCE), IndexError)
    assert on_workers.submit(lambda: pf.arange(5) + 1).result(PATIENCE).tolist() == [1, 2, 3, 4, 5]


def test_a_worker_killed_part_way_is_replaced_and_its_chunks_are_made_again(on_workers, tmp_path):
    def doubled(chunk, block_id=None):
        if block_id == (7, 0):
            with contextlib.suppress(FileExistsError), (tmp_path / "killed").open("x"):
                psutil.Process().kill()
        return chunk * 2

    before = set(on_workers.run(os.getpid).values())
    x = dask_programs.on_the_device(rows=10).persist()
    wait(x, PATIENCE)
    got = x.map_blocks(doubled, meta=x._meta).compute()
    assert_array_equal(np.asarray(got), dask_programs.HOST * 2)
    on_workers.wait_for_workers(2, PATIENCE)
    assert len(before & set(on_workers.run(os.getpid).values())) == 1
    stores = on_workers.run(lambda dask_worker: type(dask_worker.data))
    assert list(stores.values()) == [DeviceStore] * 2


def test_a_task_that_kills_every_worker_is_given_up(on_workers):
    fatal = on_workers.submit(lambda: psutil.Process().kill())
    assert isinstance(fatal.exception(PATIENCE), KilledWorker)


def test_workers_from_the_command_line_take_the_devices_in_turn(tmp_path):
    chosen = [pf.devices()[0], pf.devices()[-1]]
    with LocalCluster(n_workers=0, **LOCAL) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--nworkers", "2", "--nthreads", "1", "--local-directory", str(tmp_path)]
        command += ["--preload", "pyfuse_cl.dask.cluster", "--device-memory-limit", "1MiB"]
        refused = subprocess.run(
            [*command, "--device", "no such"],
            env=ENVIRONMENT,
            capture_output=True,
            timeout=PATIENCE,
        )
        assert refused.returncode and b"matches no device" in refused.stderr
        command += [f"--device={device.name}" for device in chosen]
        with subprocess.Popen(command, env=ENVIRONMENT) as workers:
            try:
                client.wait_for_workers(2, PATIENCE)
                names = client.run(lambda: pf.zeros(0).device.name).values()
                assert sorted(names) == sorted(device.name for device in chosen)
                total = client.submit(lambda: pf.arange(2**18).sum()).result(PATIENCE)
                assert int(total) == 2**17 * (2**18 - 1)
            finally:
                workers.terminate()


def test_a_cluster_that_is_already_running_takes_the_plugin():
    def is_submitted(dask_worker, key):
        return dask_worker.data[key]._cell.value.buffer is not None

    with LocalCluster(n_workers=1, **LOCAL) as cluster, Client(cluster) as client:
        earlier = client.submit(lambda: pf.arange(5000, dtype="int32") * 2)
        wait(earlier, PATIENCE)
        assert client.nbytes(summary=False)[earlier.key] == 20000
        client.register_plugin(DevicePlugin(device_memory_limit="1 MiB"))
        later = client.submit(lambda x: x + 1, earlier)
        wait(later, PATIENCE)
        assert list(client.run(is_submitted, key=later.key).values()) == [True]
        assert later.result(PATIENCE).tolist() == [*range(1, 10000, 2)]


def test_the_example_writes_numpys_anomalies(tmp_path):
    record, output = tmp_path / "record.npy", tmp_path / "anomaly.npy"
    host = np.random.default_rng(0).normal(size=(2, 12, 64))
    np.save(record, host.reshape(24, 64))
    example = Path(__file__).parents[2] / "docs" / "examples" / "anomaly_dask.py"
    command = [sys.executable, example, record, output, "--chunk", "3KiB"]
    subprocess.run(command, env=ENVIRONMENT, timeout=PATIENCE, check=True)
    np.testing.assert_allclose(np.load(output), (host - host.mean(0)).reshape(24, 64), 0, 1e-6)


def test_results_move_to_the_host_and_to_disk_and_come_back_the_same(tmp_path):
    host = np.arange(2**14, dtype=np.float32).reshape(4, -1)
    store = DeviceStore(SpillBuffer(str(tmp_path), target=3 * host.nbytes), 2 * host.nbytes + 64)
    with pf.profile() as profile:
        for turn in range(10):
            x = pf.asarray(host + turn)
            store[turn] = {"x": x.T, "first": x[0, 0] + 0, "n": pf.broadcast_to(turn, host.shape)}
            pf.flush(*store[turn].values())
        del x
        store["text"] = "no array"
        assert len(store) == 11 and store.spilled_total.disk > 4 * host.nbytes
        for turn in range(10):
            value = store[turn]
            assert_array_equal(np.asarray(value["x"]), host.T + turn, strict=True)
            assert {value["first"]: 1} == {turn: 1}  # Only an element can be a key.
            assert value["n"].strides == (0, 0) and int(value["n"][3, 3]) == turn
            del store[turn]
    assert profile.peak_bytes < 4.5 * host.nbytes
    assert dict(store) == {"text": "no array"} and list(tmp_path.iterdir()) == []


def test_bad_arguments_are_refused_before_a_process_starts():
    for error, message, call in [
        (ValueError, "matches no device", lambda: local_cluster(["no such"])),
        (ValueError, "empty", lambda: local_cluster([])),
        (TypeError, "a list", lambda: local_cluster("cpu")),
        (ValueError, "number of bytes", lambda: local_cluster(device_memory_limit=0.5)),
        (ValueError, "lots", lambda: DevicePlugin(device_memory_limit="lots")),
        (ValueError, "a process of its own", lambda: local_cluster(processes=False)),
    ]:
        with pytest.raises(error, match=message):
            call()
    forking = dask.config.set({"distributed.worker.multiprocessing-method": "fork"})
    with forking, pytest.raises(ValueError, match="must be 'spawn'"):
        local_cluster()
