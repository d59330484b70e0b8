"""What `run` costs code with no large array: each case's best time there, over that in Python.

The second column is for a process that also holds a large array.
"""

import argparse
import heapq
import json
import math
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def fibonacci(n=24):
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


def integers():
    total = 0
    for k in range(300_000):
        if k % 3 == 0:
            total += k * k % 7
    return total


def floats():
    x, v = 1.0, 0.0
    for _ in range(100_000):
        v -= 0.01 * math.sin(x)
        x += 0.01 * v
    return x


def containers():
    counts, heap = {}, []
    for k in range(50_000):
        key = str(random.randrange(999))
        counts[key] = counts.get(key, 0) + 1
        heapq.heappush(heap, (-k, key))
    return [key for key, count in counts.items() if count > 50]


class Particle:
    def __init__(self):
        self.x, self.v = 0.0, 1.0

    def move(self, dt):
        self.x += self.v * dt


def objects():
    particles = [Particle() for _ in range(100)]
    for _ in range(2000):
        for particle in particles:
            particle.move(0.1)


def small_arrays():
    y, turn = np.ones(3), np.eye(3)
    for _ in range(5000):
        y = y + 0.01 * np.array([y[1], -np.sin(y[0]), (turn @ y).sum()])


def elements():
    u, rng = np.zeros((40, 40)), np.random.default_rng(0)
    for _ in range(10):
        for i in range(1, 39):
            for j in range(1, 39):
                u[i, j] = (u[i - 1, j] + u[i, j + 1]) / 2 + rng.random()


CASES = (fibonacci, integers, floats, containers, objects, small_arrays, elements)


def best_time(case):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        case()
        times.append(time.perf_counter() - start)
    return min(times)


def in_child(*arguments):
    command = [sys.executable, *arguments]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3, help="processes of each kind")
    options = parser.parse_args()
    if options.child is not None:
        held = np.ones(options.child) * 2
        print(json.dumps([best_time(case) for case in CASES]))
        del held
        return
    run = ["-m", "pyfuse_cl", "run"]
    ways = [([], "1"), (run, "1"), (run, "1000000")]
    rounds = range(options.rounds)
    times = [[in_child(*how, __file__, "--child", n) for how, n in ways] for _ in rounds]
    for case, (python, *ours) in zip(CASES, np.min(times, 0).T, strict=True):
        print(f"{case.__name__:16}", *[f"{seconds / python:6.2f}" for seconds in ours])


if __name__ == "__main__":
    main()
