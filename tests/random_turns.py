"""Seeded loops on arrays that count as large, whose launches are repeated.

Their arithmetic is exact, so all that they leave must be just what Python does.
"""

import contextlib
import math
import random
from unittest import mock

import lifting
import targets

from pyfuse_cl.hybrid import policy
from pyfuse_cl.scripting.rewriting import compiled
from pyfuse_cl.stream import tape_for

BREAK_EVEN = 24
AT_ONCE = {"hot": 1e6, "hot_ops": 1, "worthwhile_ops": math.inf}
AT_ONCE |= {"repeated_points": 0, "launch_points": 0, "repeated_turns": 0}

PRELUDE = """
n = {n}
def grid(seed, dtype=float):
    return ((np.arange(n * n).reshape(n, n) * seed) % 17 - 8).astype(dtype)
class Model:
    rate = 0.25
    def __init__(self):
        self.u, self.t, self.parts = grid(5), 0.0, [grid(7), grid(11)]
    @property
    def half(self):
        return self.u * 0.5
    def step(self, force, gain=2, *, sign=-1):
        self.t += self.rate
        self.u[1:-1] = np.clip(self.u[2:] * self.rate + force[:-2] * gain * sign, -9, 9)
        return self.u
def smooth(x, *weights):
    out = np.zeros_like(x)
    for shift, weight in enumerate(weights, 1):
        out += weight * np.roll(x, shift, axis=0)
    return np.clip(out, -50, 50)
def scaled_by(factor):
    return lambda x: x * factor
def bump():
    global calls
    calls += 1
halve, calls, model = scaled_by(0.5), 0, Model()
"""
START = """
a, b, c, f, k = grid(3), grid(4), grid(6), grid(8, np.float32), grid(9, int)
z, held = a + 1j * b, np.asarray(grid(2).tolist())[:, :n]
edge, wave, table = np.arange(n) / 2, np.arange(20.0) - 9, {"x": grid(10), "gain": 0.5}
small, record, history = np.ones(n), np.zeros(20), np.zeros((20, n, n))
notes, slots, wall = [], [0] * 20, a > 2
s, m, count, pair, steps = 0.5, np.float64(1), 0, (grid(12), 1.5), [1, -1, 2] * 7
"""
ALIASES = [
    "b = a", "c = a[::-1]", "b = a.T", "model.u = a", "edge = small", "wave = record",
    "c = history[1]", "kept = b.view(np.int64)", "small = a[0]", "f.flags.writeable = False",
    "table['x'] = b", "steps = slots", "other = model",
]  # fmt: skip

NUMBERS = [
    "0.5", "2", "s", "i", "m", "(i % 3)", "math.sin(i)", "wave[i]", "steps[i]", "model.t", "count",
    "table['gain']", "pair[1]", "{x}.max()", "{x}[2, i % n]", "float({x}.min())", "k.sum()",
    "calls", "max(abs(m), 0.5)", "np.float32(s)", "(i > 4)", "min({x}[0, 0], {x}[1, 1])",
    "record[i - 1]",
]  # fmt: skip
ARRAYS = [
    "{x}", "{x}", "{x}.T", "{x}[::-1]", "f", "k", "held", "table['x']", "pair[0]", "model.half",
    "({e} + {e})", "({e} - {v})", "({v} * {e})", "({e} / 4)", "np.maximum({e}, {v})", "-{e}",
    "abs({e})", "np.where({e} > {v}, {e}, {v})", "smooth({x}, 0.5, {v})", "halve({e})",
    "({x} + edge)", "z.real", "({x} * small[:, None])", "({x} + {x}[i % n])", "history[i % 5]",
    "model.parts[1]", "({x} * (f < {v}))", "sum([{x} * w for w in (0.5, {v})])",
    "({x} + {x}.max(axis=0))", "{x}[:, [1, 0] * (n // 2)]", "({x} + np.array([{v}] * n))",
    "np.take({x}, k[0] % n, axis=0)", "(f * {v})", "(k + i)", "model.step({x})",
    "({x} if i % 2 else {e})", "({x} + wave[i : i + n] if i + n < 20 else {x})",
    "model.parts[i % 2]",
]  # fmt: skip
STATEMENTS = [
    "{x} = np.clip({e} * 1.0, -99, 99).astype(float, order='C')",
    "{x} = np.clip({e} * 1.0, -99, 99).astype(float, order='C')",
    "{x} = np.clip({e} * 1.0, -99, 99).astype(float, order='C')",
    "{x}[...] = np.clip({e}, -99, 99)", "{x}[1:-1] = np.clip({e}, -99, 99)[2:]",
    "{x}[...] = np.clip({e}, -99, 99)", "{x}[1:-1] = np.clip({e}, -99, 99)[2:]", "a, b = b, a",
    "a, b, c = b, c, a", "old = {x}", "old = {x}.copy()", "row = {x}[i % n]", "{x} *= 0.5",
    "{x}[i % n] = {v}", "{x}[:, i % n] += {x}[0] / 8", "{x}[3, 3] += {v}", "{x}[0] = edge",
    "{x}[i - 9, 1] = {v}", "history[i] = {e}", "history[i % 5, i % 3 : i % 3 + 2] = {v}",
    "{x}[{x} > {v}] = 1", "{x}[: i % n] = 2", "{x}[{x} < 0] = {x}[{x} < 0] * -0.5", "s += 0.25",
    "s = float({x}.max()) / 8", "m = {x}.min() / 4", "m = m / 2 + {x}[1, 2]", "count += 1",
    "count += int(k.max() > 3)", "record[i] = {v}", "bump()", "notes.append({v})",
    "notes.append((i, {v}))", "slots[i] = {v}", "print(i, f'{{s:.2f}}', {v})",
    "print('%d %r' % (i, {v}), end=';')", "small += {x}[0] / 8", "small = small * 0.5 + {x}[1]",
    "held[2:] = np.clip({e}, -9, 9)[:-2]", "pair = (np.clip(pair[0] + {x}, -9, 9), pair[1] + 1)",
    "table['x'] = np.minimum({x}, 3)", "table['gain'] *= -1", "k = (k * 3 + i) % 7 - 3",
    "f *= np.float32(0.5)", "z = z * 0.5 + complex(s, i)", "z[i % n] = {x}[0]",
    "np.add({x}, 1, out={x})", "{x}.fill({v})", "model.step({x}, 0.5, sign=1)",
    "model.parts.reverse()", "model.parts[0] = np.minimum({x}, 4)", "{x}[k[0] % n, k[1] % n] = 3",
    "flat = {x}.reshape(-1)", "tip = {x}[:2, :2] * 2", "np.add.at(k[0], k[1] % n, 1)",
    "for j in range(3): {x}[j] = {x}[j + 1] * 0.5", "notes.append({x}.copy())",
    "edge[i % n] = {v}", "inside = {x}[wall]", "{x}[wall] = {x}[wall][::-1]", "wall[i % n] = True",
    "history[2:4, wall] = history[:2, wall] + {x}[wall]", "wall = {x} > 1", "{x}[wall] = {v}",
]  # fmt: skip
BRANCHES = [
    "if i % 5 == 4: {t}", "if i > 9: {t}", "if {x}.max() > {v}: {t}", "if i % 7 == 6: continue",
    "if {x}[1, 1] + i > 14: break", "if i % 6 == 5: notes.append(sorted({{i}}))",
]  # fmt: skip
ERRORS = [
    "s += 1 / (13 - i)", "{x}[i - 2] = 0", "gone = a[k[0] * 0 + i // 2]",
    "assert {x}.max() + i < 20", "s = 1 / float(k[0, 0] * 0 + i - 11)", "k[0, 0] = 2 ** (4 * i)",
    "record[i + 5] = m", "s = math.sqrt(12 - i)",
]  # fmt: skip
HEADS = [
    "for i in range(18):", "for i in range(17, 0, -1):", "for i, s in enumerate(wave):",
    "for i, page in zip(range(18), history):", "for i in np.arange(18):",
    "while i < 17:\n    i += 1", "while a.max() + i < 25 and i < 19:\n    i += 1",
]  # fmt: skip


