"""The arithmetic that fits a plan to a window's offsets and lengths, as a list of instructions."""

from __future__ import annotations

import enum
from array import array
from collections.abc import Sequence


class Code(enum.IntEnum):
    """An instruction is four words: its code, and then `a`, `b` and `c`.

    Instruction `n` leaves its result in register `n`. Below, `[a]` is the content of register `a`.
    """

    IS = 0  # fails unless number `a` is `b`
    REPEATS = 1  # fails unless numbers `a` and `b` are equal
    NUMBER = 2  # number `a`
    CONSTANT = 3  # `a`
    PLUS = 4  # [a] + [b] * c
    TIMES = 5  # [a] * [b]
    OVER = 6  # [a] // [b], and fails for zero
    LEAST = 7  # the lesser of [a] and [b]
    WITHIN = 8  # fails unless b <= [a] <= c
    DIFFERS = 9  # fails if [a] is b
    RESULT = 10  # sets entry `b` of the table to [a] + c


class Formulas:
    """Checks what a plan relied on, and fills in the table of its sizes."""

    __slots__ = ("_count", "_registers", "_words", "table", "words")

    def __init__(self, words: Sequence[int], table: Sequence[int]) -> None:
        self.words = list(words)
        self.table = list(table)
        self._count = len(words) // 4
        self._words = array("q", [*words, 0])
        self._registers = array("q", [0] * (self._count + 1))

    def fit(self, numbers: list[int]) -> bool:
        """Whether the plan holds for these numbers. If so, `table` now has its sizes for them."""
        words, registers = self._words, self._registers
        for at in range(self._count):
            # The codes are spelt as numbers so that this compiles to a switch.
            code, a, b = words[4 * at], words[4 * at + 1], words[4 * at + 2]
            if code == 0:
                number = numbers[a]
                if number != b:
                    return False
            elif code == 1:
                number, other = numbers[a], numbers[b]
                if number != other:
                    return False
            elif code == 2:
                registers[at] = numbers[a]
            elif code == 3:
                registers[at] = a
            elif code == 4:
                registers[at] = registers[a] + registers[b] * words[4 * at + 3]
            elif code == 5:
                registers[at] = registers[a] * registers[b]
            elif code == 6:
                if registers[b] == 0:
                    return False
                registers[at] = registers[a] // registers[b]
            elif code == 7:
                registers[at] = min(registers[a], registers[b])
            elif code == 8:
                if not b <= registers[a] <= words[4 * at + 3]:
                    return False
            elif code == 9:
                if registers[a] == b:
                    return False
            else:
                self.table[b] = registers[a] + words[4 * at + 3]
        return True
