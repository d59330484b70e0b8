"""Turns on large arrays, whose launches repeat with no Python."""

import re

import pytest
import random_turns
from processes import OURS, seen
from random_turns import repeated

import pyfuse_cl as pf
from pyfuse_cl.loops.records import ledger

GRID = "u = np.arange(144.0).reshape(12, 12) % 7\n"
STEP = "u[1:-1] = (u[2:] + u[:-2]) / 2"


@pytest.mark.parametrize("first", range(0, 60, 20))
@pytest.mark.sampled(2)
def test_random_loops_match_cpython_and_most_repeat(first):
    assert sum([random_turns.check(seed)[0] > 0 for seed in range(first, first + 20)]) >= 12


@pytest.mark.parametrize(
    "statement",
    [
        "u[0] = math.sin(i)",
        "u[i % 12, 1:] += i",
        "u, v = v, u",
        "v = v * 0.5 + u.max()",
        "u[u > 3] = u[u > 3] - 0.5",
    ],
)
def test_once_there_are_plans_hardly_any_op_is_recorded(statement):
    source = f"{GRID}v = u + 1\nfor i in range(800):\n    {STEP}\n    {statement}\n"
    with pf.profile() as profile:
        turns, _ = repeated(source)
    assert turns > 790
    assert profile.launches > 10
    assert 0 < sum(int(n) for n in re.findall(r" record +(\d+)", str(profile))) < 800


WALL = "wall, f = u > 4, np.stack([u, u * 2, -u], axis=-1)\n"
BOUNCE = "inside = f[wall, :]; f[:] = np.roll(f, 1, 0); f[wall, :] = inside[:, [0, 2, 1]]"


def test_a_mask_that_stays_as_it_is_may_select_rows():
    assert repeated(f"{GRID}{WALL}for i in range(200):\n    {BOUNCE}\n")[0] > 190


@pytest.mark.parametrize(
    "change",
    [
        "wall[:] = np.roll(wall, 1, 1)",
        "wall = np.roll(wall, 1, 1)",
        "wall, other = other, wall",
        "if i % 50 == 49: wall[:] = np.roll(wall, 1, 1)",
        "if i == 99: wall[0] = True",
    ],
)
def test_a_mask_that_changes_is_followed(change):
    loop = f"for i in range(200):\n    {BOUNCE}\n    {change}\n"
    turns, _ = repeated(f"{GRID}{WALL}other = np.roll(wall, 1, 1)\n{loop}")
    assert (turns > 150) == change.startswith("if")


def test_a_test_of_the_devices_numbers_is_read_in_batches_and_ends_the_right_turn():
    source = f"""{GRID}change, turns, log = np.float64(1), 0, []
while change > 1e-9:
    old = u.copy()
    {STEP}
    change = np.abs(u - old).max()
    turns += 1
    log.append(change)
    print(f"{{turns}}: {{change:.3e}}")
"""
    with pf.profile() as profile:
        turns, _ = repeated(source)
    assert turns > 400
    assert 0 < sum(int(n) for n in re.findall(r" read +(\d+)", str(profile))) < turns / 10


@pytest.mark.parametrize(
    "fault",
    [
        "u[i // 3] = 0",
        "x = 1 / float(u[0, 0] * 0 + 30 - i)",
        "x = u[(u[0] * 0).astype(int) + i // 3]",
        "assert u.max() + i < 35",
    ],
)
def test_an_error_comes_from_the_same_turn_with_all_as_python_leaves_it(fault):
    turns, _ = repeated(f"{GRID}for i in range(50):\n    {STEP}\n    {fault}\n    u += 1 / 1024\n")
    assert 20 < turns < 40


@pytest.mark.parametrize(
    "body",
    [
        "x = w.copy(); y = w.copy()",
        "x = w[(u > 99).sum() + 9 * (i == 40)]",
        "x = np.int8(100) * (u > 99).sum().astype(np.int8) + 9 * i",
        "f = f * 1; v = u * 0 + math.sqrt(f.max() + 2)",
        "np.multiply(k, i, wide); v = np.multiply(f, 0.1 * i, dtype=float)",
        "k += 1; k[0, 0] = np.int64(4 * i)",
        "row = [i]; log.append((i, row)); row.append(1)",
        "edge = u[0] * 2; v = (u * 2)[1:]; seen = None",
        "x = 2 * (log,)",
    ],
)
def test_aliases_types_and_errors_are_pythons(body):
    repeated(
        f"""{GRID}w, log, edge, v = np.ones(4), [], u[0] * 2, (u * 2)[1:]
f, k, wide = u.astype(np.float32) / 10, np.full(u.shape, 100, np.int8), np.zeros(u.shape, int)
for i in range(50):
    {STEP}
    {body}
seen = edge.flags.owndata, v.base is None or v.base.shape
""",
        "ready",
    )


