"""Wherever the facts of a computation with symbols hold, integers take the same path."""

import random
from unittest import mock

import pytest

from pyfuse_cl.fusion.symbols import Facts, _Writer, estimate, least

STEPS = (
    lambda a, b, k: a + b,
    lambda a, b, k: a - b * k,
    lambda a, b, k: k - a,
    lambda a, b, k: a % 50 * (b % 50),
    lambda a, b, k: a // k,
    lambda a, b, k: -(-a // k),
    lambda a, b, k: a % k,
    lambda a, b, k: a // b if b else k,
    lambda a, b, k: 100 % b if b else k,
    lambda a, b, k: a if a < b else b + 1,
    lambda a, b, k: a if a * k >= b - 9 else 0,
    lambda a, b, k: b if a == k else a,
    lambda a, b, k: abs(a),
    lambda a, b, k: least(a, b),
    lambda a, b, k: max(a, k),
    lambda a, b, k: a.bit_length(),
    lambda a, b, k: len(range(a % 3)),
)


def computed(seed, numbers):
    chance, values = random.Random(seed), list(numbers)
    for _ in range(6):
        operands = chance.choice(values), chance.choice(values), chance.choice([-3, 2, 4, 7])
        values.append(chance.choice(STEPS)(*operands))
    return values


@pytest.mark.parametrize("seed", range(4))
def test_formulas_that_fit_give_what_integers_would(seed):
    chance, fitted = random.Random(seed), 0
    for program in range(100 * seed, 100 * seed + 100):
        facts, numbers = Facts(), [chance.randint(-9, 40) for _ in range(3)]
        results = computed(program, facts.symbols(numbers, [1, 2, 3]))
        assert list(map(estimate, results)) == computed(program, numbers)
        formulas = facts.formulas(results)
        assert formulas.fit(numbers)
        for _ in range(40):
            others = [number + chance.choice([0, 1, -1, 4, -12, 28]) for number in numbers]
            if formulas.fit(others):
                fitted += 1
                assert formulas.table == computed(program, others), (program, numbers, others)
    assert fitted > 1000


def test_numbers_that_stayed_put_or_moved_together_must_go_on_doing_so():
    facts = Facts()
    formulas = facts.formulas([sum(facts.symbols([5, 8, 8], [0, 1, 1]))])
    assert [formulas.fit(own) for own in ([6, 8, 8], [5, 8, 9], [5, 9, 9])] == [False, False, True]
    assert formulas.table == [23]


def test_formulas_of_nested_quotients_take_steps_in_proportion():
    facts = Facts()
    (number,) = facts.symbols([10**15], [1])
    for _ in range(30):
        number = number // 3 + number // 2
    with mock.patch.object(_Writer, "emit", autospec=True, side_effect=_Writer.emit) as emit:
        facts.formulas([number])
    assert emit.call_count < 1000
