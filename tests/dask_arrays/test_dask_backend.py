"""Dask arrays of our chunks, on Dask's threads."""

import dataclasses
import json
import os
import pickle
import subprocess
import sys
import tracemalloc

import dask
import dask.array as da
import dask_programs
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from dask.tokenize import tokenize
from dask_programs import HOST, TOLERANCE, on_the_device
from numpy.testing import assert_allclose, assert_array_equal

import pyfuse_cl as pf
import pyfuse_cl.dask
from benchmarks import dask_chain
from pyfuse_cl.runtime import find_device, queue_of, with_target

pytestmark = pytest.mark.filterwarnings("error:numpy's .* runs on the host")


@pytest.fixture
def backend():
    with dask.config.set({"array.backend": "pyfuse_cl"}):
        yield


def computed(x):
    result = x.compute()
    assert type(result) is pf.Array
    return np.asarray(result)


@pytest.mark.parametrize("name", dask_programs.PROGRAMS)
def test_whole_programs_match_numpy(name):
    with pf.profile() as profile:
        dask_programs.check(name)
    assert profile.launches > 0
    assert profile.host_calls == 0 or name == "tall svd"  # LAPACK takes some shapes


CALLS = {
    "percentile": lambda x: da.percentile(x[:, 0], [10, 50, 99]),
    "dot with NumPy's chunks": lambda x: da.dot(HOST.T, x),
    "einsum": lambda x: da.einsum("ij,ik->jk", x, x),
    "joined to NumPy's chunks": lambda x: da.concatenate([HOST, x]).rechunk(100),
    "mean": lambda x: x.mean(),
    "variance": lambda x: x.var(0, ddof=1, keepdims=True),
    "mask": lambda x: x[x > 0],
}


@pytest.mark.parametrize("name", CALLS)
def test_calls_agree_with_dask_over_numpy(name):
    wanted = CALLS[name](da.from_array(HOST, chunks=(40, -1))).compute()
    with pf.profile() as profile:
        got = computed(CALLS[name](on_the_device()))
    assert_allclose(got, wanted, TOLERANCE, TOLERANCE, strict=True)
    assert profile.launches > 0 and profile.host_calls == 0


def test_moving_between_back_ends():
    x = on_the_device()
    assert x.to_backend("pyfuse_cl") is x
    back = (pf.asarray(HOST) + x).to_backend("numpy").compute()
    assert type(back) is np.ndarray
    assert_array_equal(back, 2 * HOST, strict=True)
    narrow = da.from_array(HOST).to_backend("pyfuse_cl", dtype="float32")
    assert_array_equal(computed(narrow), HOST.astype("float32"), strict=True)
    with pytest.raises(TypeError, match="<U1"):
        da.from_array(np.array(["a"])).to_backend("pyfuse_cl")


def test_creation_uploads_nothing(backend):
    with pf.profile() as profile:
        total = da.ones(7, chunks=3) + da.zeros(7, dtype="int8") + da.full(7, 2, chunks=2)
        assert computed(total * da.arange(2, 22, 3, chunks=4)).tolist() == [*range(6, 66, 9)]
        assert computed(da.empty((5, 2), dtype="int16", chunks=2)).shape == (5, 2)
    assert profile.launches > 0 and profile.bytes_to_device == 0


def test_each_chunk_draws_its_own_numbers_and_the_same_again(backend):
    def draws(seed):
        rng, state = da.random.default_rng(seed), da.random.RandomState(seed)
        size = {"size": (4, 5000), "chunks": (1, -1)}
        return [
            rng.random(**size),
            rng.random(**size),
            state.random_sample(**size),
            rng.choice(2**30, **size) / 2**30,
        ]

    with pf.profile() as profile:
        first = da.concatenate(draws(1))
        rows = computed(first)
    assert profile.bytes_to_device == profile.host_calls == 0
    assert np.abs(np.corrcoef(rows) - np.eye(16)).max() < 0.06
    assert np.abs(rows.mean(1) - 0.5).max() < 0.02
    assert_array_equal(computed(first), rows)
    assert_array_equal(computed(da.concatenate(draws(1))), rows)
    assert not {x.name for x in draws(1)} & {x.name for x in draws(2)}


def test_numpy_draws_what_the_device_cannot_and_is_counted(backend):
    x = da.random.default_rng(0).hypergeometric(20, 20, 8, (2, 5000), chunks=(1, -1))
    with pf.profile() as profile:
        rows = computed(x)
    assert profile.host_calls == 2 and (rows[0] != rows[1]).any()
    assert_allclose([rows.mean(), rows.var()], [4, 2 * 32 / 39], atol=0.2)


def test_a_chain_and_its_reduction_are_fused_and_planned_once():
    chunks, host = 64, np.linspace(-2, 2, 64 * 2**16, dtype=np.float32)
    x = da.from_array(host, chunks=2**16).to_backend("pyfuse_cl").persist()
    with dask.config.set(split_every=4):  # So sixteen chunks meet every task that the whole does.
        dask_chain.chain(x[: 16 * 2**16]).compute()
        with pf.profile() as profile:
            total = float(dask_chain.chain(x).compute())
    assert_allclose(total, dask_chain.chain(host.astype(float)), 1e-5)
    assert profile.searches == profile.compiles == 0
    assert chunks <= profile.launches <= 2 * chunks + 3 * 21  # So many more tasks join the sums.
    assert profile.peak_bytes < 2**16  # No temporary is stored.