def test_a_very_large_array_is_not_copied_for_a_small_write():
    source = (
        f"{GRID}kept = np.zeros((999, 12, 12))\nfor i in range(50):\n    {STEP}\n    kept[i] = u\n"
    )
    turns, (reason,) = repeated(source)
    assert turns == 0
    assert reason.startswith("a write to a small part of a very large array")


def test_a_rare_turn_is_pythons_and_the_others_repeat():
    source = f"{GRID}kept = []\nfor i in range(200):\n    {STEP}\n    if i % 20 == 0:\n"
    assert repeated(source + "        kept.append(u.copy())\n")[0] >= 185


def test_a_trace_serves_later_entries_with_other_arrays_and_numbers():
    source = f"""{GRID}
def relax(u, rate):
    for _ in range(30):
        u[1:-1] += rate * (u[2:] - u[1:-1])
    return u
found = [relax(u + n, n / 16) for n in range(12)]
"""
    assert repeated(source)[0] > 350


@pytest.mark.parametrize(
    "step",
    [
        "u = ndimage.laplace(u, mode='wrap') % 5",
        "u = ndimage.correlate(u, weights, mode='wrap') % 7",
        "u = np.rint(fft.irfft2(fft.rfft2(u) * 3, u.shape)) % 7",
        "x = (a @ x + a.dot(x) + a * x) % 7",
    ],
)
def test_scipys_calls_repeat_and_see_a_matrix_change_between_entries(step):
    source = f"""{GRID}from scipy import fft, ndimage, sparse
def main(u, x, weights):
    a = sparse.csr_matrix(np.eye(144, k=1) + 2 * np.eye(144))
    for entry in range(3):
        a.data[entry] = weights[0, entry] = 3
        for i in sorted(range(30)):
            {step}
    return u, x
found = main(u, u.flatten(), np.ones((3, 3)))
"""
    turns, reasons = repeated(source, "ready")
    assert turns > 70, reasons


def test_a_sparse_matrix_that_the_turn_changes_is_not_taken_as_it_was():
    source = f"""{GRID}from scipy import sparse
def main(x):
    a = sparse.csr_matrix(np.eye(144, k=1))
    entries = a.data
    for i in range(30):
        x = (a @ x + x) % 7
        entries[i] = 2
    return x
found = main(u.flatten())
"""
    assert repeated(source, "ready")[0] == 0


def test_a_loop_that_can_be_neither_lifted_nor_repeated_stops_being_looked_at():
    source = f"{GRID}for i in range(300):\n    {STEP}\n    u += id(i) * 0\n"
    assert repeated(source, worthwhile_ops=0, repeated_points=2**20)[0] == 0
    assert not list(ledger.hot)[-1].is_on


def test_turns_whose_shapes_differ_are_given_up():
    turns, reasons = repeated(f"{GRID}for i in range(200):\n    u[: i % 12] += 1\n    u *= 0.5\n")
    assert (turns, reasons) == (0, ["its turns differ too much from one another"])


WAVE = """
    import signal, weakref, numpy as np
    def main(turns):
        u, old = np.zeros((256, 256)), np.zeros((256, 256))
        done = 0
        try:
            for n in range(turns):
                u, old = u + (np.roll(u, 1, 0) - u) / 4 + (u - old) / 2, u
                u[9, 9] = n
                done += 1
        except KeyboardInterrupt:
            print(done > 1000, n - 1 <= u[9, 9] <= done <= n + 1)
        return u
"""


def test_a_script_with_the_settings_that_ship_repeats_its_turns_and_keeps_no_array(python):
    script = WAVE + "    u = main(900); print(u[9:12, 9].tolist()); gone = weakref.ref(u); del u\n"
    script += "    print(gone())\n"
    ours = python(*OURS, "--report", "script.py", script=script)
    assert (ours.returncode, ours.stdout) == seen(python("script.py"))[:2]
    assert re.search(r"script.py:7 +\d{3} turns as launches that repeat", ours.stderr)


def test_a_signal_breaks_in_and_leaves_the_variables_of_one_turn(python):
    script = f"""{WAVE}
    from pyfuse_cl.loops.records import ledger
    def interrupt(*_):
        if any(site.repeated and site.repeated.turns > 1000 for site in ledger.hot):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.05)
    main(10**12)
    """
    assert python(*OURS, "script.py", script=script).stdout == "True True\n"
