"""Instances, dicts, sets and lists that a lifted loop makes and changes."""

import pytest
from lifting import lifted

CASES = {
    "objects that are made, kept and linked": """
class Base:
    count = 0
    def __init__(self, x):
        super().__init__()
        self.x, self.trail = x, []
class Walker(Base):
    def __init__(self, x, parent=None):
        super().__init__(np.full(2, x))
        self.parent = parent
    def step(self):
        self.count += 1
        self.x += np.random.rand(2)
        self.trail.append(self.x[0])
last, kept = None, [Walker(0.5)]
for i in range(40):
    last = Walker(i / 2, last if i % 5 else None)
    for _ in range(i % 3):
        last.step()
    if i % 4 == 0 and last not in kept:
        kept.append(last)""",
    "operators of a class": """
class V:
    def __init__(self, x, y): self.x, self.y = x, y
    def __add__(self, other): return V(self.x + other.x, self.y + other.y)
    def __mul__(self, k): return V(self.x * k, self.y * k)
    __rmul__ = __mul__
    def __neg__(self): return V(-self.x, -self.y)
    def __abs__(self): return math.hypot(self.x, self.y)
    def __lt__(self, other): return self.x < other.x
    def __getitem__(self, k): return self.y if k else self.x
    def __isub__(self, other):
        self.x -= other.x
        return self
p, v, log = V(1.0, 0.0), V(0.0, 1.0), []
first = p
for i in range(40):
    old = p
    v += 0.1 * -p
    p -= v * 0.01
    p = p + v * 0.1
    log.append((abs(p), p > old, p[i % 2], p == old, p != None, bool(p)))""",
    "methods of objects of several classes, and of arrays of several dtypes": """
class Prey:
    def step(self, others): return sum(x != self for x in others)
class Hunter(Prey):
    def step(self, others): return super(Hunter, self).step(others) / 2
animals, x, log, places = [Prey(), Hunter(), Prey()], np.arange(3), [], range(4)
for i in range(40):
    x = x.copy() * 0.5 if i else x
    log.append((animals[i % 3].step(animals), x.sum(), np.random.choice(places)))
    end = min(math.inf if i < 3 else 5, np.int64(i) if i % 2 else i)
    log.append([(j, v) for j, v in zip(range(1, end), reversed(x))] + list(enumerate(x, end)))
    log.append(([1, i] / x.sum(), [0, 2] == x[0], x.mean() - (1, 2.5), [i] * np.int64(2)))""",
    "a dataclass": """
import dataclasses, sys, types
sys.modules.setdefault("program", types.ModuleType("program"))
@dataclasses.dataclass
class Event:
    time: float
    size: int = 3
    tags: list = dataclasses.field(default_factory=list)
    def __post_init__(self):
        self.end = self.time + self.size
del sys.modules["program"]
log = []
for i in range(40):
    log.append(Event(i / 3, size=i) if i % 2 else Event(0.5))
    log[-1].tags.append(i)""",
    "dicts with fixed keys, in a list": """
agents = [{"state": "S", "x": float(i), "name": None} for i in range(5)]
options, history = {"rate": 0.5, "size": 2}, []
def shift(rate, size): return rate * size
for i in range(40):
    for a in agents:
        a["x"] += options.get("rate", 1) + options.get("none", 2) + a.get("y", 0) + shift(**options)
        a["state"] = "I" if a["state"] == "S" and "x" in a and random.random() < 0.1 else a["state"]
    history.append({"t": i, "sick": sum(a["state"] in {"I", "R"} for a in agents)})
    last = dict(z=i, a=history[-1])
order = list(last), list(history[-1])""",
    "a dict that gains and loses keys": """
q, seen = {(0, 0): 1.5}, {}
for i in range(400):
    key = (random.randrange(9), np.int64(i % 7))
    q[key] = q.get(key, 0) + i
    if i % 5 == 0 and (1, 1.0) in q.keys():
        del q[1, 1]
    seen.setdefault(i % 11 / 2, []).append(q.pop((i % 9, 3), None))
    size = len(q), bool(seen), len(seen.keys())
order = list(q), list(seen)""",
    "a dict of dicts, whose keys are strings that vary": """
moves, q = ["up", "down", "a"], {(i, 0): {"up": 0, "down": 0.5, "a": 1} for i in range(3)}
for i in range(200):
    move = np.random.choice(moves) if i % 2 else moves[i % 3]
    q[i % 3, 0][move] += (move == "up") + (move != moves[i % 2]) + (move in q[0, 0])
    close = np.allclose([1, 2], [1, i]), np.array([0.5 for _ in range(i % 2)])""",
    "loops over a dict": """
weights, grads = {"a": np.ones(3), "b": np.ones((2, 2))}, {"a": 0.1, "b": 2}
scores = {k: 0.0 for k in range(50)}
for i in range(40):
    for name in weights:
        weights[name] -= grads[name] * i
    for k, v in scores.items():
        scores[k] = v + random.random()
    best = max(scores, key=lambda k: scores[k]), sum(scores.values()), max(scores.values())
    made, same = {k: v * 2 for k, v in scores.items() if k % 9 == 0}, scores.copy()
    pairs = dict(zip(range(3), (i, 2, 3)))
order = list(made)""",
    "default values": """
from collections import Counter, defaultdict
q, n, c = defaultdict(lambda: np.zeros(2)), defaultdict(int), Counter()
for i in range(200):
    q[i % 13, "a"][i % 2] += 1
    n[i * i % 17] += 1
    c["xyz"[i % 3]] += c[i]  + 1
    made = defaultdict(list)
    made[i].append(2)
order = list(q), list(n), list(c), made[0]""",
    "sets, whose order shows their past": """
kept, wall = {5}, frozenset([3, 4])
for i in range(300):
    visited, at = {(0, 0)}, (0, 0)
    for _ in range(30):
        at = (at[0] + random.choice((-1, 1)), at[1] + i % 2)
        visited.remove(at) if at in visited else visited.add(at)
    kept.add(i * 37 % 101)
    kept.discard(i * 11 % 101)
    count = len(set([i % 3, 1, 2])), i in wall
order = list(kept), list(visited)""",
    "deques": """
from collections import deque
window, log = deque([1.0], maxlen=5), []
for i in range(60):
    window.append(i / 3)
    todo = deque([i % 7])
    while todo and len(todo) < 4:
        k = todo.popleft()
        todo.extend([k - 1, k - 2] if k > 1 else [])
    log.append((np.mean(window), window[0], window[-1], sum(window), 1.0 in window))
left = list(window), list(todo), todo.maxlen""",
    "methods of lists": """
import bisect, copy, heapq
xs, heap, ranked, rows, log = [1, 2, 3], [], [], [[1, 2], [3, 4]], []
for i in range(80):
    xs.insert(i % 9 - 4, i % 5)
    xs.reverse()
    xs[1:3] = [i, 7, i % 3]
    xs.remove(7)
    del xs[-1], xs[i % 4 : 1]
    heapq.heappush(heap, (i * 7 % 10, i))
    bisect.insort(ranked, i * 13 % 31)
    rows = copy.deepcopy(rows)
    rows[0][1] += 1
    log.append((xs.count(1), heapq.heappop(heap) if i % 3 == 0 else None, rows, tuple(rows[0])))
    log.append(sorted(xs, key=lambda x: x % 3, reverse=i % 2 == 0)[:3])
    log.append((min(xs, key=abs), max(xs[9:], default=-1), max(1, -i, key=abs)))
    log.append((list(map(float, xs[:2])), sum(map(pow, xs, xs[:2] * 0 + [2, 2]))))
    xs.sort(key=lambda x: -x % 4)""",
    "a list that is searched before it has items": """
taken, words = [], ["S", "IR"]
for i in range(40):
    if [i % 5, 1] not in taken and "IR" in words:
        taken.append([i % 5, 1])""",
    "options that are passed on": """
import functools
def slope(y, t, *, rate=1.0, push=0): return push - rate * y
def step(f, y, *rest, **options):
    for _ in range(2):
        y = y + 0.1 * f(y, *rest, **options)
    return y
y, slow = np.ones(2), functools.partial(step, slope, rate=0.5, push=2)
for i in range(40):
    y = step(slope, y, i) + slow(y, i, push=y * 2) / len({k % 3 for k in range(i + 1)})""",
    "statements inside a function": """
def f(x):
    import math
    from numpy import sqrt as root
    y = [x, 2.0]
    y += np.ones(2)
    with np.errstate(divide="ignore"):
        z = np.ndarray.flatten(root(y) / x)
    del y
    return math.sin(x) + z[0]
log = []
for i in range(40):
    log.append(f(i))""",
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_all_turns_are_lifted_and_leave_what_python_would(name):
    found = lifted(CASES[name], hot=1e-12)
    assert not found.state["(raised)"] and found.is_wholly_lifted


@pytest.mark.parametrize(
    "line",
    [
        "for k in d: d[k + 9] = 1",
        "x = d[i]",
        "d[2**60 + i] = d.get(2**60 + i - 1, 5)",
        "x = {[i]: 1}",
        "for k in window: window.append(window.popleft())",
        "x = copy.deepcopy([row, row])",
        "x = [k for k in {i, 8}]",
        "d[math.nan] = d[math.nan] + 1 if math.nan in d else 0",
        "with np.errstate(all='raise'): x = np.float64(1) / (i - 4)",
    ],
)
def test_what_a_kernel_cannot_do_is_left_to_python(line):
    lifted(f"""
import collections, copy
d, row, window = {{0: 1, 1: 2}}, [1], collections.deque([1, 2])
for i in range(9):
    d[0] += 1
    if i > 2:
        {line}""")


def test_a_dict_that_is_also_in_a_list_stays_one_dict():
    lifted("""
def f(d, ds):
    for i in range(9):
        d["x"] += 1
        ds[0]["x"] *= 2
first, second = {"x": 1}, {"x": 1}
f(first, [second])
f(first, [first])""")
