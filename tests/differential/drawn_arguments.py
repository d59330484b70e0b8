"""Draws awkward arguments as source text, so that a call that fails can be pasted and run.

In that text `put` makes an array of the library under test from a NumPy array.
"""

import itertools
import math
import re

import numpy as np

DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
KINDS = {"any": "biufc", "real": "biuf", "signed": "if", "int": "biu", "float": "f", "bool": "b"}
_INTEGER_TYPES = [dtype for dtype in DTYPES if dtype.kind in "iu"]
_SPECIAL = (math.nan, math.nan, math.inf, -math.inf, -0.0)


def _literal(value):
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    return repr(value)


class Draw:
    """Fills the holes of one call. The first array is the one that the later holes suit."""

    dtypes = DTYPES

    def __init__(self, chance, plain=False):
        """With `plain` the same call is drawn, but with Python's integers as lengths and axes."""
        self._chance, self._plain = chance, plain
        self._shape = self._dtype = None
        self._axis, self._only_ours = None, False

    def fill(self, pattern, method=False):
        """`<name words>` calls a method below, `<a|b>` is a choice, and ` ?text` is optional."""
        self._only_ours = method
        required, *optional = pattern.split(" ?")
        chosen = [required, *[part for part in optional if self._sometimes(0.45)]]
        return self._filled(", ".join(filter(None, chosen)))

    def _filled(self, text):
        """Holes are filled from left to right, and only in the branch that a choice takes."""
        while (start := text.find("<")) >= 0:
            depth, cuts = 0, [start]
            for end in range(start, len(text)):
                depth += {"<": 1, ">": -1}.get(text[end], 0)
                if (depth == 1 and text[end] == "|") or not depth:
                    cuts.append(end)
                if not depth:
                    break
            branches = [text[a + 1 : b] for a, b in itertools.pairwise(cuts)]
            text = text[:start] + self._hole(branches) + text[end + 1 :]
        return text

    def _hole(self, branches):
        if len(branches) > 1:
            return self._chance.choice(branches)
        name, *words = branches[0].split()
        return getattr(self, name)(*[int(w) if re.fullmatch(r"-?\d+", w) else w for w in words])

    def _sometimes(self, probability):
        return self._chance.random() < probability

    def _pick_dtype(self, kinds):
        fitting = [dtype for dtype in self.dtypes if dtype.kind in KINDS[kinds]]
        if self._dtype is not None and self._dtype in fitting and self._sometimes(0.5):
            return self._dtype
        weights = [3 if dtype.char in "ldf" else 1 for dtype in fitting]
        return self._chance.choices(fitting, weights)[0]

    def _extent(self):
        return self._chance.choices([0, 1, 2, 3, 4, 7], [1, 2, 3, 4, 3, 1])[0]

    def _values(self, shape, dtype, finite=False):
        """Few distinct numbers, which tie often and whose sums are exact in any order."""
        awkward = 0.3 if not finite and self._sometimes(0.4) else 0

        def real():
            if self._sometimes(awkward):
                return self._chance.choice(_SPECIAL)
            return self._chance.randint(-8, 8) / 2

        def element():
            if dtype.kind in "fc":
                return real() if dtype.kind == "f" else complex(real(), real())
            if dtype.kind == "b":
                return self._sometimes(0.5)
            if dtype.itemsize == 1 and self._sometimes(awkward):
                return self._chance.choice([np.iinfo(dtype).min, np.iinfo(dtype).max])
            return self._chance.randint(0 if dtype.kind == "u" else -4, 5)

        return np.array([element() for _ in range(math.prod(shape))], dtype).reshape(shape)

    def _host(self, values):
        text = f"np.array({_literal(values.tolist())}, '{values.dtype}')"
        return text if values.size or values.ndim < 2 else f"{text}.reshape{values.shape}"

    def _ours(self, values):
        way = self._chance.randrange(8) if values.ndim else None
        if way == 0:
            return f"put({self._host(values.T)}).T"
        if way == 1:
            return f"put({self._host(values[::-1])})[::-1]"
        if way == 2:
            spaced = np.zeros((*values.shape[:-1], 2 * values.shape[-1] + 1), values.dtype)
            spaced[..., 1::2] = values
            return f"put({self._host(spaced)})[..., 1::2]"
        return f"put({self._host(values)})"

    def _given(self, values, ours=False):
        """The values in one of the forms that a user may hold them in."""
        if self._shape is None:
            self._shape, self._dtype = values.shape, values.dtype
            ours = ours or self._only_ours
        way = None if ours else self._chance.randrange(12)
        if way == 0:
            return self._host(values)
        if way == 1 or (way == 2 and not values.ndim):
            return _literal(values.tolist())
        if way == 3 and values.ndim and 0 < len(values) < 5:
            return f"[{', '.join(self._given(np.asarray(row)) for row in values)}]"
        if way in (3, 4, 5) and not values.ndim:
            return f"{self._host(values) if way == 3 else self._ours(values)}[()]"
        return self._ours(values)

    def _any_shape(self, least, most):
        ranks = range(least, most + 1)
        ndim = self._chance.choices(ranks, [(1, 3, 3, 2, 1)[rank] for rank in ranks])[0]
        return tuple(self._extent() for _ in range(ndim))

    # Arrays

    def x(self, kinds="any", least=0, most=3):
        return self._given(self._values(self._any_shape(least, most), self._pick_dtype(kinds)))

    def own(self, kinds="any", least=0, most=3):
        """An array of the library's, as one that is written to has to be."""
        values = self._values(self._any_shape(least, most), self._pick_dtype(kinds))
        return self._given(values, ours=True)

    def shaped(self, kinds, *shape):
        """In `shape`, "first" and "last" stand for those extents of the first array."""
        ends = self._shape or (1,)
        extents = [{"first": ends[0], "last": ends[-1]}.get(n, n) for n in shape]
        return self._given(self._values(extents, self._pick_dtype(kinds)))

    def like(self, kinds="any"):
        return self.shaped(kinds, *self._shape)

    def fitting(self, kinds="any"):
        """One that broadcasts to the first."""
        shape = self._shape[self._chance.randint(0, len(self._shape)) :]
        return self.shaped(kinds, *[1 if self._sometimes(0.2) else n for n in shape])

    def output(self):
        values = self._values(self._shape, self._pick_dtype("any"))
        return self._given(values, ours=True)

    def square(self, kinds="any"):
        """Matrices that are far from singular, and whose eigenvalues are distinct."""
        n, dtype = self._extent() % 5, self._pick_dtype(kinds)
        values = self._values((*self._any_shape(0, 1), n, n), dtype, finite=True)
        return self._given(values + np.diag(20 + 25 * np.arange(n)).astype(dtype))

    def rising(self, length=None):
        values = self._values((length or self._extent(),), self._pick_dtype("real"))
        return self._given(np.sort(values))

    def distinct(self, length):
        values = np.cumsum([self._chance.randint(1, 3) for _ in range(length)]) - 1
        return self._given(values.astype(self._pick_dtype("signed")))

    def _length(self):
        return math.prod(self._shape) if self._axis is None else self._shape[self._axis]

    def line(self, kinds="real"):
        """A vector as long as the chosen axis, or as the first array if there is none."""
        return self.shaped(kinds, self._length())

    def coordinates(self):
        return self.distinct(self._length())

    def _integers(self, shape, low, high):
        dtype = self._pick_dtype("int")
        dtype = np.dtype("int64") if dtype.kind == "b" else dtype
        low = max(low, 0) if dtype.kind == "u" else low
        drawn = [self._chance.randint(low, max(low, high)) for _ in range(math.prod(shape))]
        return self._given(np.array(drawn).astype(dtype).reshape(shape))

    def naturals(self, high, least=0, most=2):
        return self._integers(self._any_shape(least, most), 0, high)

    def counts(self):
        return self._integers((self._length(),), 0, 3)

    def positions(self, least=0, most=2):
        """Along the chosen axis. Now and then one lies just outside it."""
        reach = self._length() + self._sometimes(0.15)
        return self._integers(self._any_shape(least, most), -reach, reach - 1)

    def lines(self):
        shape = [self._extent() if a == self._axis else n for a, n in enumerate(self._shape)]
        reach = self._length()
        return self._integers(shape if self._axis is not None else [3], -reach, reach - 1)

    def selection(self):
        """Positions, a slice or a mask."""
        way = self._chance.randrange(4)
        if way == 0:
            return self._filled("slice(<None|<n -3 3>>, <None|<n -3 5>>, <None|-1|<n 1 3>>)")
        return self.line("bool") if way == 1 else self.positions(0, 1)

    # Numbers

    def _integer(self, value):
        way = self._chance.randrange(11)
        fitting = [d for d in _INTEGER_TYPES if np.iinfo(d).min <= value <= np.iinfo(d).max]
        dtype = self._chance.choice(fitting)
        if way < 5 or self._plain:
            return repr(value)
        if way < 8:
            return f"np.{dtype}({value})"
        held = f"array({value}, '{dtype}')"
        return [f"np.{held}", f"xp.{held}", f"xp.{held}[()]"][way - 8]

    def n(self, low=0, high=6):
        return self._integer(self._chance.randint(low, high))

    def length(self):
        """Sometimes one that leaves no room for arithmetic in the narrowest types."""
        return self._integer(self._chance.choice([0, 1, 2, 3, 5, 8, 100, 127, 200, 255]))

    def offset(self):
        return self._integer(self._chance.choice([-128, -3, -2, -1, 0, 0, 1, 2, 3, 127, 255]))

    def number(self, kinds="real"):
        return self.shaped(kinds)

    def flag(self):
        return self._chance.choice(["True", "True", "False"])

    def dtype(self, kinds="any"):
        return f"'{self._pick_dtype(kinds)}'"

    def _sequence(self, values):
        way = self._chance.randrange(8)
        if way < 2 and values:
            held = f"{('np', 'xp')[way]}.array({list(values)}, 'int8')"
            return repr(tuple(values)) if self._plain else held
        items = "".join(f"{self._integer(value)}, " for value in values)
        return f"[{items}]" if way == 2 else f"({items})"

    def shape(self):
        shape = self._any_shape(0, 3)
        return self.length() if len(shape) == 1 else self._sequence(shape)

    def extents(self, low=0, high=3):
        """One for each axis of the first array."""
        return self._sequence([self._chance.randint(low, high) for _ in self._shape])

    def reshaped(self):
        shape = self._chance.sample([*self._shape, 1], len(self._shape) + 1)
        return self._sequence([-1, *shape[2:]] if self._sometimes(0.5) else shape)

    def stretched(self):
        shape = [self._extent() if n == 1 else n for n in self._shape]
        return self._sequence([*self._any_shape(0, 1), *shape])

    def _signed(self, axis):
        return axis - len(self._shape) if self._sometimes(0.4) else axis

    def axis(self):
        """Once drawn it stays, so that `<on>` can draw it ahead of the holes that suit it."""
        if not self._shape:
            return self.n(-1, 0)
        if self._axis is None:
            self._axis = self._chance.randrange(len(self._shape))
        return self._integer(self._signed(self._axis))

    def on(self):
        self.axis()
        return ""

    def another_axis(self):
        return self.n(-len(self._shape), max(len(self._shape) - 1, 0))

    def axes(self, count=None):
        ndim = len(self._shape)
        if count is None and self._sometimes(0.5):
            return self.axis()
        count = self._chance.randint(0, ndim) if count is None else ndim if count < 0 else count
        chosen = self._chance.sample(range(ndim), min(count, ndim))
        return f"({''.join(f'{self._integer(self._signed(axis))}, ' for axis in chosen)})"


class CheapDraw(Draw):
    """With few dtypes the calls share most of what has to be compiled."""

    dtypes = tuple(map(np.dtype, "?Bld"))


class AbsurdDraw(Draw):
    """Some lengths, axes and offsets are beyond what any machine could store or count to."""

    def _integer(self, value):
        absurd = self._chance.choice([10**12, 10**12, 10**12, -(10**12), 2**63 - 1, 10**30])
        return repr(absurd if self._sometimes(0.4) else value)

    def _integers(self, shape, low, high):
        drawn = [self._chance.choice([low, high, 10**12]) for _ in range(math.prod(shape))]
        return self._given(np.array(drawn, "int64").reshape(shape))

    def number(self, kinds="real"):
        return self._integer(1)
