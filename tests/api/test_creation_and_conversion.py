"""Arrays are made, and cross to and from NumPy, with NumPy's values, dtypes and order."""

import copy
import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy_checks import DTYPES, assert_matches, assert_recorded_alike, assert_same_results, numbers
from precision import need_dtype

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of, with_target


@functools.cache
def device_without_float64():
    native = find_device(None)
    return with_target(native, dataclasses.replace(queue_of(native).target, float64=False))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_host_arrays_of_any_order_strides_and_byte_order_come_back_equal(dtype):
    need_dtype(dtype)
    base = numbers((4, 5, 6), dtype, 0, 100)
    hosts = [base, base.T, base.transpose(1, 2, 0), base[::-2, 1:, ::3], base[:0]]
    hosts += [base.astype(dtype.newbyteorder()), np.broadcast_to(base[0, 0], (3, 6))]
    for host in hosts:
        back = np.asarray(pf.asarray(host))
        np.testing.assert_array_equal(back, host.astype(dtype), strict=True)
    assert np.asarray(pf.asarray(base.T)).strides == base.T.strides


def test_a_read_only_memory_map_is_accepted(tmp_path):
    np.save(tmp_path / "x.npy", numbers((3, 4)))
    assert_matches((pf.asarray(np.load(tmp_path / "x.npy", mmap_mode="r")), numbers((3, 4))))


def test_both_directions_copy():
    host = np.zeros(3, "float32")
    x = pf.asarray(host)
    host[0] = 1
    np.asarray(x)[1] = 1
    assert x.tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="copy"):
        pf.asarray(host, copy=False)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, copy=False)


def test_an_array_is_copied_only_when_asked_or_needed():
    x = pf.zeros((2, 3), "float32")
    assert pf.asarray(x) is x and x.astype("float32", copy=False) is x
    with pytest.raises(ValueError, match="copy=False"):
        pf.asarray(x, order="F", copy=False)
    copies = [pf.asarray(x, copy=True), pf.astype(x, x.dtype), copy.copy(x), copy.deepcopy(x)]
    copies.append(pickle.loads(pickle.dumps(x)))
    x += 1
    assert_matches(*[(each, np.zeros((2, 3), "float32")) for each in copies])


def test_reading_a_sparse_view_moves_only_its_elements():
    x = pf.asarray(numbers((100, 100)))
    with pf.profile() as p:
        np.testing.assert_array_equal(np.asarray(x[:, 3]), numbers((100, 100))[:, 3])
    assert p.bytes_to_host == 400


def test_a_list_of_arrays_is_stacked_on_the_device():
    x = pf.asarray([1, 2])
    with pf.profile() as p:
        stacked = pf.asarray([x, [x[1], 0.5]])
    assert p.bytes_to_host == 0
    assert_matches((stacked, np.array([[1, 2], [2, 0.5]])))


def test_filled_arrays(device):
    def made(xp, x):
        plain = [xp.zeros((5, 7)), xp.ones([5, 7], "int8", "F"), xp.full((5, 7), 2.7, int)]
        alike = [xp.zeros_like(x), xp.ones_like(x, bool), xp.full_like(x, x[0], order="C")]
        shapes = [xp.eye(5, 7, 1), xp.tril(x), xp.triu(x, 2), *xp.meshgrid(x[0], x[:, 0])]
        return [*plain, *alike, *shapes, xp.full((), True), xp.zeros((0, 3)), xp.asarray(3)]

    assert_same_results(made, numbers((7, 5)).T)
    assert_recorded_alike(lambda xp, x: xp.empty_like(x), numbers((2, 3, 4)).transpose(1, 2, 0))


def test_ranges_have_numpys_bits():
    def ranges(xp):
        return [
            xp.arange(70),
            xp.arange(5, -9, -3, dtype="int8"),
            xp.arange(0.1, 7, 0.3),
            xp.arange(-0.7, 30, 0.11, dtype="float32"),
            xp.arange(3, 0),
            xp.linspace(0.1, 0.7, 70),
            xp.linspace(np.float32(1), 3, 70, endpoint=False),
            xp.linspace(-3, 8, 70, dtype=int),
            xp.linspace(2, 3, 1),
            xp.linspace(xp.asarray([0.0, 1.0]), 5, 7, axis=1),
        ]

    assert_same_results(ranges)
    assert pf.linspace(0, 1, 5, retstep=True)[1] == 0.25


def test_python_conversions():
    x = pf.asarray([[1.5, 2], [0, 4]], "float32")
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[1, 0]), x[1:, 1].item()) == (1.5, 1, False, 4)
    assert ["a", "b"][pf.asarray(1)] == "b"
    assert [row.tolist() for row in x] == [[1.5, 2], [0, 4]]
    assert (len(x), x.nbytes, 4 in x, 5 in x) == (2, 16, True, False)
    assert f"{x[0, 0]:.2f} {x[1]} {x[1]!r}" == "1.50 [0. 4.] Array([0., 4.], dtype=float32)"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp, x: xp.zeros(-1),
        lambda xp, x: xp.zeros(2.0),
        lambda xp, x: xp.zeros((2**40, 2**40)),
        lambda xp, x: xp.zeros(2, order="K"),
        lambda xp, x: xp.zeros(2, "no such dtype"),
        lambda xp, x: xp.full(2, x),
        lambda xp, x: xp.asarray([[1], [1, 2]]),
        lambda xp, x: xp.asarray([300], "uint8"),
        lambda xp, x: xp.arange(0, 1, 0),
        lambda xp, x: xp.linspace(0, 1, -1),
        lambda xp, x: bool(x),
        lambda xp, x: float(x),
        lambda xp, x: len(x[0]),
        lambda xp, x: range(x[0]),
    ],
)
def test_mistakes_raise_numpys_kind_of_error(mistake):
    assert_recorded_alike(mistake, numbers(3))


@pytest.mark.parametrize("data", [["a"], [np.datetime64("2020")], [None]])
def test_an_unsupported_dtype_is_named(data):
    with pytest.raises(TypeError, match="is not supported"):
        pf.asarray(data)


def test_dtype_functions_take_arrays():
    x = pf.zeros(2, pf.int8)
    assert pf.result_type(x, pf.uint8, 1) == pf.int16
    assert pf.can_cast(x, pf.float16) and not pf.can_cast(x, pf.uint64)
    assert (pf.iinfo(x).max, pf.finfo(pf.float32).bits) == (127, 32)
    assert pf.isdtype(x.dtype, "signed integer")


def test_without_float64_the_default_float_is_float32():
    with pf.Stream(device_without_float64()):
        i = pf.arange(4)
        made = [pf.zeros(2), pf.ones(2, float), pf.asarray([0.5]), pf.linspace(0, 1, 3)]
        made += [i * 0.5, i * np.float64(2), pf.mean(i), pf.sqrt(i), pf.full(2, 0.5), i / 2]
        assert {x.dtype.type for x in made} == {pf.float32}
        assert made[-1].tolist() == [0, 0.5, 1, 1.5]
        for asking in (
            lambda: pf.zeros(2, pf.float64),
            lambda: pf.asarray(np.zeros(2)),
            lambda: i.astype("float64"),
            lambda: pf.sum(i, dtype="float64"),
        ):
            with pytest.raises(TypeError, match="no float64"):
                asking()


def test_arrays_on_two_devices_meet_only_after_a_move():
    here = pf.asarray([1, 2])
    there = here.to_device(device_without_float64())
    with pytest.raises(ValueError, match="device"):
        here + there
    assert (there.to_device(here.device) + here).tolist() == [2, 4]
