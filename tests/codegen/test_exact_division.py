"""Vector division and square root round correctly, whichever way a device takes to them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of

COUNT = 2**21


def floats(seed, exponents):
    """Random signs and digits. Neighbours share an exponent, so whole vectors lie at each limit."""
    rng = np.random.default_rng(seed)
    digits = rng.integers(0, 2**32, COUNT, dtype=np.uint32) & np.uint32(0x807FFFFF)
    digits[::5] |= np.uint32(0x7FFFF0)
    powers = rng.integers(*exponents, COUNT // 16, dtype=np.uint32).repeat(16)
    return (digits | powers << 23).view(np.float32)


def assert_same_bits(result, expected):
    result = np.asarray(result)
    assert_array_equal(result, expected)
    numbers = ~np.isnan(expected)
    assert_array_equal(np.signbit(result[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("exponents", [(100, 150), (0, 256)], ids=["ordinary", "every"])
def test_division_and_square_root_match_numpy_bit_for_bit(exponents):
    target = queue_of(find_device(None)).target
    if not (target.exact_division and target.subnormals):
        pytest.skip("the device does not offer correct rounding with subnormals")
    a, b = floats(0, exponents), floats(1, exponents)
    a[::1001] = -0.0
    x, y = pf.asarray(a), pf.asarray(b)
    with np.errstate(all="ignore"):
        assert_same_bits(x / y, a / b)
        assert_same_bits(pf.sqrt(abs(x)), np.sqrt(abs(a)))
        assert_same_bits(pf.sqrt(x), np.sqrt(a))
        for divisor in (3.0, 2**0.5, 2.0, -1e-40, 3e38, 0.0, float(np.float32(2) - 2**-23)):
            assert_same_bits(x / divisor, a / divisor)
