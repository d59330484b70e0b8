"""Views with another dtype, or with strides of the caller's choice, share their base's elements."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy_checks import numbers

import pyfuse_cl as pf

as_strided = pf.lib.stride_tricks.as_strided


def test_writes_pass_both_ways_between_views_of_several_dtypes(device):
    def program(xp):
        x = xp.array(numbers((4, 6)))
        bits, octets = x.view("u4"), x[1:3, 2:].view("u1")
        row, pairs, seen = bits[2], bits.view("c8"), [bits + 0]
        x[2] = 0.5
        seen.append(row.copy())
        bits ^= 0x80000000
        octets[0, 3] = 0x41
        row[[0, 1]] = bits[0, :2]
        pairs[3] *= 2
        x += 1
        return [*seen, x, bits, octets, row, pairs]

    for ours, theirs in zip(program(pf), program(np), strict=True):
        assert_array_equal(np.asarray(ours), theirs, strict=True)


def test_a_view_of_one_element_follows_its_base():
    x = pf.zeros(1, "f4")
    bits = x.view("i4")
    bits[0] = 0x3F800000
    assert (x.item(), int(bits[0])) == (1, 0x3F800000)
    x[0] = 2
    assert bits.tolist() == [0x40000000] and pf.shares_memory(bits, x)


def test_a_jitted_function_sees_writes_through_a_view():
    @pf.jit
    def step(x, bits):
        bits += 1 << 23
        return x + 0, x.view("i4") >> 23

    for _ in range(3):  # These do not alias, which a replay must not take for granted.
        step(pf.ones(3, "f4"), pf.zeros(3, "i4"))
    x = pf.ones(3, "f4")
    for turn in range(1, 4):
        doubled, exponents = step(x, x.view("i4"))
        assert (doubled.tolist(), exponents.tolist()) == ([2**turn] * 3, [127 + turn] * 3)


def test_what_a_view_cannot_do_is_refused():
    x = pf.ones((2, 3), "u1")
    for refused in (lambda: x.view("u2"), lambda: x.T.view("u2"), lambda: x.view(bool).fill(0)):
        with pytest.raises(ValueError):
            refused()
    with pytest.raises(TypeError, match="byte order"):
        x[:, :2].view(">u2")
    with pytest.raises(TypeError, match="no memory of its own"):
        pf.to_pyopencl(x.view("i1"))
    earlier = x.view("i1")
    pf.to_pyopencl(x)
    with pytest.raises(TypeError, match="shared with PyOpenCL"):
        earlier.tolist()


def test_a_strided_view_is_writable_unless_it_overlaps():
    x = pf.arange(9, dtype="i4")
    as_strided(x, (3,), (16,))[...] = -1
    assert x.tolist() == [-1, 1, 2, 3, -1, 5, 6, 7, -1]
    for view in (as_strided(x, (3, 2), (4, 4)), as_strided(x, writeable=False)):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 0


@pytest.mark.parametrize(("shape", "strides"), [(9, 4), (3, -4), (2, 6), ((2, 2), 4), (2, 2**70)])
def test_a_strided_view_stays_inside_its_storage(shape, strides):
    with pytest.raises(ValueError, match="as_strided"):
        as_strided(pf.arange(9, dtype="i4")[1:], shape, strides)


def test_calling_the_class_gives_an_empty_array():
    x = pf.ndarray((2, 3), "i2", order="F")
    x[...] = 4
    assert (type(x), x.strides, x.tolist()) == (pf.Array, (2, 4), [[4] * 3] * 2)
    with pytest.raises(TypeError, match="no buffer"):
        pf.ndarray(2, "u1", b"ab")
