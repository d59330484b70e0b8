"""Large work reaches the device however it arises, stays there, and leaves when memory is short."""

import textwrap

import numpy as np
import processes
import pytest
from processes import OURS, seen

from pyfuse_cl.hybrid import placement
from pyfuse_cl.hybrid.work import picked_size
from pyfuse_cl.target import Target

# Each with the most megabytes that it may move. It leaves its result in `x`.
CASES = {
    "short axes": (
        0.3,
        """
        a, b, x = np.arange(60.0), np.arange(50.0), 0
        for _ in range(9):
            x = np.maximum(x, a[:, None, None] + b[:, None] - a)
        """,
    ),
    "all pairs": (
        0.1,
        """
        points = np.random.default_rng(0).integers(0, 9, (600, 3)) * 1.0
        x = ((points[:, None] - points) ** 2).sum(2) + np.subtract.outer(points[:, 0], points[:, 1])
        """,
    ),
    "a small table": (
        0.1,
        """
        table, x = np.arange(40.0), np.arange(500_000.0) % 19
        for _ in range(5):
            x = (x + table[x.astype(int)] + table.take(x.astype(int))) % 19
        """,
    ),
    "a range as an index": (
        0.1,
        """
        x, labels = np.ones((50_000, 3)), np.arange(50_000) % 3
        for _ in range(5):
            x[range(50_000), labels] += x[range(49_999, -1, -1), labels]
        """,
    ),
    "a corner of a huge array": (
        0.5,
        """
        x = np.zeros((5000, 5000))
        x[0] = 1
        x = x[:5] * np.ones((5, 5000))
        """,
    ),
    "a few queries of a large table": (
        16.1,
        """
        x = np.arange(10.0**6)
        for k in range(2000):
            x[0] = np.searchsorted(x, k + 0.5) * 0 + np.interp(0, x[1:], x[1:]) - x.take([1])[0]
        """,
    ),
    "grids": (
        0.1,
        """
        (i, j), x = np.mgrid[-9:400:2, 300:0:-1], np.indices((205, 300), "f4")[1]
        x = i * j + x + i * np.mgrid[:205, :300][0]
        """,
    ),
    "ranges of NumPy's scalars, joined and clipped": (
        0.1,
        """
        end = np.float64(90_000)
        x = np.r_[np.arange(-end / 3, end, np.int64(2)), 1, np.linspace(0, end, np.int64(70_000))]
        x = np.c_[x.clip(0), x.astype("f4").clip(9, max=99)] + np.r_[x[:1], 7]
        """,
    ),
    "a list of arrays that is reduced": (
        0.1,
        """
        x = np.arange(90_000.0)
        x = np.maximum.reduce((x, x[::-1])) * np.logical_and.reduce([x > 9, x < 999], axis=0)
        """,
    ),
    "rows that are assigned complex numbers": (
        0.1,
        """
        x, row = np.ones((40, 20_000)), np.arange(20_000) * (1 + 1j)
        for k in range(40):
            x[k] = row * k
        """,
    ),
    "rows that only NumPy can assign": (
        1,
        """
        x = np.ones((200, 20_000)) * 2
        for k in range(2):
            x[k] = np.arange(20_000).astype(np.longdouble)
        """,
    ),
    "a library's array": (
        2.1,
        """
        x = scipy.linalg.toeplitz(np.arange(500.0))
        for _ in range(20):
            x = x * 0.5 + 1
        """,
    ),
    "a library's attribute": (
        6.1,
        """
        x = scipy.optimize.OptimizeResult(y=np.ones(250_000).copy()).y
        x = scipy.sparse.coo_array(x).data
        for _ in range(20):
            x = (x + 1) * 0.5
        """,
    ),
    "a plain view of a matrix": (
        2.1,
        """
        row = np.matrix([float(k // 9000) for k in range(90_000)])
        table, x = np.asarray(np.matrix([[1.0], [2]]) * row), 0
        for k in range(20):
            x = x + table * k
        """,
    ),
    "columns that a library writes, one by one": (
        40,
        """
        x = np.ones((200_000, 10)) * 2
        for k in range(60):
            column = x[:, k % 10]
            scipy.ndimage.uniform_filter1d(column, 1, output=column)
        """,
    ),
    "a callback": (
        17,
        """
        def step(y):
            for _ in range(20):
                y = y * 0.5 + 1
            return y
        operator = scipy.sparse.linalg.LinearOperator((500_000,) * 2, step, dtype=float)
        x = operator @ scipy.signal.unit_impulse(500_000)
        """,
    ),
    "a row for a library": (
        0.2,
        """
        x = np.ones((500, 500))
        for turn in range(5):
            x += scipy.ndimage.maximum(x[turn])
        """,
    ),
    "a function that went quiet on small arrays": (
        0.1,
        """
        def solve(n):
            x = np.zeros(n)
            for _ in range(200 if n < 100 else 3):
                x = x + np.ones(n)
            return x
        for n in (8, 16, 500_000):
            x = solve(n)
        """,
    ),
}
HEAD = "import numpy as np, pyfuse_cl as pf, scipy\n"
TAIL = "print(total, counts.launches, counts.bytes_to_device + counts.bytes_to_host)\n"


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    python = processes.python_in(tmp_path_factory.mktemp("placement"))
    bodies = [textwrap.dedent(body) + "total = x.sum()\n" for _, body in CASES.values()]
    cases = [f"with pf.profile() as counts:{textwrap.indent(x, ' ')}{TAIL}" for x in bodies]
    theirs, ours = python("script.py", script=HEAD + "".join(cases)), python(*OURS, "script.py")
    assert ours.returncode == theirs.returncode == 0, ours.stderr + theirs.stderr
    rows = zip(ours.stdout.splitlines(), theirs.stdout.splitlines(), strict=True)
    return dict(zip(CASES, rows, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_large_work_reaches_the_device_and_stays(printed, name):
    (total, launches, nbytes), (wanted, _, _) = (row.split() for row in printed[name])
    assert float(total) == pytest.approx(float(wanted), rel=1e-13)
    assert int(launches) > 0 and int(nbytes) < CASES[name][0] * 1e6


MANY_ARRAYS = """
    import sys, zlib, numpy as np, pyfuse_cl as pf
    with pf.profile() as counts:
        arrays = [np.arange(2**16) % (k + 2) * 1.0 for k in range(128)]  # 64 MiB
        for turn in range(2):
            for k in range(128):
                arrays[k][1:] += arrays[k - 7][:-1] * 0.5
                arrays[k - 3] = np.where(arrays[k] > 2, arrays[k - 3], np.sort(arrays[k - 1]))
        forward = [arrays[0]]
        for k in range(100):
            forward.append(forward[-1] * 0.5 + arrays[k])
        back = 0
        while forward:
            back = back * 0.5 + forward.pop()[::-1]
        whole = np.stack(arrays)  # which is too large for the device
        pairs = (arrays[0][:4000, None] + arrays[1][:2000]).max(0)
        print([zlib.crc32(x.tobytes()) for x in (back, whole * 2, pairs, *arrays)])
    if sys.argv[1:]:
        print(counts.launches > 100, counts.peak_bytes <= 2**24, file=sys.stderr)
"""


def test_a_script_with_four_times_the_devices_memory_gives_the_same_output(python, monkeypatch):
    monkeypatch.setenv("PYFUSE_MEMORY_MB", "16")
    theirs = python("script.py", script=MANY_ARRAYS)
    assert seen(python(*OURS, "script.py", "count")) == (0, theirs.stdout, "True True\n")


def test_arrays_leave_when_others_have_taken_the_memory(python, monkeypatch):
    monkeypatch.setenv("PYFUSE_MEMORY_MB", "16")
    script = """
        import numpy as np, pyfuse_cl as pf
        taken = [pf.asarray(bytearray(2**20)) for _ in range(12)]
        arrays = [np.arange(2**16) + k for k in range(40)]
        for k in range(40):
            arrays[k] += arrays[k - 1][::-1]
        print([int(x.sum()) for x in arrays])
    """
    ours = python(*OURS, "script.py", script=script)
    assert seen(ours) == seen(python("script.py")) and ours.returncode == 0


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
def test_the_same_work_pays_with_few_waits_and_not_with_many(kind):
    costs = placement.costs_of(Target(kind=kind))
    usage = placement.Usage(elements=1000 * 50_000, products=0, calls=1000, waits=24, nbytes=192)
    assert placement.pays(costs, usage)
    assert not placement.pays(costs, usage._replace(waits=1000))
    assert not placement.pays(costs, usage._replace(nbytes=1000 * 50_000 * 16))


@pytest.mark.parametrize(
    "index",
    [
        np.ones((20, 30), bool),
        np.ones(20, bool),
        (slice(None), np.ones((30, 4), bool)),
        (..., np.ones(4, bool)),
        (None, ..., [0, 1]),
        (np.zeros((7, 1), int), np.zeros(5, int)),
        (3, None, np.arange(9)),
    ],
)
def test_an_index_is_as_much_work_as_it_can_pick(index):
    x = np.empty((20, 30, 4))
    assert picked_size(x, index) == x[index].size


def test_a_failed_self_check_leaves_everything_to_numpy(python):
    script = """
        import numpy as np, pyfuse_cl as pf
        from pyfuse_cl.hybrid import internals
        internals.references = lambda x: 2
        with pf.profile() as counts:
            print((np.ones(10**6) * 2).sum())
        print(counts.launches)
    """
    status, printed, message = seen(python(*OURS, "script.py", script=script))
    assert (status, printed) == (0, "2000000.0\n0\n") and "reference counts" in message


def test_numba_works_though_its_self_check_fails(python):
    script = """
        import numpy as np
        from pyfuse_cl.hybrid import internals
        internals.adapt_numba = lambda to_numpy: False
        import numba
        def total(x):
            return (x * 2).sum()
        print(numba.njit(total)(np.ones(10**6)))
    """
    status, printed, message = seen(python(*OURS, "script.py", script=script))
    assert (status, printed) == (0, "2000000.0\n") and "Numba" in message