def test_only_the_first_chunks_search_or_compile(device):
    seen = []

    def note(*_):
        seen.append((profile.searches, profile.compiles, profile.launches))

    x = da.from_array(np.ones(12 * 70_001, np.float32), chunks=70_001).to_backend("pyfuse_cl")
    sums = (np.cos(x * 3) + x).reshape(12, -1).sum(1)
    with pf.profile() as profile, Callback(pretask=note):
        got = sums.persist(scheduler="sync")
    assert_allclose(computed(got), np.full(12, 70_001 * (np.cos(3) + 1)), 1e-4)
    assert profile.searches == next(own[0] for own in seen if own[2] > 2)
    assert profile.compiles == next(own[1] for own in seen if own[2] > 2)
    assert 12 <= profile.launches <= 2 * 12


def test_data_four_times_the_device_streams_through_it():
    native, memory = find_device(None), 2**24
    small = with_target(native, dataclasses.replace(queue_of(native).target, memory_bytes=memory))
    host = np.arange(memory, dtype=np.int32)
    with pf.Stream(small), pf.profile() as profile:
        x = da.from_array(host, chunks=2**17, name=False).to_backend("pyfuse_cl")
        total = (x % 7).sum().compute(num_workers=2)
        assert total.device is small and int(total) == (host % 7).sum()
    assert profile.bytes_to_device >= 4 * memory
    assert profile.peak_bytes < 4 * 4 * 2**17


def test_a_device_without_float64(backend):
    native, host = find_device(None), HOST.astype(np.float32)
    with pf.Stream(
        with_target(native, dataclasses.replace(queue_of(native).target, float64=False))
    ):
        x = on_the_device(host) + da.ones(8)
        assert_allclose(computed(x.mean(0)), host.mean(0) + 1, 1e-5, strict=True)
        assert_allclose(computed(x.var(0)), host.var(0), 1e-5, strict=True)
        assert computed(da.random.default_rng(0).random(5, "float32")).max() < 1


def test_a_result_is_submitted_with_its_task_and_a_bad_index_fails_that_task():
    x = on_the_device().persist()
    with pf.profile() as profile:
        doubled = (x * 2 + 1).persist()
    assert profile.launches == 3
    assert_array_equal(computed(doubled), HOST * 2 + 1)
    with pytest.raises(IndexError, match="index 40 is out of bounds"):
        x.map_blocks(lambda chunk: chunk[pf.arange(40) + 1], meta=x._meta).persist()


def test_sizes_and_tokens_read_no_data():
    x = pf.asarray(np.arange(2**16, dtype=np.float32))
    with pf.profile() as profile:
        assert [sizeof(x), sizeof(x[::2]), sizeof(pf.broadcast_to(x, (9, 2**16)))] == [
            2**18,
            2**17,
            2**18,
        ]
        views = [x, x[1:], x[:-1], x[::-1], x.reshape(2, -1), x.reshape(2, -1).T, x + 1, x[:0]]
        tokens = [tokenize(view) for view in views]
        assert tokens == [tokenize(view[...]) for view in views]
        for turn in range(20):
            x[0] = turn
            tokens.append(tokenize(x))
    assert len(set(tokens)) == len(tokens)
    assert profile.launches == profile.bytes_to_host == 0
    before = da.from_array(x, chunks=2**15)
    x += 1
    assert computed(da.from_array(x, chunks=2**15) - before).tolist() == [1] * 2**16


def test_a_chunk_travels_beside_its_pickle():
    host, buffers = np.arange(2**16, dtype=np.float32).reshape(4, -1).T, []
    x = pf.asarray(host)
    tracemalloc.start()
    try:
        text = pickle.dumps(x, 5, buffer_callback=buffers.append)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * host.nbytes  # the download, and no copy
    finally:
        tracemalloc.stop()
    assert len(text) < 200 and [buffer.raw().nbytes for buffer in buffers] == [host.nbytes]
    x += 1
    for copy in (pickle.loads(text, buffers=buffers), pickle.loads(pickle.dumps(x - 1, 5))):
        assert_array_equal(np.asarray(copy), host, strict=True)
        assert copy.strides == host.strides


@pytest.mark.parametrize(
    "script",
    [
        "import pyfuse_cl; assert 'dask' not in sys.modules",
        "import dask, dask.array as da; assert 'pyfuse_cl' not in sys.modules;"
        "dask.config.set({'array.backend': 'pyfuse_cl'});"
        "assert repr(da.arange(3).compute()).startswith('Array([0, 1, 2]')",
        "import pyfuse_cl as pf; from dask.sizeof import sizeof;"
        "assert sizeof(pf.zeros(1000, 'int8')) == 1000",
        "import dask.array as da, pyfuse_cl as pf; x = da.from_array(pf.arange(9));"
        "assert da.percentile(x, [0, 100]).compute().tolist() == [0, 8]",
    ],
    ids=["no dask", "back end", "sizes", "from_array"],
)
def test_the_back_end_is_loaded_when_it_is_needed_and_no_sooner(script):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", f"import sys; {script}"]
    child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (child.returncode, child.stderr) == (0, "")


def test_the_benchmark_checks_and_counts(tmp_path):
    path = tmp_path / "dask.json"
    dask_chain.main(
        ["--chunk-mib", "0.25", "--chunks", "8", "--peer", "numpy", "--json", str(path)]
    )
    report = json.loads(path.read_text())
    assert report["wrong"] == [] and set(report["seconds"]) == {"pyfuse_cl", "numpy"}
    assert report["launches"] >= 8 and report["warm_searches"] == report["warm_compiles"] == 0