def _filled(text, chance, depth):
    parts = {
        "x": lambda: chance.choice("abc"),
        "v": lambda: _filled(chance.choice(NUMBERS), chance, depth + 1),
        "e": lambda: _filled(
            chance.choice(ARRAYS if depth < 2 else ARRAYS[:10]), chance, depth + 1
        ),
        "t": lambda: _filled(
            chance.choice(STATEMENTS).replace("for j in range(3): ", "j = 1; "), chance, 1
        ),
    }
    x = parts["x"]()
    parts["x"] = lambda: x if chance.random() < 0.6 else chance.choice("abc")
    return text.format_map(type("Parts", (dict,), {"__missing__": lambda _, key: parts[key]()})())


def _indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


def generate(seed):
    chance = random.Random(seed)
    kinds = chance.choices([STATEMENTS, BRANCHES, ERRORS], [20, 3, 1], k=chance.randint(1, 4))
    body = [_filled(chance.choice(kind), chance, 0) for kind in (STATEMENTS[:7], *kinds)]
    chance.shuffle(body)
    loop = "i = 0\n" + chance.choice(HEADS) + "\n" + _indented("\n".join(body))
    if chance.random() < 0.3:
        loop = "for outer in range(3):\n" + _indented(loop + "table['gain'] += outer")
    aliases = chance.sample(ALIASES, chance.choice([0, 0, 1, 2]))
    main = START + "\n".join(aliases) + "\n" + loop
    if chance.random() < 0.5:
        main = "def main():\n" + _indented(main + "return dict(locals())") + "left = main()\n"
    return PRELUDE.format(n=chance.choice([6, 8, 12])) + main


@contextlib.contextmanager
def small_arrays_as_large():
    policy.reset(BREAK_EVEN)
    try:
        yield
    finally:
        policy.reset()


def repeated(source, way="planned", **changes):
    """Asserts that nothing differs from Python's run. Returns the turns repeated, and reasons."""
    expected = lifting.as_python(source)
    with (
        small_arrays_as_large(),
        lifting.limited(**AT_ONCE | changes),
        targets.running(tape_for(None).device, way),
    ):
        found = lifting.outcome_of(compiled(lifting.HEADER + source, lifting.PATH))
    lifting.assert_same(found, expected, source, changes)
    return sum(site.repeated.turns for site in found.sites if site.repeated), found.reasons


def check(seed):
    chance = random.Random(seed)
    changes = {"batch_ops": chance.choice([40, 2**17]), "tested_turns": chance.choice([2, 8])}
    with mock.patch("pyfuse_cl.stream.repetition.WINDOW_OPS", chance.choice([8, 200, 400])):
        return repeated(generate(seed), "planned" if seed % 4 == 0 else "ready", **changes)
