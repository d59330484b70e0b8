"""`pyfuse_cl.numpy` keeps NumPy's rules, wherever an array's values are."""

import copy
import importlib
import io
import json
import pickle
import random
import threading

import numpy
import pandas
import pytest
import random_programs
import targets
from PIL import Image
from scipy import ndimage

import pyfuse_cl as pf
import pyfuse_cl.numpy as np
from pyfuse_cl.hybrid import policy, storage

LARGE = 2**15


@pytest.fixture(autouse=True)
def break_even():
    policy.reset(2**14)
    if not targets.target_of(pf.zeros(1).device).float64:
        pytest.skip("these arrays are float64")
    yield
    policy.reset()


def on_device(x):
    return isinstance(x, storage.Proxy) and x._storage.on_device and not x._storage.on_host


def computed(*shape):
    """A large array that only the device has, and NumPy's equal."""
    host = numpy.arange(float(numpy.prod(shape or LARGE))).reshape(shape or -1)
    x = np.array(host) + 0
    assert on_device(x)
    return x, host


def test_it_has_every_name_and_submodule():
    assert [name for name in dir(numpy) if name[0] != "_" and not hasattr(np, name)] == []
    assert [name for name in dir(numpy.ndarray) if name[0] != "_"] == [
        name for name in dir(computed()[0]) if name[0] != "_" and name != "to_numpy"
    ]
    assert np.add is numpy.add and np.random.PCG64 is numpy.random.PCG64
    assert importlib.import_module("pyfuse_cl.numpy.polynomial.legendre").legval(2, [1, 1]) == 3
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("pyfuse_cl.numpy.nothing")


def test_small_work_is_numpys_own_and_launches_nothing():
    with pf.profile() as profile:
        x = np.linspace(0, 1, 100)
        found = [x, np.sin(x) * 2, x.sum(), np.zeros(3, [("a", "f8")]), np.array(["a"] * LARGE)]
        assert isinstance(np.ones(1000) * 2, numpy.ndarray)
    assert [type(x) for x in found] == [numpy.ndarray] * 2 + [numpy.float64] + [numpy.ndarray] * 2
    assert profile.launches == 0


def test_large_work_fuses_and_its_scalars_are_numpys():
    with pf.profile() as profile:
        total = (np.sqrt(np.arange(LARGE) * 4.0) + 1).max()
    assert type(total) is numpy.float64 and json.dumps(total) == str((4 * LARGE - 4) ** 0.5 + 1)
    assert 0 < profile.launches <= 2 and profile.bytes_to_host == 8


def test_a_seed_gives_numpys_numbers():
    def draws(xp):
        xp.random.seed(1)
        rng, rows = xp.random.default_rng(2), xp.arange(2 * LARGE).reshape(-1, 2) + 1
        rng.shuffle(rows)
        assert isinstance(rng, xp.random.Generator)
        return [xp.random.randn(LARGE) * 2, rng.poisson(3, LARGE), rows, rng.permutation(rows)]

    for ours, theirs in zip(draws(np), draws(numpy), strict=True):
        numpy.testing.assert_array_equal(ours, theirs)


def test_both_kinds_are_instances_of_ndarray():
    class Mine(np.ndarray):
        pass

    kinds = np.ones(3), np.ones(300), computed()[0], np.ndarray((2, 3), "f4"), Mine(3)
    assert all(isinstance(x, np.ndarray) for x in kinds)
    assert [isinstance(x, Mine) for x in kinds] == [False] * 4 + [True]
    assert not isinstance([1], np.ndarray)


@pytest.mark.parametrize("size", [300, LARGE])
def test_arrays_print_copy_and_pickle_as_numpys(size):
    x, host = np.arange(size) * 2, numpy.arange(size) * 2
    assert (repr(x), str(x)) == (repr(host), str(host))
    assert type(pickle.loads(pickle.dumps(x))) is numpy.ndarray
    for other in (pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)):
        other += 1
        assert other.tolist() == (host + 1).tolist()
    assert x.tolist() == host.tolist()


def test_what_a_library_writes_is_not_lost():
    x, host = computed(200, 200)
    out, expected = np.zeros((200, 200)) + 1, numpy.zeros((200, 200))
    ndimage.laplace(x**2, output=out)
    ndimage.laplace(host**2, output=expected)
    numpy.testing.assert_array_equal(out * 2, expected * 2)


@pytest.mark.parametrize("index", [..., 3, (slice(None), 5), slice(None, None, -2)])
def test_a_view_that_numpy_keeps_stays_a_view(index):
    x, host = computed(200, 200)
    for whole in (x, host):
        kept = numpy.asarray(whole[index])
        kept += 1
        doubled = whole * 2
        whole += doubled
        kept *= 2
        whole -= 3
        assert (kept == numpy.asarray(whole)[index]).all()
    numpy.testing.assert_array_equal(x, host)
    del kept
    x += 1
    assert on_device(x)


def test_asarray_shares_numpys_memory():
    host = numpy.zeros(LARGE)
    x = np.asarray(host)
    x += 1
    host[0] = 5
    assert (host[1], (x * 2)[0], np.asarray(x) is x) == (1, 10, True)


def test_a_loop_over_elements_moves_the_array_to_the_host_once():
    x, host = computed()
    with pf.profile() as profile:
        for i in range(1, 5000):
            x[i] = x[i - 1] + 1
    assert profile.launches < 20 and profile.bytes_to_host < 2 * host.nbytes
    numpy.testing.assert_array_equal(x, host)


