"""`jit` gives what the plain function would, without running it again."""

import collections
import dataclasses

import numpy as np
import pytest
from jit_programs import counted
from numpy.testing import assert_array_equal

import pyfuse_cl as pf


def numbers(shape=(40,), seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(np.float32)


def test_a_signature_is_traced_once(device):
    step, runs = counted(lambda a, b: (pf.sum(a * b), a - b))
    held = []
    for seed in range(4):
        a, b = numbers(seed=seed), numbers(seed=seed + 9)
        held.append((pf.asarray(a), pf.asarray(b)))
        with pf.profile() as p:
            total, difference = step(*held[-1])
        assert float(total) == (a * b).sum()
        assert_array_equal(np.asarray(difference), a - b)
        assert_array_equal(np.asarray(held[-1][0]), a)
        assert seed == 0 or (p.searches, p.compiles) == (0, 0)
    assert runs["python"] == 1


def test_shapes_strides_dtypes_aliasing_and_scalars_are_in_the_signature():
    add, runs = counted(lambda a, b, k=1: a + b * k)
    host = numbers((6, 6))
    x, y = pf.asarray(host), pf.asarray(host * 2)
    for _ in range(2):
        assert_array_equal(np.asarray(add(x, y)), host * 3)
        assert_array_equal(np.asarray(add(x, x)), host * 2)
        assert_array_equal(np.asarray(add(x, y.T)), host + 2 * host.T)
        assert_array_equal(np.asarray(add(x[1], y[2])), host[1] + 2 * host[2])
        assert_array_equal(np.asarray(add(x, y, k=3)), host * 7)
        assert add(x.astype(pf.int32), y.astype(pf.int32)).dtype == np.int32
    assert runs["python"] == 6


def test_the_sign_of_a_zero_argument_is_not_lost():
    scale = pf.jit(lambda x, k: x * k)
    x = pf.ones(3, dtype=pf.float32)
    assert not np.signbit(np.asarray(scale(x, 0.0))).any()
    assert np.signbit(np.asarray(scale(x, -0.0))).all()


def test_nested_containers_go_in_and_come_out():
    pair = collections.namedtuple("pair", "low high")

    @dataclasses.dataclass
    class State:
        weights: object
        name: str

    def body(tree, state):
        return {"both": pair(tree["a"][0] - 1, state.weights + 1), "rest": [state.name, None]}

    step, runs = counted(body)
    for seed in range(3):
        a, w = numbers(seed=seed), numbers(seed=seed + 5)
        out = step({"a": [a]}, State(pf.asarray(w), "w"))
        assert_array_equal(np.asarray(out["both"].low), a - 1)
        assert_array_equal(np.asarray(out["both"].high), w + 1)
        assert out["rest"] == ["w", None]
    assert runs["python"] == 1


def test_an_argument_is_updated_in_place_after_its_pending_readers(device):
    def body(x):
        x += 1
        x[0] = 5
        return x[2:]

    step, runs = counted(body)
    host = numbers((5000,))
    x = pf.asarray(host)
    for _ in range(4):
        earlier, expected = x * 2, host * 2
        view = step(x)
        body(host)
        view[0] = host[2] = 7
        assert_array_equal(np.asarray(x), host)
        assert_array_equal(np.asarray(earlier), expected)
    assert runs["python"] == 1


def test_an_update_in_place_takes_no_second_buffer():
    @pf.jit
    def grow(x):
        x *= 2

    x = pf.asarray(numbers((100_000,)))
    grow(x)
    with pf.profile() as p:
        grow(x)
    assert (p.launches, p.peak_bytes) == (1, 0)
    assert_array_equal(np.asarray(x), numbers((100_000,)) * 4)


def test_captured_arrays_are_followed_through_writes_on_both_sides():
    weights, total = pf.asarray(numbers()), pf.zeros(40, dtype=pf.float32)

    def body(x):
        total[...] += weights * x

    step, runs = counted(body)
    x, expected, host = pf.asarray(numbers(seed=1)), np.zeros(40), numbers()
    for _ in range(4):
        step(x)
        expected += host * numbers(seed=1)
        weights += 1
        host += 1
    assert_array_equal(np.asarray(total), expected)
    assert runs["python"] == 1


class Model:
    def __init__(self):
        self.layers = [pf.asarray(numbers())]

    def apply(self, x):
        for layer in self.layers:
            x = x + layer
        return x

    def decay(self):
        self.layers[0] = self.layers[0] * 2
        return self.layers[0]


def test_a_rebound_capture_is_never_stale():
    model, x = Model(), pf.zeros(40, dtype=pf.float32)
    apply = pf.jit(model.apply)
    old = model.layers[0]
    apply(x), apply(x)
    model.layers[0] = old * 3
    assert_array_equal(np.asarray(apply(x)), numbers() * 3)
    apply(x), apply(x)
    model.layers.append(old)
    assert_array_equal(np.asarray(apply(x)), numbers() * 4)


def test_a_function_that_rebinds_its_state_does_so_every_call():
    model = Model()
    history = [model.layers[0]]
    decay = pf.jit(Model.decay)
    history += [decay(model) for _ in range(4)]
    for power, weights in enumerate(history):
        assert_array_equal(np.asarray(weights), numbers() * 2**power)


def test_a_captured_numpy_array_is_never_stale():
    table = numbers()
    step, runs = counted(lambda x: x + table)
    x = pf.zeros(40, dtype=pf.float32)
    step(x)
    assert_array_equal(np.asarray(step(x)), table)
    assert runs["python"] == 1
    table[3] = 100
    assert_array_equal(np.asarray(step(x)), table)


def test_an_array_may_be_both_captured_and_passed():
    host = numbers()
    w, other = pf.asarray(host), pf.asarray(numbers(seed=2))

    @pf.jit
    def step(x):
        x += 1
        return x * w

    assert_array_equal(np.asarray(step(w)), (host + 1) ** 2)
    for added in (1, 2, 3):
        assert_array_equal(np.asarray(step(other)), (numbers(seed=2) + added) * (host + 1))
    assert_array_equal(np.asarray(step(w)), (host + 2) ** 2)


def test_a_bad_index_fails_only_that_call_and_what_depends_on_it():
    step, runs = counted(lambda x, at: (x[at] * 2, x + 1))
    x = pf.asarray(numbers())
    for last in (3, 4, 400, 5):
        picked, other = step(x, pf.asarray([0, last]))
        assert_array_equal(np.asarray(other), numbers() + 1)
        if last == 400:
            with pytest.raises(IndexError):
                np.asarray(picked)
        else:
            assert_array_equal(np.asarray(picked), numbers()[[0, last]] * 2)
    assert runs["python"] == 1


def test_empty_complex_and_untouched_results():
    step, runs = counted(lambda z, x: (z * z, x[:0] + 1, x))
    host = (numbers() + 1j * numbers(seed=1)).astype(np.complex64)
    for _ in range(3):
        x = pf.asarray(numbers())
        square, nothing, same = step(pf.asarray(host), x)
        assert_array_equal(np.asarray(square), host * host)
        assert np.asarray(nothing).shape == (0,)
        same[0] = 42
        assert float(x[0]) == 42
    assert runs["python"] == 1


def test_jitted_functions_nest():
    inner = pf.jit(lambda x: x * 2)
    outer, runs = counted(lambda x: inner(x) + 1)
    x = pf.asarray(numbers())
    outer(x)
    with pf.profile() as p:
        assert_array_equal(np.asarray(outer(x)), numbers() * 2 + 1)
    assert (p.launches, runs["python"]) == (1, 1)


def test_a_call_that_reads_a_value_is_not_replayed():
    scaled = pf.jit(lambda a: a * float(pf.sum(a)))
    for factor in (1, 2, 3):
        host = np.arange(5.0) * factor
        with pf.profile() as p:
            assert_array_equal(np.asarray(scaled(pf.asarray(host))), host * host.sum())
        assert "it reads an array's value" in str(p)


def test_what_a_replay_could_not_repeat_is_refused():
    def replace(state):
        state["w"] = state["w"] + 1

    with pytest.raises(TypeError, match="changed a list, dict or dataclass"):
        pf.jit(replace)({"w": pf.ones(3)})
    with pytest.raises(TypeError, match="cannot tell whether a set has changed"):
        pf.jit(len)({1, 2})
    with pytest.raises(TypeError, match="takes a function"):
        pf.jit(3)


def noisy(x, rng):
    rng.random(7)  # A draw that nothing uses still moves the sequence on.
    return x + rng.standard_normal(40, dtype=pf.float32) * rng.integers(1, 9, 40)


def test_replays_draw_what_plain_calls_would(device):
    step, runs = counted(noisy)
    x, jitted, plain = pf.asarray(numbers()), pf.random.default_rng(5), pf.random.default_rng(5)
    for _ in range(4):
        assert_array_equal(np.asarray(step(x, jitted)), np.asarray(noisy(x, plain)))
        assert float(jitted.random()) == float(plain.random())
    assert runs["python"] == 1


def test_a_new_generator_or_seed_is_followed():
    held = {"rng": pf.random.default_rng(1)}
    draw = pf.jit(lambda: (held["rng"].random(9), pf.random.rand(9)))
    earlier, seen = [], []
    for _ in range(2):
        earlier.append(held["rng"])
        held["rng"] = pf.random.default_rng(2)
        pf.random.seed(3)
        seen.append([np.asarray(x) for _ in range(3) for x in draw()])
    assert_array_equal(seen[0], seen[1])
    assert len({x.tobytes() for x in seen[0]}) == 6


def test_a_generator_made_inside_is_made_again_on_each_call():
    draw = pf.jit(lambda: pf.random.default_rng().random(9))
    assert len({np.asarray(draw()).tobytes() for _ in range(4)}) == 4
