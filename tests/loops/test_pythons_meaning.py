"""A lifted loop leaves what Python would. Each case must run some of its turns in a kernel."""

import numpy as np
import pytest
import random_python_loops
from lifting import lifted

CASES = {
    "namespaces, one with two names": """
import argparse, types
def main(p, same, options):
    for i in range(9):
        p.x[i % 3] += p.rate * options.gain
        same.rate, p.last = same.rate / 2, i
        p.total = p.total + p.x.sum() if i else 0
p = types.SimpleNamespace(x=np.ones(3), rate=3.0)
main(p, p, argparse.Namespace(gain=2))
found, p = vars(p), None""",
    "a product, whose rows are met again": """
import itertools
a, log = np.zeros((3, 40)), []
for i, j, w in itertools.product(range(3), range(40), [0.5, 2]):
    a[i, j] += a[i - 1, j - 1] * w + 1 / (i * j - 70)""",
    "a product that is left, taken up again, and ended": """
import itertools
pairs, log = itertools.product([3, 1, 3, 2], range(5)), []
for stop in (2, 4, 9, 9, 9):
    for pair in pairs:
        log.append(pair)
        if pair[1] == stop:
            break""",
    "a product in a zip, with an empty one after it": """
from itertools import product
s = 0
for n in (4, 0, 1, 3):
    for k, (i, j) in zip(range(11), product(range(n), repeat=2)):
        s = 3 * s + k + i - j""",
    "a range that is reversed": """
a = np.arange(9.0)
for i in reversed(range(1, 9)):
    a[i - 1] += a[i] / 2""",
    "the first of several extremes, or of NaNs": """
a, found = np.arange(70.0) % 23, []
for i in range(70):
    found.append((a.argmax(), a.argmin(), a[::-3].argmax(), (a > 9).argmax(), (a > 99).argmin()))
    a[69 - i] = (-0.0, 22, np.inf, 0.0)[i % 4] if i < 60 else np.nan""",
    "wrapped and bad indices": """
a = np.arange(6.0)
for i in range(12):
    a[-1 - i] += a[i - 3]""",
    "an integer that outgrows 64 bits": """
p = 1
for i in range(1, 40):
    p = p * i + 1""",
    "a variable whose type changes": """
s, best = 0, None
for x in np.linspace(-1, 1, 9, dtype=np.float32):
    s = s + x if x > 0 else s + 1
    best = s if best is None or s > best else best""",
    "division by zero after a write": """
a, log = np.zeros(9), []
for i in range(9):
    a[i] = np.random.rand()
    log.append(i)
    a[:] += 1 / (i - 5)""",
    "a helper that is rebound": """
def f(x): return x + 1
def g(x): return x * 2.5
def main():
    s = 0
    for i in range(5):
        s += f(i)
    return s
first = main()
f = g
second = main()""",
    "views that come to overlap": """
def shift(a, b):
    for i in range(len(b)):
        a[i] = b[i] + 1
x, y = np.zeros(10), np.zeros(10)
shift(x[1:], y[:-1])
shift(x[1:], x[:-1])""",
    "buffers that are swapped, and a view that is kept": """
u, new = first, second = np.arange(8.0), np.zeros(8)
for _ in range(5):
    new[1:-1] = (u[2:] + u[:-2]) / 2
    u, new = new, u
    inner = u[1:-1]""",
    "arrays in a list that are changed later": """
x, log = np.zeros(3), []
for i in range(70):
    x = x + i if i % 3 else x
    log.append(x)
    x += 1""",
    "a list that is made from the one before": """
last = [0.0, 1.0, 2.0]
for i in range(9):
    last = [last[-1 - k] + i for k in range(len(last))]""",
    "rows that are one list": """
table = [[0] * 4] * 3
for i in range(12):
    table[i % 3][i % 4] += i / 2""",
    "a closure over the loop's own variable": """
def main():
    t, total = 0.0, 0
    def add(x):
        nonlocal total
        total += x * t
    for i in range(6):
        t += 0.5
        add(i)
    return t, total
found = main()""",
    "a return from inner loops": """
def find(a):
    for i in range(len(a)):
        for j in range(i):
            if a[i] == a[j]:
                return i, j
found = find(np.array([1, 2, 3, 4, 5, 3, 2]))""",
    "an iterator that is used afterwards": """
rest = enumerate(np.arange(9.0))
for i, x in rest:
    if x > 4:
        break
left = list(rest)""",
    "a list that grows as it is iterated over": """
xs = [1]
for x in xs:
    if x < 50:
        xs.append(x + 1)""",
    "text that cannot be made": """
for i in range(9):
    print("%d" % (math.inf if i == 7 else i), f"{i / 3:.2f}")""",
    "a sum in order, which Intel's compiler would vectorise": """
b, sums = np.random.rand(300), []
for i in range(300):
    s = 0.0
    for j in range(i):
        s += b[j]
    sums.append((s, b[:i].sum(), b[:i:2].sum()))""",
    "chaos, with library functions and the BLAS": """
x, m = np.array([0.1, 0.2, 0.3]), np.random.rand(3, 3)
for _ in range(500):
    x = np.sin(7 * m @ x) + math.exp(-x[0] ** 2) / np.linalg.norm(x) ** 0.3""",
    "each kind of generator": """
rng, old, log = np.random.default_rng(3), np.random.RandomState(4), []
for _ in range(41):
    log.append((rng.normal(), rng.integers(9), old.randn()))
    log.append((random.gauss(0, 1), random.randint(1, 9)))""",
    "a tuple that does not fit a row": """
picture = np.zeros((300, 3), np.uint8)
for i in range(300):
    picture[i] = (i, 0, 0)""",
    "long sums that NumPy buffers": """
u, k, log = np.random.rand(100, 130), np.random.randint(0, 2**60, 30_000), []
for i in range(9):
    u *= 1.001
    log.append((u[1:-1, 1:-1].sum(), u[i:, :].mean(), u[:, ::2].sum(), k[i:].mean()))""",
    "an extent that becomes 1": """
u, log = np.random.rand(60, 7), []
for i in range(9):
    log.append(u[:, : 1 + i % 2].sum(axis=0))""",
    "operands that a later call changes": """
def step(x):
    x += 1
    return x
a, log = np.zeros(3), []
for i in range(5):
    log.append((((a * 2) + np.add(a, 1, out=a)).sum(), sum(step(a) for k in range(3))))""",
    "clipping": """
x, log = np.float32([-0.0, 0.05, 0.7]), []
for i in range(5):
    log.append((np.clip(x, 0.1, np.float64(0.5)), np.clip(x, 0, 1), np.where(x[:, None] > x)))""",
    "objects that are linked in a long ring": """
class Node:
    pass
def spread(n):
    nodes = [Node() for _ in range(n)]
    for i, node in enumerate(nodes):
        node.value, node.next = float(i), nodes[(i + 1) % n]
    for _ in range(3):
        for node in nodes:
            node.value = (node.value + node.next.value) / 2
    return [node.value for node in nodes]
found = spread(5), spread(2000)""",
    "lambdas that share a line": """
f, g, make = lambda x: x + 1, lambda x: x * 2.5, lambda a: lambda x: a if x > 2 else -x
h, s = make(7), 0
for i in range(5):
    s += f(i) * g(i) - h(i)""",
    "binomial draws, flips and lists that are compared": """
m, goal, log = np.random.rand(3, 4), [0, 1], []
for i in range(300):
    log.append((np.random.binomial(i % 40 + 1, 0.3), np.random.binomial(9, 0.8, 3)))
    log.append((np.flipud(m)[0, 0], np.fliplr(m), [i % 2, 1] == goal))""",
    "strings": """
a, b, score = "GATTACA", "GCATGCU", np.zeros((8, 8), int)
for i in range(1, 8):
    for j in range(1, 8):
        score[i, j] = max(score[i - 1, j - 1] + (a[i - 1] == b[j - 1]), score[i - 1, j])""",
    "a progress bar that is updated": """
import io, tqdm
s, bar = 0, tqdm.tqdm(total=100, file=io.StringIO())
for i in range(50):
    s += i * i
    bar.update(2)
    bar.set_description(f"sum {s}")
shown = bar.n, bar.desc""",
    "a progress bar": """
import io, tqdm
s, bar = 0, tqdm.trange(50, file=io.StringIO())
for i in bar:
    s += i * i
count = bar.n""",
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_it_leaves_what_python_would(name):
    batch = 1e-9 if name == "text that cannot be made" else 0.2
    assert lifted(CASES[name], hot=1e-12, batch=batch).turns


@pytest.mark.parametrize("paged_bytes", [0, 2**30])
def test_a_stop_undoes_its_turns_writes_to_a_large_array(paged_bytes):
    source = """
u = np.zeros((40, 700), complex)
for i in range(50):
    u[:, i] += 1j
    u[i % 40, ::-3] -= 2
    u[i, 0] = 5"""
    assert lifted(source, paged_bytes=paged_bytes).turns == 40


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("s = hash(i)", "a call of `hash`, at script.py:5"),
        ("del s; s = 0", "`del`, at script.py:5"),
        ("s = fixed[i]; fixed[i] = s", "read-only"),
    ],
)
def test_a_loop_that_does_not_qualify_stays_python_and_says_why(line, reason):
    found = lifted(f"s, fixed = 0, np.broadcast_to(1.0, 5)\nfor i in range(5):\n    {line}")
    assert not found.turns and reason in found.reasons[0]