def test_edges_between_large_steps_stay_on_the_device():
    x, host = computed(200, 200)
    with pf.profile() as profile:
        for u in (x, host):
            for step in range(60):
                u[1:-1] = u[2:] - u[1:-1]
                u[0], u[:, -1], u[5, 5] = u[1], 0, step
    assert on_device(x) and profile.bytes_to_host == 0
    numpy.testing.assert_array_equal(x, host)


def test_numpy_has_the_last_word_on_errors_and_warnings():
    x, _ = computed()
    with pytest.warns(np.exceptions.ComplexWarning):
        x[:] = x * (1 + 1j)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        (x + 1) / 0
    with pytest.raises(ValueError, match="operands could not be broadcast together"):
        x + x[1:]
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert (x + 1j).max() == LARGE - 1 + 1j


def test_other_libraries_take_a_large_array():
    x, host = computed(200, 200)
    picture, file = Image.fromarray((x % 256).astype(np.uint8)), io.BytesIO()
    assert numpy.array_equal(picture, host % 256)
    frame = pandas.DataFrame(x + 1)
    assert frame.to_numpy().tolist() == (host + 1).tolist()
    assert (pandas.Series(host.ravel()) + x.ravel()).tolist() == (2 * host).ravel().tolist()
    assert np.ma.masked_less(x, 9).count() == host.size - 9
    np.save(file, x * 3)
    file.seek(0)
    assert np.array_equal(np.load(file), host * 3)


def test_threads_that_write_apart_lose_nothing():
    x, host = computed(4, LARGE)

    def work(row):
        for turn in range(30):
            x[row] += 1
            for i in range(turn % 2 * 60):
                x[row, i] += 1

    threads = [threading.Thread(target=work, args=(row,)) for row in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    host[:, :60] += 15
    numpy.testing.assert_array_equal(x, host + 30)


def test_a_device_with_no_float64_leaves_it_to_numpy():
    with pf.Stream(targets.imposed(targets.TARGETS["intel-arc"])):
        policy.reset(2**14)
        narrow, whole = np.ones(LARGE, "f4") * 3, np.arange(LARGE)
        assert on_device(narrow)
        for x in (np.ones(LARGE) / 3, whole / 3, narrow * np.float64(1 / 3), narrow + whole):
            assert x.dtype == "f8"


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled(3)
def test_random_programs_agree_wherever_their_arrays_are(seed):
    """Between lines, arrays go to NumPy, are kept by it for a while, or are due to leave."""
    chance, kept = random.Random(seed), []
    policy.reset(least := chance.choice([1, 6, 40]))

    def disturb(names):
        for x in [x for x in names.values() if isinstance(x, storage.Proxy)]:
            if chance.random() < 0.1:
                kept[:] = [numpy.asarray(x), *kept[: chance.randrange(2)]]
            elif chance.random() < 0.05:
                x._storage.small_uses = 10**6
        if chance.random() < 0.1:
            policy.the_policy().break_even = least * chance.choice([1, 8])

    lines = random_programs.generate(seed, 30)
    ours, theirs = [], []
    for xp, seen in ((np, ours), (numpy, theirs)):
        names = {"xp": xp, "np": numpy, "data": random_programs.data, "source": xp.copy}
        names["read"] = lambda line, x, rounded=False, seen=seen: seen.append(numpy.array(x))
        names["flush"] = lambda *arrays: None
        with numpy.errstate(all="ignore"), targets.running(pf.zeros(1).device, "ready"):
            for line in lines:
                exec(line, names)
                disturb(names)
    for own, other in zip(ours, theirs, strict=True):
        tolerance = 0 if other.dtype.kind not in "fc" else 64 * numpy.finfo(other.dtype).eps
        numpy.testing.assert_allclose(own, other, tolerance, tolerance, strict=True)


def launches_of(step, turns):
    with pf.profile() as profile:
        for _ in range(turns):
            step()
    return profile.launches


def test_a_loop_that_waits_on_every_turn_leaves_the_device_and_other_lines_do_not():
    policy.reset()
    assert policy.is_large(10**9)
    size = 2 * policy.the_policy().break_even
    x, totals = np.ones(size), []

    def total():
        totals.append(x.sum())

    assert launches_of(total, 10) >= 10
    launches_of(total, 60)
    assert launches_of(total, 500) == 0
    assert set(totals) == {size}
    assert on_device(x * 2)
    x = np.ones(100 * size) + 1
    assert launches_of(total, 3) >= 3


@pytest.mark.parametrize("call", ["np.nonzero(x)", "np.flatnonzero(x)", "x[np.argsort(x) + 0]"])
def test_a_wait_inside_a_call_counts_too(call):
    policy.reset()
    assert policy.is_large(10**9)
    x = np.ones(policy.the_policy().break_even) * 2
    before = policy.the_policy().waits
    eval(call, {"np": np, "x": x})
    assert policy.the_policy().waits > before


def test_a_loop_of_small_and_large_steps_settles_on_one_side():
    policy.reset()
    assert policy.is_large(10**9)
    width = policy.the_policy().break_even - 1
    p, old, slope = (np.ones((100, width)) * k for k in (1, 2, 3))
    for _ in range(2):
        with pf.profile() as profile:
            for _ in range(40):
                for row in range(100):
                    slope[row] = p[row] - p[row - 1] * 0.5
                old, p = p, (p + old) * 0.25 + slope
    assert profile.bytes_to_device + profile.bytes_to_host < p.nbytes


def test_a_given_break_even_never_moves():
    x = np.ones(LARGE)
    launches_of(x.sum, 300)
    assert launches_of(x.sum, 10) >= 10


def test_a_bad_break_even_is_refused(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="number of elements"):
        patch.setenv("PYFUSE_BREAK_EVEN", "lots")
        policy.reset()
