"""What the host already holds costs no launch and no transfer, and is never stale."""

import itertools

import numpy as np
import pytest
import targets
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device
from pyfuse_cl.stream import known


def computed(host):
    """An array whose values the host has never seen."""
    x = pf.asarray(host[::-1])[::-1].copy()
    pf.flush(x)
    return x


def test_a_clock_that_steps_by_a_number_that_was_read_launches_nothing():
    step = computed(np.float32([0.1, 0.2])).min()
    assert float(step) == np.float32(0.1)
    t, turns = pf.zeros((), "float32"), 0
    with pf.profile() as profile:
        while t < 10:
            t, turns = t + step, turns + 1
    expected = np.full(turns, 0.1, "float32").cumsum()
    assert (float(t), turns) == (expected[-1], np.argmax(expected >= 10) + 1)
    assert (profile.launches, profile.bytes_to_host) == (0, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_iterating_an_array_reads_it_in_a_few_blocks(order):
    host = np.arange(20_000, dtype="int32") * 3
    x = computed(host)
    with pf.profile() as profile:
        assert [int(item) for item in x[::order]] == host[::order].tolist()
    assert profile.launches == 0
    assert profile.bytes_to_host <= 3 * host.nbytes
    assert sum(span.name == "download" for span in profile._record.spans()) <= 6


def test_one_element_of_a_large_array_moves_only_itself():
    x = computed(np.arange(2**20, dtype="int32"))
    with pf.profile() as profile:
        assert int(x[12345]) == 12345
    assert profile.bytes_to_host == 4


@pytest.mark.parametrize(
    "write",
    [
        "x[3] = 7",
        "x[3] = 7.9",
        "x[3] += x[2]",
        "x[2:5] = 9",
        "x += 1",
        "x[::-1][6] = 8",
        "x[[3, 4]] = 5",
        "x[x > 2] = 0",
        "x[3] = x.sum()",
        "x[:] = x[::-1]",
        "x.sort()",
        "xp.negative(x, out=x)",
    ],
)
def test_what_was_read_follows_each_kind_of_write(write):
    seen = {}
    for xp in (np, pf):
        x = xp.asarray(np.int32([5, 1, 4, 9, 2, 8, 0, 3, 7, 6]))
        before, element, doubled = [int(item) for item in x], x[3], x * 2
        exec(write)
        seen[xp] = before, [int(item) for item in x], int(element), doubled.tolist(), x.tolist()
    assert seen[pf] == seen[np]


def test_changing_what_was_uploaded_or_read_changes_no_array():
    host = np.arange(5, dtype="int32")
    x = pf.asarray(host)
    host[:] = 9
    np.asarray(x)[:] = 8
    assert (int(x[1]), x.tolist()) == (1, [0, 1, 2, 3, 4])


EDGES = {
    "b": [False, True],
    "i": [0, 1, -1, 7, -8, 127, -128],
    "u": [0, 1, 7, 255],
    "f": [0.0, -0.0, 0.1, -2.5, 1 / 3, 3e38, 1e-40, np.inf, np.nan],
}


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int64", "uint64", "float32", "float64"]
)
def test_the_host_works_out_only_what_the_device_would_give(dtype):
    dtype, target = np.dtype(dtype), targets.target_of(find_device(None))
    if not (target.float64 and target.exact_division and target.subnormals):
        pytest.skip("the device's own arithmetic is not NumPy's")
    edges = EDGES[dtype.kind] + ([np.iinfo(dtype).max] if dtype.kind in "iu" else [])
    pairs = np.array([*itertools.product(edges, repeat=2)], dtype)
    columns, folded = [computed(column) for column in pairs.T], 0
    names = sorted(known._FUNCTIONS[dtype.kind].keys() - {"where"})
    functions = {name: getattr(pf, name) for name in names}
    arities = {name: 2 - (getattr(np, name).nin == 1) for name in names}
    on_device = {name: functions[name](*columns[: arities[name]]) for name in names}
    pf.flush(*on_device.values())
    for name, (row, pair) in itertools.product(names, enumerate(pairs)):
        result = functions[name](*list(pf.asarray(pair))[: arities[name]])
        if result._cell.value.number is not None:
            folded += 1
            got, wanted = np.asarray(result), np.asarray(on_device[name])[row]
            assert_array_equal(got, wanted, f"{name} of {pair}", strict=True)
            assert got != 0 or np.signbit(got) == np.signbit(wanted), f"{name} of {pair}"
    assert folded > len(names) * len(pairs) // 2


def test_an_unread_log_does_not_pile_up_behind_the_reads():
    x, log, most = computed(np.ones(50, "int32")), pf.zeros(3000, "int32"), 0
    with targets.running(find_device(None), "default"):
        for turn in range(3000):
            x = x + 1
            log[turn] = x.max()
            assert int(x[turn % 50]) == turn + 2
            most = max(most, len(x._cell.tape.pending))
        assert log.tolist() == list(range(2, 3002))
    assert most < 500
