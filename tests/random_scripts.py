"""Seeded random whole scripts, which run in processes of their own, with nothing patched.

Their arrays lie just under or just over one of the sizes at which the library changes its ways.
Every line is exact in any order of summation, so a script must print just what it does with NumPy.

To fuzz beyond the test suite: `python scripts/fuzz_scripts.py FIRST_SEED COUNT`.
"""

import contextlib
import io
import math
import os
import random
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np

from pyfuse_cl import thresholds
from pyfuse_cl.api import sets
from pyfuse_cl.fusion import plan
from pyfuse_cl.fusion.fusers import marching, transposing
from pyfuse_cl.hybrid import policy
from pyfuse_cl.stream import reading

ROOT = Path(__file__).resolve().parent.parent
ROUTES = {
    "plain": [],
    "run": ["-m", "pyfuse_cl", "run"],
    "check": ["-m", "pyfuse_cl", "run", "--check"],
}
SMALL_MEMORY = 2**28  # of a device on which arrays of 8 MiB count as a large share
TINY_MEMORY = 2**23  # of one that `run` must spill from, and whose limits most arrays are near
MOST_WORK = 3 * 10**7  # elements times turns, of one loop

# Each with its weight:
ELEMENTS = {
    15000 * policy.ALWAYS_ADOPTED: 2,
    2048: 3,  # up to which one plan serves, and one launch sorts
    6000: 2,  # the break-even size of a GPU
    15000: 3,  # and of a CPU
    transposing.LEAST_POINTS: 2,
    sets.FEWEST_TALLIED: 3,
    marching.LEAST_CELLS: 1,
    thresholds.TINY_POINTS: 2,
    2**22: 0.2,
}
BYTES = {
    reading.KEPT_READ_BYTES: 3,
    thresholds.MIRRORED_BYTES: 4,
    thresholds.RECOMPUTED_BYTES: 16,
    plan.SMALL_BYTES: 1,
    SMALL_MEMORY // 32: 0.5,
}

HEAD = """\
import sys, zlib
import {module} as np
host, jit = sys.modules["numpy"], getattr(np, "jit", lambda f: f)
R, C, T = {rows}, {columns}, "{dtype}"
def data(seed, *shape):
    return host.random.default_rng(seed).integers(-4, 5, shape, "i1").astype(T)
def show(name, x):
    x = host.array(x)
    print(name, x.dtype, x.shape, zlib.crc32((x + x.dtype.type(0)).tobytes()))
"""

