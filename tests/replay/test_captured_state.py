"""A call is replayed only if all that it can reach is unchanged, and `profile` says why not."""

import collections
import dataclasses
import enum
import functools
import logging
import math
import random
import sys
import time
import types

import numpy as np
import pytest
from jit_programs import HOLDERS, KINDS, differences
from numpy.testing import assert_array_equal

import pyfuse_cl as pf


def python_runs(function, *arguments, calls=4):
    """The ops that some calls record, in units of the first one's."""
    step, x = pf.jit(function), pf.asarray([1.0, 2.0])
    with pf.profile() as profile:
        results = [step(x, *arguments) for _ in range(calls)]
    assert profile.launches > 0
    return sum(profile._record.not_replayed.values()), str(profile), results


@pytest.mark.parametrize("holder", HOLDERS)
def test_state_that_changes_is_never_stale_and_steady_state_is_replayed(holder):
    for kind, make in KINDS.items():
        read, store = HOLDERS[holder](make(0))
        step, x = pf.jit(lambda x: x + read()), pf.asarray([1.0, 2.0])  # noqa: B023
        for value in (kept := [make(number) for number in range(1, 4)]):
            store(value)
            for _ in range(3):
                assert_array_equal(step(x), x + value, kind)
            with pf.profile() as profile:
                step(x)
            assert profile.launches > 0
            assert not profile._record.not_replayed, kind
        assert len(kept) == 3


@pytest.mark.parametrize("seed", range(12))
def test_random_functions_with_changing_state_match_themselves_unjitted(seed):
    assert not differences(seed)


class Mode(enum.Enum):
    TRAIN = 1


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float = 0.5


class Layer:
    def __init__(self):
        self.w = pf.asarray(np.random.default_rng(0).integers(1, 2, 2) * 3.0)

    def __call__(self, x):
        return x * self.w

    def save(self, path):
        with open(path, "w") as file:
            file.write(str(time.time()))


class Network(Layer):
    def __init__(self):
        super().__init__()
        self.layers, self.settings, self.mode = [Layer(), Layer()], Settings(), Mode.TRAIN
        self.unused = [(i, i) for i in range(30_000)], np.random.default_rng()
        self.calls, self.shapes, self.double = 0, [], pf.vectorize(lambda v: v + v)

    @functools.cached_property
    def scale(self):
        return math.sqrt(4)

    def __call__(self, x):
        self.calls += 1
        self.shapes.append(x.shape)
        print("tracing", file=sys.stderr)
        logging.getLogger("network").debug("tracing")
        for layer in self.layers:
            x = layer(x) if isinstance(layer, Layer) and self.mode is Mode.TRAIN else x
        shift = getattr(self, "shift", 0) + ramp()
        return np.add(super().__call__(x) * self.settings.rate * self.scale, shift)


@functools.cache
def ramp():
    return pf.asarray([0.0, 1.0])


def test_an_ordinary_model_is_replayed_whatever_else_it_holds():
    network = Network()
    network(pf.ones(2))
    runs, _, results = python_runs(network)
    assert (runs, network.calls) == (1, 2)
    assert_array_equal(results, [[27, 55]] * 4)


def test_counters_that_nothing_reads_do_not_stop_a_replay():
    count, counts, log = 0, [0], []

    def function(x):
        nonlocal count
        count += 1
        counts[0] += 1
        log.append("traced")
        return x + 1

    assert python_runs(function)[0] == count == counts[0] == len(log) == 1


def swaps(s):
    def step(x):
        s.v[...] = s.u + x
        s.u, s.v = s.v, s.u
        return s.u + 0

    return step


def keeps_its_argument(s):
    def step(x):
        change, s.u = x - s.u, x
        return change

    return step


def reads_its_count(s):
    def step(x):
        s.count += 1
        return x * s.count

    return step


def sums_into_a_number(s):
    def step(x):
        s.count += x
        return x + 1

    return step


def logs_its_result(s):
    def step(x):
        s.log.append(y := x + 1)
        return y

    return step


def draws_from_numpy(s):
    return lambda x: x + s.numpy.random(2)


def draws_from_python(s):
    return lambda x: x + s.python.random()


def advances_an_iterator(s):
    return lambda x: x + next(s.numbers)


def changes_a_numpy_array(s):
    def step(x):
        s.table[0] += 1
        return x * s.table[0]

    return step


