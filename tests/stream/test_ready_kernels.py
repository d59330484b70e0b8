"""Every kind of op runs at any size with no search, and chains of them share a launch."""

import pickle

import numpy as np
import pytest
import targets
from numpy.testing import assert_allclose, assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.ready.assembly import assemble
from pyfuse_cl.stream import tape_for
from pyfuse_cl.stream.windows import bind


@pytest.fixture
def ready(device):
    targets.skip_on_llvmpipe("has no ready-made kernels")
    with targets.running(device, "ready"), pf.profile() as profile:
        yield profile


def whole(*shape, dtype="float32"):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def test_a_long_chain_and_an_unrelated_op_inside_it_are_one_launch(ready):
    def chain(x, other):
        for step in range(120):
            x = x * 0.5 + step - x / 4
            other = other + 1 if step == 60 else other
        return x, other

    hosts = whole(50_001), whole(70_003)
    results = chain(*map(pf.asarray, hosts))
    pf.flush(*results)
    assert (ready.launches, ready.searches) == (1, 0)
    for got, wanted in zip(results, chain(*hosts), strict=True):
        assert_allclose(got, wanted, 1e-6)


def test_an_update_of_a_whole_array_takes_no_second_buffer(device):
    x = pf.asarray(whole(2**23))
    with targets.running(device, "ready"), pf.profile() as profile:
        x += 1
        x[1::2] *= 2
        pf.flush(x)
    assert set(profile.kernels) == {"interpreted"}
    assert profile.peak_bytes < x.nbytes


@pytest.mark.parametrize("shape", [(3, 5003, 2), (700, 33, 1), (1, 40, 1031), (1, 300_007, 1)])
def test_folds_and_scans_of_any_shape(ready, shape):
    host = whole(*shape)
    x = pf.asarray(host)
    for name in ("sum", "max", "argmin", "cumsum"):
        assert_array_equal(getattr(x + 1, name)(1), getattr(host + 1, name)(1), name)
    assert_array_equal(x.sum((0, 2)), host.sum((0, 2)))
    assert (set(ready.kernels), ready.searches) == ({"interpreted"}, 0)


@pytest.mark.parametrize("sizes", [(1, 97, 13, 70), (3, 9, 700, 130), (1, 8, 20_001, 9)])
def test_products_with_any_strides(ready, sizes):
    stack, rows, terms, columns = sizes
    left, right = whole(stack, terms, rows), whole(terms, 2 * columns)
    found = pf.asarray(left).mT @ pf.asarray(right)[:, ::-2]
    assert_array_equal(found, left.mT @ right[:, ::-2])
    assert "ready dot" in ready.kernels
    assert not ready.searches


@pytest.mark.parametrize("length", [2, 11 * 13, 7 * 48, 97, 2**7 * 45])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.sampled(2)
def test_transforms_of_any_length_have_the_bits_of_their_plans(device, dtype, length):
    targets.skip_on_llvmpipe("has no ready-made kernels")
    host = np.random.default_rng(0).standard_normal((length, 11)).astype(dtype)
    found = {}
    for way in ("ready", "planned"):
        with targets.running(device, way), pf.profile() as profile:
            spectrum = pf.fft.rfft(pf.asarray(host), axis=0)
            back = pf.fft.irfft(spectrum.T.copy(), length)
            found[way] = [np.asarray(x).tobytes() for x in (spectrum, back)]
        assert ("ready fourier" in profile.kernels) == (not profile.searches) == (way == "ready")
    assert_allclose(back, host.T, 0, 1e-4)
    assert found["ready"] == found["planned"]


def test_a_routine_is_planned_once_for_many_lengths_and_whatever_is_around_it(ready):
    for number, length in enumerate(range(9001, 9900, 100)):
        host = whole(length)
        x = pf.asarray(host)
        for _ in range(number):
            x, host = x * -1, host * -1
        assert_array_equal(pf.sort(x[x > 0]), np.sort(host[host > 0]))
    assert ready.searches <= 4


def test_a_fold_whose_padded_points_would_pass_32_bits_is_left_to_a_plan():
    x = pf.asarray(np.ones(1000, "int8"), device=targets.pretend(targets.TARGETS["nvidia"]))
    found, tape = pf.broadcast_to(x, (33, 65_000, 1000)).max(0), x._cell.tape
    chosen = tape.selector.select(tape.pending, [found._cell.value], (), (), False)
    assert assemble(bind(chosen, 0, 1).program, tape.dispatcher.kernels) is None


def test_a_program_is_the_same_after_its_way_to_a_helper():
    x = pf.asarray(whole(40, 30))
    x[1:, ::2] = pf.sort(x.T @ x, axis=0)[0, :15].astype("int8") + 0.5
    tape = tape_for(None)
    chosen = tape.selector.select(tape.pending, [x._cell.value], (), (), False)
    program = bind(chosen, 0, len(chosen)).program
    copy = pickle.loads(pickle.dumps(program))
    assert (copy.key, copy.numbers, copy.ops) == (program.key, program.numbers, len(chosen))


def test_a_ready_kernel_is_the_same_after_its_way_to_a_helper():
    kernels = tape_for(targets.pretend(targets.TARGETS["nvidia"])).dispatcher.kernels
    for job in kernels._fixed()[:9]:
        copy = pickle.loads(pickle.dumps(job))
        assert copy.render(copy.name, kernels.target) == job.render(job.name, kernels.target)
