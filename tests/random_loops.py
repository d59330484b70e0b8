"""Seeded random loops, whose offsets and lengths change, overlap part-way and stop repeating.

They are run by `random_programs.check_lines`. Every result is fixed to the bit: integers wrap, and
floats are only added, subtracted and halved, or else summed as small whole numbers. Complex
numbers are ordered by their real parts.
"""

import random
import textwrap

from random_programs import FAMILIES

DTYPES = ["int32", "int64", "float32", "float32", "float64", "float64", "uint8"]


def generate(seed, length=3, float64=True, family="real"):
    """The lines of a program of one or two loops, with up to `length` statements in each."""
    return Loops(seed, float64, family).program(length)


class Loops:
    """The program has matrices `a` and `b`, vectors `u` and `v`, a `log`, and a scalar `t`."""

    def __init__(self, seed, float64, family):
        self.random = random.Random(seed)
        self.choice, self.between = self.random.choice, self.random.randint
        lacking = () if float64 else ("float64", "complex128")
        self.dtype = self.choice([d for d in FAMILIES[family] or DTYPES if d not in lacking])
        self.is_complex = family == "complex"
        self.real = ".real" * self.is_complex
        # NumPy rounds a sum of float16 at steps of its own choosing.
        self.carried = repr("float32" if family == "float16" else self.dtype)
        self.rows, self.columns = self.choice([5, 16, 33, 70]), self.choice([6, 37, 64, 300])
        self.size = self.choice([40, 257, 3000, 20000])
        self.turns = self.choice([6, 14, 30, 60])
        self.setup = []  # the lines that name the numbers of the statement being made

    def chance(self, probability):
        return self.random.random() < probability

    def program(self, length):
        dtype, matrix = repr(self.dtype), (self.rows, self.columns)
        shapes = {"a": matrix, "b": matrix, "u": (self.size,), "v": (self.size,)}
        lines = [
            f"{name} = xp.asarray(data({shape}, {dtype}, {number}))"
            for number, (name, shape) in enumerate(shapes.items())
        ]
        lines += [
            f"table = data((99,), 'int64', {self.between(0, 999)}, 0, 10**5)",
            "places = xp.asarray(table.copy())",
            f"log, t, grown, kept = xp.zeros({self.turns}, {dtype}), u[0], u[:0], []",
        ]
        for _ in range(self.choice([1, 1, 2])):
            body = [line for _ in range(self.between(1, length)) for line in self.statement()]
            body += self.pause()
            lines += [f"for i in range({self.turns}):", textwrap.indent("\n".join(body), "    ")]
        results = ["a", "b", "u", "v", "log", "t", "grown", "xp.concat([u[:0], *kept])"]
        self.random.shuffle(results)
        return lines + [f"read({number}, {name})" for number, name in enumerate(results)]

    def pause(self):
        stop = self.choice(["flush()", "flush(a, u)", "read(-1, t)", "read(-2, u[i : i + 3])"])
        every = self.choice([0, 0, 1, 1, 1, 7])
        return [f"if i % {every} == 0: {stop}"] if every else []

    def statement(self):
        self.setup = []
        kinds = [self.vectors] * 4 + [self.lines, self.blocks, self.elements, self.totals] * 2
        kinds += [self.products, self.growth, self.picks, self.rearranged]
        body = self.choice(kinds)()
        lines = [*self.setup, body]
        if self.chance(0.25):  # The loop stops repeating, or repeats only now and then.
            turn = self.between(1, self.turns - 1)
            when = self.choice([f"i == {turn}", f"i < {turn}", f"i > {turn}", "table[i] % 3"])
            return [f"if {when}:", textwrap.indent("\n".join(lines), "    ")]
        return lines

    def number(self, limit):
        """A name for an integer from 0 to `limit`, which may be an expression."""
        first, step = self.between(0, 40), self.choice([1, 1, 1, 2, 4, 7, 64])
        text = self.choice(
            [
                f"min({first}, {limit})",
                f"min({first} + {step} * i, {limit})",
                f"min({step} * i, {limit})",
                f"max({limit} - {step} * i, 0)",
                f"({first} + {step} * i) % ({limit} + 1)",
                f"i * i % ({limit} + 1)",
                f"int(table[i + {first % 30}]) % ({limit} + 1)",
                f"int(places[i + {first % 30}]) % ({limit} + 1)",
            ]
        )
        return self.named(text)

    def named(self, text):
        self.setup.append(f"n{len(self.setup)} = {text}")
        return f"n{len(self.setup) - 1}"

    def length(self, extent):
        fixed = self.chance(0.5)
        return str(self.between(1, extent // 2)) if fixed else self.number(extent // 2)

    def slices(self, extent, length, count):
        """Slices of one length. Some keep their distance, and others pass through each other."""
        made, start = [], None
        for _ in range(count):
            step = self.choice([1, 1, 1, 1, 1, 2])
            room = f"{extent} - {step} * {length}"
            if start and self.chance(0.4):
                start = self.named(f"max(min({start} + {self.between(-2, 2)}, {room}), 0)")
            else:
                start = self.number(room)
            text = f"{start} : {start} + {step} * {length}"
            made.append(text + " : 2" * (step - 1))
        return made

    def mixed(self, x, y):
        halved = f"({x} ^ {y}) * 3" if "int" in self.dtype else f"({x} + {y}) * 0.5"
        larger = f"xp.maximum({x}{self.real}, {y}{self.real})"
        forms = [f"{x} + {y}", f"{x} - {y} + i", halved, larger, x]
        return self.choice([*forms, f"xp.where({x}{self.real} > {y}{self.real}, {x}, 1)"])

    def stored(self, target, value):
        if self.chance(0.4):
            return f"{target} {self.choice('+-')}= source({value})"
        return f"{target} = source({value})"

    def whole(self, x):
        small = "xp.floor(xp.clip({}, -9, 9))".format
        if self.is_complex:
            return f"({small(x + '.real')} + 1j * {small(x + '.imag')})"
        return x if "int" in self.dtype else small(x)

    def total(self, function, x, options=""):
        text = f"xp.{function}({self.whole(x)}, {options}dtype={self.carried})"
        return f"{text}.astype('float16')" if self.dtype == "float16" else text

    def vectors(self):
        parts = self.slices(self.size, self.length(self.size), 3)
        x, y, z = (f"{self.choice('uuv')}[{part}]" for part in parts)
        return self.stored(x, self.mixed(y + "[::-1]" * self.chance(0.1), z))

    def lines(self):
        """Rows or columns, or parts of them."""
        turned = self.chance(0.3)
        count, extent = (self.columns, self.rows) if turned else (self.rows, self.columns)
        parts = self.slices(extent, self.length(extent), 3) if self.chance(0.5) else ":::"
        x, y, z = (
            f"{self.choice('aab')}{'.T' * turned}[{self.number(count - 1)}, {part}]"
            for part in parts
        )
        return self.stored(x, self.mixed(y, z))

    def block_views(self, count):
        down = self.slices(self.rows, self.length(self.rows), count)
        across = self.slices(self.columns, self.length(self.columns), count)
        return [f"{self.choice('aab')}[{r}, {c}]" for r, c in zip(down, across, strict=True)]

    def blocks(self):
        x, y, z = self.block_views(3)
        return self.stored(x, self.mixed(y, z + self.choice(["", "", "[:1]", "[:, :1]"])))

    def element(self):
        if self.chance(0.5):
            return f"{self.choice('uuv')}[{self.number(self.size - 1)}]"
        return f"a[{self.number(self.rows - 1)}, {self.number(self.columns - 1)}]"

    def elements(self):
        x, y, z = self.element(), self.element(), self.choice([self.element(), "t", "log[i - 1]"])
        return self.choice(
            [
                f"{x} = {y} + {z}",
                f"{x} -= {z}",
                f"t = {y} - {z}",
                f"{x}, {y} = {y}, {x}",
                f"if {y}{self.real} > {z}{self.real}: {x} = i",
                f"{x} = max({y}{self.real}, {z}{self.real})",
                f"for j in range(3): u[i % 9 + j] = u[j + 1] + {z}",
                f"b[i % {self.rows}] += {z}",
            ]
        )

    def totals(self):
        (part,) = self.slices(self.size, self.length(self.size), 1)
        x = self.choice([f"u[{part}]", *self.block_views(1)])
        total = self.total("sum", x)
        along = self.total("sum", x, "axis=0, ") + ".reshape(-1)[:9]"
        return self.choice(
            [
                f"log[i] = {total}",
                f"t = {total}",
                f"kept.append({along})",
                f"if {x}.size: {x} -= {x}{self.real}.max(axis=-1, keepdims=True)",
                f"if {x}.size: log[i] = {x}{self.real}.argmax() % 100",
                f"kept.append({self.total('cumsum', x)}[-4:])",
            ]
        )

    def products(self):
        rows, inner = self.length(self.rows), self.length(min(self.columns, self.size))
        (down,), (across, other) = (
            self.slices(self.rows, rows, 1),
            self.slices(self.columns, inner, 2),
        )
        (part,) = self.slices(self.size, inner, 1)
        x, y = self.whole(f"a[{down}, {across}]"), self.whole(f"u[{part}]")
        z = self.whole(f"b[:4, {other}]")
        return self.choice(
            [
                f"b[{down}, 0] = {x} @ {y}",
                f"b[{down}, :4] += {x} @ {z}.T",
                f"log[i] = {y} @ {self.whole(f'a[0, {other}]')}",
                f"a[{down}, {across}] -= xp.outer({self.whole(f'a[{down}, 1]')}, {y})",
            ]
        )

    def growth(self):
        (part,) = self.slices(self.size, self.length(20), 1)
        return self.choice(
            [
                f"grown = xp.concat([grown, u[{part}] + 1])",
                f"grown = xp.concat([v[{part}], grown[1:]]); grown += 1",
                f"kept.append(u[{part}] - t)",
                f"kept.append(u[{part}])",  # a view, which later writes change
            ]
        )

    def picks(self):
        first, second = self.slices(99, self.length(99), 2)
        source = self.choice(["table", "places"])
        here, there = (f"{source}[{part}] % {self.size}" for part in (first, second))
        row = self.number(self.rows - 1)
        return self.choice(
            [
                f"u[{here}] = v[{there}] + 1",
                f"kept.append(u[{there}])",
                f"a[{row}, a[{row}]{self.real} > 1] = i",
                f"kept.append(a[{row}][b[{row}]{self.real} > 0])",
                f"places[i] = {self.between(0, 999)} + i",
            ]
        )

    def rearranged(self):
        return self.choice(
            [
                f"v = xp.roll(v, {self.number(self.size)}) + u",
                f"b = xp.roll(a, {self.number(self.rows)}, {self.between(0, 1)})",
                "a = a.T.reshape(a.shape) + 1",
                "u, v = v, u",
                "v = u.copy()",
            ]
        )