def reads_a_long_list(s):
    return lambda x: x + s.long[5]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (swaps, "it changes `s.u`"),
        (keeps_its_argument, "it changes `s.u`"),
        (reads_its_count, "it changes `s.count`"),
        (sums_into_a_number, "it changes `s.count`"),
        (logs_its_result, "it changes `s.log`"),
        (changes_a_numpy_array, "it changes `s.table`"),
        (draws_from_numpy, "`s.numpy` (Generator) has state"),
        (draws_from_python, "`s.python` (Random) has state"),
        (advances_an_iterator, "`s.numbers` (generator) has state"),
        (reads_a_long_list, "over 20,000 objects, as in `s.long`"),
    ],
)
def test_what_cannot_be_replayed_runs_plainly_and_is_explained(make, reason):
    def state():
        return types.SimpleNamespace(
            u=pf.ones(2),
            v=pf.zeros(2),
            count=0,
            log=[],
            table=np.zeros(2),
            numpy=np.random.default_rng(1),
            python=random.Random(1),
            numbers=(i * i for i in range(9)),
            long=list(range(30_000)),
        )

    plain, jitted = state(), state()
    expected = [make(plain)(pf.asarray([1.0, 2.0])) for _ in range(4)]
    runs, report, results = python_runs(make(jitted))
    assert_array_equal(results, expected)
    assert_array_equal(jitted.count, plain.count)
    # Once the number has become an array, it is updated in place.
    assert (runs, len(jitted.log)) == (2 if make is sums_into_a_number else 4, len(plain.log))
    assert reason in report


def by_import(x):
    import time

    return x + time.time()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + time.perf_counter(),
        lambda x: x + np.random.rand(),
        lambda x: x + random.random(),
        lambda x: x + np.random.default_rng().random(),
        by_import,
    ],
)
def test_clocks_and_global_generators_are_asked_again(function):
    runs, _, results = python_runs(function)
    assert runs == len({float(own[0]) for own in results}) == 4


def test_attributes_that_are_no_fields_go_in_and_come_back():
    @dataclasses.dataclass
    class Point:
        x: object

        def __post_init__(self):
            self.square, self.tags, self.itself = self.x * self.x, tags, None

        @functools.cached_property
        def cube(self):
            return self.x * self.square

    tags = {"a"}
    step = pf.jit(lambda p: p.x + p.square + len(p.tags))
    with pf.profile() as profile:
        for n in (1.0, 2.0, 3.0):
            assert_array_equal(step(Point(pf.asarray([n]))), [n + n * n + 1])
    assert sum(profile._record.not_replayed.values()) == 1
    tags.add("b")
    assert_array_equal(step(Point(pf.asarray([1.0]))), [4])
    cube, point = pf.jit(lambda p: p.cube + 1), Point(pf.asarray([2.0]))
    assert_array_equal([cube(point), cube(point), vars(point)["cube"]], [[9], [9], [8]])


def test_an_assigned_shape_is_followed():
    w = pf.asarray([1.0, 2.0])
    step, x = pf.jit(lambda x: x + w), pf.asarray([1.0, 2.0])
    step(x), step(x)
    w.shape = (2, 1)
    assert_array_equal(step(x), [[2, 3], [3, 4]])


def test_the_shadowing_of_an_inherited_attribute_or_a_builtin_is_followed():
    model = type("Model", (type("Base", (), {"k": 1}),), {})()
    names = {"model": model}
    step, x = pf.jit(eval("lambda x: x + abs(model.k)", names)), pf.asarray([1.0, 2.0])
    for holder, name, value, expected in [
        (type(model), "k", -2, 3),
        (model, "k", -3, 4),
        (collections.UserDict(), "k", 9, 4),
    ]:
        step(x), step(x)
        setattr(holder, name, value)
        assert float(step(x)[0]) == expected
    names["abs"] = int
    assert float(step(x)[0]) == -2


def test_attributes_that_a_format_a_comparison_or_a_ufunc_reads_are_followed():
    s, other = types.SimpleNamespace(k=0), types.SimpleNamespace(k=2)
    template = lambda x: x + int("{.k}".format(s))  # noqa: E731, UP032
    ufunc = np.frompyfunc(lambda _: s.k, 1, 1)
    for function in (template, lambda x: x + (s == other), lambda x: x + ufunc(0)):
        step, x = pf.jit(function), pf.asarray([1.0, 2.0])
        for s.k in (1, 1, 1, 2, 2, 3):
            assert_array_equal(step(x), function(x))