# {a}, {b} and {c} are arrays of R by C, which may be one, or views of one. {new} becomes another.
STARTS = [
    "{new} = np.asarray(data({k}, R, C))",
    "{new} = np.asarray(data({k}, R, C))",
    "{new} = np.asarray(data({k}, C, R)).T",
    "{new} = np.zeros((R, C), T)",
    "{new} = np.ones((R, C), T)",
    "{new} = np.zeros((R, C), T) + {k}",
    "{new} = np.zeros((R, C), T)\n{new}[1:-1, 1:-1] = {k}",
    "{new} = np.empty((R, C), T)\n{new}[:3] = 1\n{new}[3:] = 2",
    "{new} = (np.arange(R * C) % 7).astype(T).reshape(R, C)",
    "{new} = np.asarray(data({k}, R, 1)) * np.asarray(data(9, C))",
]
LINES = [
    "{new} = {a} * 0.5 + {b}",
    "{new} = np.where({a} > {b}, {a}, {c} - 1)",
    "{new} = {a}.copy()",
    "{new} = {a}[::-1]",
    "{new} = {a}[:, ::-1]",
    "{new} = {a} - {b}.max(1)[:, None]",
    "{a} += {b}",
    "{a}[...] = {b}",
    "{a}[0] = {b}[-1] + 1",
    "{a}[:, -1] = {k}",
    "{a}[{k}, 2] = {b}[3, {k}]",
    "{a}[{b} > 1] = {k}",
    "{view} = {a}[1:-1, ::2]",
    "{view} = {a}[{k}]\n{view} += 1",
    "{view} = {a}.T[1:]\n{view} *= 0.5",
]
ROUTINES = [
    "{view} = {a}[{b} > 0]",
    "mask = {b} > 0\n{a}[mask] = {c}[mask] - 1",
    "{new} = {a}[(np.arange(R) * 7 + {k}) % R]",
    "{new} = np.asarray(data({k}, 9))[np.clip({a}, 0, 8).astype(int)]",
    "{a}[np.arange(0, R, 2), np.arange(0, R, 2) % C] = {k}",
    "{new} = np.sort({a}, 1)",
    "{new} = np.cumsum({a} > 0, 1).astype(T) * 0.125",
    "{new} = {a}[:, :4].clip(-4, 4).round() @ np.asarray(data({k}, 4, C))",
    "{new} = np.concatenate([{a}[{k}:], {b}[:{k}]])",
    "{view} = abs({a}[:, 1, None] - {b}[2]).min(1)",
    "{view} = np.unique(np.clip({a}, -9, 9).astype(int))",
]
READS = [
    "print(float({a}.max()) + 0)",
    "print(float({a}.max()) + 0, float({a}.max()) + 0, float({a}[R // 2, C // 2]) + 0)",
    "print(int(({a} > 0).sum()))",
    "print(float({a}[{k}, 1]) + 0, float({a}[{k}, 2]) + 0)",
    "show('row', {a}[{k}])",
    "show('all', {a})",
]
SWEEP = "({a}[2:, 1:-1] + {a}[:-2, 1:-1] + {a}[1:-1, 2:] + {a}[1:-1, :-2] + {b}[1:-1, 1:-1]) / 4"
STEPS = [
    f"{{a}}[1:-1, 1:-1] = {SWEEP}",
    f"{{c}}[1:-1, 1:-1] = {SWEEP}\n{{a}}, {{c}} = {{c}}, {{a}}",
    f"{{a}}[1:-1, 1:-1] = {SWEEP}\n{{a}}[0] = {{a}}[1]\n{{a}}[:, -1] = 0",
    "{a} = {a} * 0.5 + {b} * 0.25",
    "{a} *= 0.5\n{a} += 0.25 * {b}",
    "{a} = (np.roll({a}, 1, 0) + np.roll({a}, -1, 1)) * 0.25 + {b} * 0.25",
    "{a} = np.minimum({a} + {b}, 9) * 0.5\nlog[i % 64] = {a}.max()",
    "{a} = {a} * 0.5 - {b} * 0.25\nkept[i % 2] = {a}",
    "relax({a}, {b})",
]
PARTS = [
    "{a}[i % R] += {b}[i % R]",
    "{a}[i % R] = {a}[i % R - 1] * 0.5 + {b}[i % R] * 0.25",
    "{a}[:, i % C] -= {b}[:, i % C - 1] * 0.125",
    "{a}[i % R, : i % C + 1] = {b}[0, : i % C + 1] + 1",
    "{a}[i % R, i % C] = {b}[i % R, 1] + 1",
    "log[i % 64] = {a}[i % R].max() + {b}[i % R].min()",
]
STATE = """\
log, kept = np.zeros(64, T), [0, 0]
@jit
def relax(u, f):
    u[1:] = u[:-1] * 0.5 + f[1:] * 0.25
"""


