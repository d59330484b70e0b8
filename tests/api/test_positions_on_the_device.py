"""A 0-d integer array as an index, and the errors of indices that only the device has seen."""

import inspect
import re

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl import events
from pyfuse_cl.runtime import find_device

HOST = np.arange(24, dtype="float32").reshape(4, 3, 2)


def unknown(number, dtype="int64"):
    """An element that only a kernel can work out."""
    return pf.asarray(np.array([number, 0], dtype)).sum(dtype=dtype)


def run(text, a, i):
    names = {"a": a, "i": i, "xp": pf if type(a) is pf.Array else np, "out": a}
    exec(text, names)
    return names["out"]


NEVER_READ = [
    "out = a[i, 1, i]",
    "out = a[i, [2, 0]]",
    "out = a[xp.asarray(i)]",
    "a[i] = 7",
    "a[xp.asarray(i)] = a[0] * 2",
    "a[:, i] = a[0, 0]",
    "a[i, ::-1, None, i] = a[1, :, :1]",
    "a[i, i, i] += 1",
    "a[i, a[0] > 2] = -1",
    "a[a[:, 0, 0] > 2, i] = -1",
    "xp.add.at(a, i, 1)",
    "out = a * 1j; out[i, i] = 2",
]
VIEWS = [
    "out = a[i] + a[:, i].sum()",
    "a[i] += 1",
    "row = a[i]; row[0] = 9; out = a + row",
    "row = a[i]; a *= 2; out = row + 1",
    "row, other = a[i], a[i - 1]; row += 1; a[i - 1] = row; out = other + 0",
    "z = a * 1j; z[i].imag[0] = 4; out = z",
    "a[[i, 0]] = a[[0, i]]",
    "cell = a[i, i, i, ...]; cell[...] = 3",
]


@pytest.fixture(autouse=True, scope="module")
def _few_builds():
    with targets.running(find_device(None), "ready"):
        yield


@pytest.mark.parametrize("text", NEVER_READ)
def test_a_position_is_not_read(text):
    a, i = pf.asarray(HOST), unknown(-1)
    with pf.profile() as p:
        result = run(text, a, i)
    assert (p.launches, p.bytes_to_host) == (0, 0)
    expected = run(text, HOST.copy(), np.int64(-1))
    assert np.isscalar(result) == np.isscalar(expected)
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("text", VIEWS)
def test_an_element_still_selects_a_view(text):
    result = run(text, pf.asarray(HOST), unknown(1))
    np.testing.assert_array_equal(result, run(text, HOST.copy(), np.int64(1)), strict=True)


@pytest.mark.parametrize("text", [*NEVER_READ[::4], *VIEWS])
def test_a_replay_follows_the_position(text):
    names = {"xp": pf}
    exec(f"def step(a, i): out = a; {text}; return out", names)
    step, a, host = pf.jit(names["step"]), pf.asarray(HOST), HOST.copy()
    for number in (1, -1, 0):
        i = pf.asarray([number])[0]
        with events.private_record() as record:
            result = step(a, i)
        assert not record.counts["bytes_to_host"]
        assert number == 1 or not record.not_replayed
        np.testing.assert_array_equal(result, run(text, host, np.int64(number)), strict=True)
        np.testing.assert_array_equal(a, host)


def test_a_read_only_array_gives_a_read_only_row_under_jit():
    @pf.jit
    def write(a, i):
        a[i][0] = 1

    with pytest.raises(ValueError, match="read-only"):
        write(pf.broadcast_to(pf.ones(2), (3, 2)), unknown(1))


def test_a_known_position_is_a_plain_integer():
    a, order = pf.asarray(HOST), pf.asarray([2, 9])
    with pf.profile() as p:
        assert float(a[order[0], 0, order[0] - 1]) == 13
        a[pf.asarray(1), 0, 0] = 5
        assert float(a[1, 0, 0]) == 5
        with pytest.raises(IndexError, match="index 9 is out of bounds"):
            a[order[1]] = 0
    assert p.launches == 0


def test_a_loop_over_computed_positions_soon_reads_them_in_blocks():
    a, order = pf.asarray(np.arange(500, dtype="int32")), pf.arange(500)[::-1] * 1
    with pf.profile() as p:
        assert [int(a[i]) for i in order] == list(range(499, -1, -1))
    assert p.launches < 40


def test_a_position_may_be_on_another_device():
    other = targets.impose(targets.CPU)
    a = pf.asarray(HOST, device=other)
    a[unknown(1), 0, 0] = -1
    assert float(a[unknown(1), 0, 0]) == -1


def here():
    return rf"at test_positions_on_the_device\.py:{inspect.currentframe().f_back.f_lineno}$"


@pytest.mark.parametrize("way", ["planned", "ready"])
@pytest.mark.parametrize(("number", "dtype"), [(3, "int64"), (-4, "int8"), (2**64 - 1, "uint64")])
def test_an_error_names_the_index_the_bound_and_the_line(way, number, dtype):
    with targets.running(find_device(None), way):
        a, b = pf.asarray(HOST), pf.asarray(HOST)
        indices = pf.asarray(np.array([0, number, 2], dtype)) * 1
        gathered, read_at = a[:, indices] + 1, here()
        b[:, indices], written_at = 1, here()
        for result, line in ((gathered, read_at), (b, written_at), (b, written_at)):
            text = f"^index {number} is out of bounds for axis 1 with size 3, {line}"
            with pytest.raises(IndexError, match=text) as caught:
                result.tolist()
            assert caught.type is IndexError
        assert a.tolist() == HOST.tolist()


def test_each_replay_names_its_own_index():
    pick, line = pf.jit(lambda a, i: pf.take(a, i)), here()
    results = [pick(pf.arange(4), pf.asarray(i)) for i in (1, 7, 2, -9, 3)]
    assert [int(result) for result in results[::2]] == [1, 2, 3]
    for result, number in zip(results[1::2], (7, -9), strict=True):
        with pytest.raises(IndexError) as caught:
            int(result)
        assert re.match(f"index {number} is out .* size 4, {line}", str(caught.value))