@pytest.mark.parametrize("first", range(0, 100, 20))
@pytest.mark.sampled(2)
def test_random_loops_match_cpython_and_most_are_lifted(first):
    found = [random_python_loops.check(seed) for seed in range(first, first + 20)]
    assert sum([bool(outcome.turns) for outcome in found]) >= 14


@pytest.mark.parametrize("is_disabled", [False, True])
def test_a_progress_bar_that_was_begun_before_the_loop_loses_no_items(is_disabled):
    lifted(
        f"""
import io, tqdm
pairs, s = enumerate(tqdm.tqdm(range(99), file=io.StringIO(), disable={is_disabled})), 0
next(pairs)
for i, x in pairs:
    s += x * x""",
        hot=1e-12,
    )


@pytest.mark.parametrize("part", ["a[1:3, 1:4]", "a.T", "a[:, ::-1]", "a[1:3]", "a[:: 1 + i % 2]"])
def test_a_reshape_to_one_axis_copies_just_where_numpy_does(part):
    source = f"""
a = np.arange(20.0).reshape(4, 5)
for i in range(40):
    flat = np.reshape({part}, -1)
    flat[1] += a[1, 2]
"""
    assert lifted(source).turns > 30


def test_many_short_lists_come_back_with_their_types_and_aliases():
    source = """
paths, last = [], []
for i in range(400):
    path = []
    for t in range(i % 7):
        path.append(t if t % 2 else t / 3)
    paths.append(path if i % 5 else last)
    last = path
"""
    assert lifted(source).turns > 390


def test_a_loop_over_ndindex_is_lifted_where_that_is_a_product():
    source = "a = np.ones((4, 5))\nfor at in np.ndindex(a.shape):\n    a[at] += a[at[0] - 1, 2]"
    assert (lifted(source).turns > 10) == hasattr(np.ndindex(1), "_iter")