def shape_near(chance, itemsize):
    sizes = {**ELEMENTS, **{nbytes // itemsize: weight for nbytes, weight in BYTES.items()}}
    (size,) = chance.choices(list(sizes), list(sizes.values()))
    rows = math.isqrt(size * 5 // 4)
    return rows, size // rows + chance.choice([-1, 1, 1])


class Writer:
    def __init__(self, seed, float64):
        self.chance = chance = random.Random(seed)
        self.dtype = "f8" if chance.random() < 0.8 and float64 else "f4"
        self.rows, self.columns = shape_near(chance, np.dtype(self.dtype).itemsize)
        self.grids, self.views, self.lines, self.count = [], [], [], 0

    def filled(self, pattern):
        names = {own: self.chance.choice(self.grids or [""]) for own in "abc"}
        for kind, listed in (("new", self.grids), ("view", self.views)):
            if f"{{{kind}}}" in pattern:
                self.count += 1
                listed.append(names.setdefault(kind, f"{kind[0]}{self.count}"))
        return pattern.format(k=self.chance.randint(1, 8), **names)

    def loop(self, patterns, turns):
        body = self.filled(self.chance.choice(patterns))
        if self.chance.random() < 0.25:
            every = self.chance.choice([turns // 2, turns // 5, turns // 40]) + 1
            body += f"\nif i % {every} == 0:\n    {self.filled(self.chance.choice(READS[:5]))}"
        return f"for i in range({turns}):\n{textwrap.indent(body, '    ')}"

    def steps(self):
        turns = self.chance.choice([3, 12, 30, 30, 70, 600])
        return self.loop(STEPS, min(turns, max(MOST_WORK // self.rows // self.columns // 5, 12)))

    def parts(self):
        turns = [10, 43, 43, 130, self.rows, self.rows, thresholds.PENDING_OPS // 2]
        return self.loop(PARTS, self.chance.choice(turns))

    def drop(self):
        listed = self.views if self.views and self.chance.random() < 0.5 else self.grids
        if listed is self.grids and len(listed) < 2:
            return "pass"
        return f"del {listed.pop(self.chance.randrange(len(listed)))}"

    def one_of(self, patterns):
        return lambda: self.filled(self.chance.choice(patterns))

    def text(self, module):
        chance = self.chance
        lines = [self.one_of(STARTS)() for _ in range(chance.randint(2, 3))]
        kinds = {self.one_of(LINES): 6, self.one_of(ROUTINES): 1, self.one_of(READS): 2}
        kinds |= {self.one_of(STARTS): 1, self.drop: 2}
        for _ in range(chance.choice([1, 1, 2])):
            for count in (chance.randint(0, 2), chance.randint(0, 2)):
                lines += [kind() for kind in chance.choices(list(kinds), kinds.values(), k=count)]
                lines.append(chance.choice([self.steps, self.parts])())
            lines.pop()
        names = [*self.grids, *self.views, "log", "kept[0]", "kept[1]"]
        lines += [
            f"show({name!r}, {name})" for _ in "12" for name in chance.sample(names, len(names))
        ]
        head = HEAD.format(module=module, rows=self.rows, columns=self.columns, dtype=self.dtype)
        return head + STATE + "\n".join(lines) + "\n"


def generate(seed, module="numpy", float64=True):
    return Writer(seed, float64).text(module)


def with_numpy(text):
    with contextlib.redirect_stdout(io.StringIO()) as printed, np.errstate(all="ignore"):
        exec(text, {})
    return printed.getvalue()


DRIVER = """\
import dataclasses, runpy, sys
import pyfuse_cl as pf
from pyfuse_cl.runtime import driver_of, find_device, with_target
{prelude}
device = find_device(None)
if memory := {memory}:
    small = dict(memory_bytes=memory, max_buffer_bytes=memory // 4)
    device = with_target(device, dataclasses.replace(driver_of(device)[1], **small))
with pf.Stream(device):
    for seed in sys.argv[1:]:
        runpy.run_path(f"script{{seed}}.py", run_name="__main__")
        print("end of script", flush=True)
print(pf.runtime.queue_of(device).commands.launches)
"""


class Mismatch(AssertionError):
    pass


def check(seeds, route, *, float64=True, memory=0, prelude="", **variables):
    """Runs these scripts one after another in a new process. Returns how many launches it made.

    The first meets the planner as a new program does, and the rest as a long one's later parts do.
    """
    module = "pyfuse_cl" if route == "plain" else "numpy"
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    settings = {**os.environ, "PYTHONPATH": path, "PYFUSE_CHECKED": "1", **variables}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.py").write_text(DRIVER.format(memory=memory, prelude=prelude))
        for seed in seeds:
            Path(folder, f"script{seed}.py").write_text(generate(seed, module, float64))
        command = [sys.executable, *ROUTES[route], "driver.py", *map(str, seeds)]
        ours = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    printed = ours.stdout.split("end of script\n")
    for number, seed in enumerate(seeds, 1):
        wanted, got = with_numpy(generate(seed, "numpy", float64)), printed[number - 1]
        if got != wanted or number == len(printed) or (ours.returncode and number == len(seeds)):
            pairs = zip(got.splitlines(), wanted.splitlines(), strict=False)
            first = next((f"{a} for {b}" for a, b in pairs if a != b), "too little")
            raise Mismatch(
                f"seed {seed} of {list(seeds)}, by {route}, printed {first}, with status "
                f"{ours.returncode}:\n{ours.stderr[-2000:]}\n{generate(seed, module, float64)}"
            )
    return int(printed[-1])
