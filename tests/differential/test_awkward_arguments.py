"""Arguments in forms that are easily misread, and of sizes that nothing could hold."""

import itertools

import numpy as np
import pytest
import survey
from comparison import Call

import pyfuse_cl as pf

AS_IN_NUMPY = """
xp.hanning(np.uint16(300))
xp.blackman(np.int8(127)), xp.hamming(np.uint8(2)), xp.hanning(2.5), xp.hanning(0.5)
xp.insert(v := xp.asarray([10, 20, 30]), v > 15, 0)
xp.delete(v := xp.asarray([10, 20, 30]), v > 15)
xp.roll(xp.arange(300), np.int8(-128)), xp.diagonal(xp.ones((200, 2)), np.int8(-128))
xp.take(v := xp.arange(5), [v[3], 1]), xp.repeat(v[:2], [v[2], 1]), xp.polyval([1, v[2]], v)
xp.fft.fftfreq(xp.arange(5)[4]), xp.fft.fftshift(xp.arange(6), (0, 0))
xp.random.default_rng(xp.arange(5)[4]).permutation(xp.arange(5)[3]).shape
xp.tensordot(v := xp.arange(3), v, np.array([[0], [0]]))
xp.mgrid[0 : np.int8(3), :2], xp.mgrid[0.1 : 0.3 : np.complex64(3j)], xp.indices(())
xp.ix_(np.array([], "f4"), []), xp.squeeze(xp.ones(()), 0)
xp.geomspace(nan, 2, 3), xp.full(2, np.int64(300), "u1"), xp.full_like(np.ones(2, "i1"), [200, 1])
xp.round(xp.asarray([0.0, 1.5]), 10**9), xp.round(xp.asarray([0.0, 1.5]), -(10**9))
xp.nan_to_num(v := xp.array(nan), copy=False), v, xp.asarray([xp.arange(0), []])
xp.vander(xp.asarray([complex(1, inf)]), 2), xp.inner(2, xp.arange(6).reshape(2, 3))
xp.geomspace(-1, 1, 3, dtype=complex)
xp.ravel_multi_index(([0], [0]), (2**62, 2))
xp.ravel_multi_index([[0], [0]], (2, 0), mode="clip")
xp.unravel_index(1, (2**32 - 1, 2**31 + 1))
xp.unravel_index([0], ())
"""


@pytest.fixture(scope="module", autouse=True)
def cheap_device():
    if not pf.__array_namespace_info__().dtypes().get("float64"):
        pytest.skip("NumPy's dtypes need float64")
    with survey.on_a_new_device():
        yield


def test_calls_agree_with_numpy():
    calls = [Call("asarray", text) for text in AS_IN_NUMPY.strip().splitlines()]
    assert {call.text: how for call, how in survey.differences(calls) if how} == {}
    assert [call.theirs.error is None for call in calls] == [True] * 16 + [False] * 4


def test_triangles_have_numpys_indices():
    cases = list(itertools.product((0, 2, 5), (-6, -1, 0, 3), (1, 4)))
    texts = [f"xp.{name}_indices{case}" for name in ("tril", "triu") for case in cases]
    found = survey.differences(Call("asarray", text) for text in texts)
    assert {call.text: how for call, how in found if how} == {}


def test_the_corner_of_a_huge_triangle_costs_only_its_size():
    n = 10**12
    assert [x.tolist() for x in pf.tril_indices(n, 2 - n)] == [[n - 2, n - 1, n - 1], [0, 0, 1]]
    assert [x.tolist() for x in pf.triu_indices(n, n - 2)] == [[0, 0, 1], [n - 2, n - 1, n - 1]]


@pytest.mark.parametrize("function", [pf.tril_indices, pf.triu_indices])
def test_a_triangle_that_cannot_be_stored_is_refused_before_any_launch(function):
    with pf.profile() as profile, pytest.raises(MemoryError, match="50000005000000"):
        function(np.int32(10**7))
    assert profile.launches == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: pf.random.default_rng(0).spawn(10**12),
        lambda: pf.polyval(pf.zeros(10**12), 1),
        lambda: pf.apply_along_axis(pf.sum, 1, pf.zeros((10**12, 1))),
    ],
)
def test_an_endless_loop_on_the_host_is_refused(call):
    with pytest.raises(ValueError, match="1,000,000,000,000 steps"):
        call()
