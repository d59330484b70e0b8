"""Random whole scripts print what they do with NumPy, with the settings that users get."""

import re

import pytest
import random_scripts
import targets

from pyfuse_cl.runtime import find_device


@pytest.mark.parametrize(
    ("route", "first", "memory"),
    [
        ("plain", 0, 0),
        ("run", 10, 0),
        ("check", 20, 0),
        ("plain", 30, random_scripts.SMALL_MEMORY),
        ("run", 40, random_scripts.TINY_MEMORY),
    ],
)
def test_scripts_match_numpy(route, first, memory):
    float64 = targets.target_of(find_device(None)).float64
    seeds = range(first, first + 10)
    assert random_scripts.check(seeds, route, float64=float64, memory=memory) > len(seeds)


def test_the_arrays_lie_on_both_sides_of_each_threshold():
    sizes = set()
    for seed in range(3000):
        head = re.search(r'R, C, T = (\d+), (\d+), "f(.)"', random_scripts.generate(seed))
        rows, columns, itemsize = map(int, head.groups())
        sizes.add((rows * columns, rows * columns * itemsize))
    for unit, thresholds in enumerate([random_scripts.ELEMENTS, random_scripts.BYTES]):
        for threshold in thresholds:
            assert any(0.8 * threshold < size[unit] < threshold for size in sizes)
            assert any(threshold < size[unit] < 1.2 * threshold for size in sizes)
