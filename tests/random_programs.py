"""Seeded random array programs, and a runner that holds them to NumPy's results.

A program is Python source. The generator runs each line with NumPy as it goes, and keeps only
lines whose results the promises fix to the bit: no float overflows, and every float sum is of
small whole numbers. Complex numbers are small multiples of a quarter, because NumPy multiplies them
with fused operations on some processors. Functions with a ULP bound are read at once and feed
nothing.

To fuzz beyond the test suite: `python scripts/fuzz.py FIRST_SEED COUNT`.
"""

import inspect
import math
import random
import textwrap
import warnings

import numpy as np

import pyfuse_cl as pf

MODES = {"fused": {}, "unfused": {"fuse": False}, "unreordered": {"reorder": False}}
DTYPES = ["float32"] * 6 + ["float64", "int32", "int64"] * 2
DTYPES += ["bool", "int8", "uint8", "int16", "uint16", "uint32", "uint64", "float16"]
FAMILIES = {"real": [], "complex": ["complex64", "complex128"], "float16": ["float16"]}
"""The dtypes that most of a program's arrays have, beside some of `DTYPES`."""
SMALL_EXTENTS = [1, 2, 3, 4, 5, 7, 8, 16, 17]
LARGE_EXTENTS = [33, 64, 65, 257, 1000, 1025, 4099]
HUGE_EXTENTS = [8191, 20000, 32768, 70001]
MOST_ELEMENTS = 150_000


def data(shape, dtype, seed, low=-4, high=5):
    low = max(low, 0) if np.dtype(dtype).kind in "bu" else low
    draw = np.random.default_rng(seed).integers
    values = draw(low, high, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * draw(low, high, shape)
    return values.astype(dtype)


def results(program, xp):
    seen = []

    def read(line, x, rounded=False):
        seen.append((line, np.array(x), rounded))

    if xp is np:
        # NumPy's own assignment misses some overlaps of one-dimensional views.
        with np.errstate(all="ignore"):
            program(np, read, flush=lambda *arrays: None, source=np.copy)
    else:
        program(pf, read, flush=pf.flush, source=lambda x: x)
    return seen


def compare(program, **options):
    with pf.Stream(**options):
        actual = results(program, pf)
    for (line, got, rounded), (_, wanted, _) in zip(actual, results(program, np), strict=True):
        note = f"read {line}"
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), note
        if rounded:
            tolerance = {16: 2e-3, 32: 1e-5, 64: 1e-12}[np.finfo(got.dtype).bits]
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=note)
        else:
            np.testing.assert_array_equal(got, wanted, note)


def script(lines, **options):
    """A file that runs `lines` in a stream with these options, and compares with NumPy."""
    program = "def program(xp, read, flush, source):\n" + textwrap.indent("\n".join(lines), "    ")
    helpers = map(inspect.getsource, (data, results, compare))
    imports = "import numpy as np\n\nimport pyfuse_cl as pf\n"
    return "\n\n".join([imports, *helpers, program + "\n", f"compare(program, **{options})\n"])


def bits_of(lines, data):
    """What each read gives on other data, with every NaN alike, up to the first error."""
    seen = {}

    def read(line, x, rounded=False):
        host = np.array(x).reshape(-1)
        parts = host.view(host.real.dtype)
        seen[line] = np.where(parts == parts, parts, parts.dtype.type(1)).tobytes()

    names = {"xp": pf, "np": np, "data": data, "read": read, "flush": pf.flush}
    try:
        exec("\n".join(lines), names | {"source": lambda x: x})
    except (ValueError, IndexError) as error:
        seen["error"] = type(error)
    return seen


def check(seed, length=20, modes=tuple(MODES), **generator_options):
    """Runs one program on the current device in each mode. A failure shows its source."""
    check_lines(seed, generate(seed, length, **generator_options), modes)


def check_lines(seed, lines, modes=("fused",)):
    for mode in modes:
        text = script(lines, **MODES[mode])
        try:
            exec(compile(text, f"<program {seed}>", "exec"), {})
        except Exception as error:
            raise AssertionError(f"seed {seed} failed when {mode}:\n\n{text}") from error


def generate(seed, length=20, *, elementwise_only=False, folding=False, **features):
    """The lines of a program of about `length` steps. `folding` favours chained reductions."""
    generator = Generator(seed, **features)
    steps = generator.ELEMENTWISE if elementwise_only else generator.ELEMENTWISE | generator.OTHERS
    if generator.family == "complex":
        steps = steps | {"parts": 6, "rounded": 2}
    if folding:
        steps = steps | {"reduce": 14, "centre": 10, "product": 5, "scan": 4, "drop": 16}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        while len(generator.lines) < length:
            (step,) = generator.random.choices(list(steps), list(steps.values()))
            try:
                getattr(generator, step if len(generator.arrays) > 1 else "create")()
            except (Unsuitable, TypeError, ValueError, IndexError, ArithmeticError, Warning):
                continue  # NumPy refused the line, or it would not be exact
    arrays = list(generator.arrays)
    if seed % 2:
        generator.lines.append(f"flush({', '.join(arrays)})")
    for name in arrays:
        generator.emit_read(name)
    return generator.lines


class Unsuitable(Exception):
    pass


def insist(condition):
    if not condition:
        raise Unsuitable


class Generator:
    """Each step appends a line, or raises before it has changed anything."""

    ELEMENTWISE = dict(  # noqa: RUF012, C408
        create=2, binary=12, unary=4, where=2, cast=2, view=6, assign=5, in_place=5,
        drop=4, read=1, flush=1, rounded=1,
    )  # fmt: skip
    OTHERS = dict(  # noqa: RUF012, C408
        reduce=5, centre=2, product=2, scan=2, join=4, gather=2, order=1, select=1, scatter=1,
        masked=2, ranked=1, fourier=2, factorise=2,
    )  # fmt: skip

    def __init__(self, seed, exact_division=True, float64=True, large=False, family="real"):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.exact_division = exact_division
        self.float64 = float64
        self.family = family
        self.most_elements = MOST_ELEMENTS * (8 if large else 1)
        self.arrays = {}
        self.lines = []
        self.extents = self.random.sample(SMALL_EXTENTS, 2)
        self.extents.append(self.choice(LARGE_EXTENTS if self.chance(0.5) else SMALL_EXTENTS))
        if large:
            cube = [self.choice(LARGE_EXTENTS[:3])] * 3
            self.extents = self.choice(
                [[3, self.extents[0], self.choice(HUGE_EXTENTS)]] * 2 + [cube]
            )
        self.random.shuffle(self.extents)
        self.dtypes = self.random.sample([d for d in DTYPES if float64 or d != "float64"], 3)
        if favoured := FAMILIES[family][: 2 if float64 else 1]:
            self.dtypes[1:] = self.random.choices(favoured, k=3)

    def chance(self, probability):
        return self.random.random() < probability

    def evaluate(self, expression):
        value = eval(expression, {"xp": np, "np": np, "data": data, **self.arrays})
        insist(value.size <= self.most_elements and value.ndim <= 4)
        insist(self.float64 or value.dtype not in ("float64", "complex128"))
        if value.dtype.kind == "c":
            insist(np.all((abs(value) < 2**18) & (value * 4 == np.rint(value * 4))))
        if value.dtype.kind == "f":
            magnitudes = np.abs(value[value != 0].astype("float64"))
            insist(np.all((magnitudes > 1e-3) & (magnitudes < 1e6)))
        return value

    def bind(self, expression):
        value = self.evaluate(expression)
        insist(value.size or self.chance(0.1))
        name = self.pick() if self.arrays and self.chance(0.2) else f"v{len(self.lines)}"
        self.arrays.pop(name, None)
        self.arrays[name] = value
        self.lines.append(f"{name} = {expression}")

    def execute(self, line):
        exec(line, {"xp": np, "np": np, "data": data, "source": np.copy}, self.arrays)
        self.lines.append(line)

    def pick(self, least_ndim=0):
        """A name, more often a recent one, so that chains form."""
        names = [name for name, x in self.arrays.items() if x.ndim >= least_ndim]
        insist(names)
        return self.choice(names[-3:] if self.chance(0.6) else names)

    def pick_with_axis(self):
        name = self.pick(1)
        return name, self.arrays[name].shape, self.random.randrange(self.arrays[name].ndim)

    def fresh(self, shape, dtype=None, *bounds):
        arguments = (tuple(shape), dtype or self.choice(self.dtypes), len(self.lines), *bounds)
        return f"data{arguments}"

    def slice_of(self, extent, length):
        """A slice with `length` elements of an axis of `extent`."""
        if not length:
            return "0:0"
        step = self.choice([s for s in (1, 1, 1, 1, 2, 3) if (length - 1) * s < extent])
        span = (length - 1) * step + 1
        start = self.choice([0, extent - span, self.random.randint(0, extent - span)])
        if self.chance(0.15):
            return f"{start + span - 1}:{start - 1 if start else ''}:{-step}"
        return f"{start}:{start + span}" + (f":{step}" if step > 1 else "")

    def index(self, shape):
        entries = []
        for extent in shape:
            if extent and self.chance(0.15):
                entries.append(str(self.random.randrange(-extent, extent)))
            elif self.chance(0.4):
                entries.append(":")
            else:
                length = self.choice([extent, extent - 1, extent - 2, extent // 2])
                entries.append(self.slice_of(extent, max(length, min(extent, 1))))
        return ", ".join(entries) or "..."

    def fitting(self, shape, prefer=None, exact=False):
        """An expression that broadcasts to `shape`: where possible, a view of a live array."""
        for name in [prefer] * bool(prefer) + [self.pick() for _ in range(4)]:
            x = self.arrays[name]
            if x.ndim > 1 and self.chance(0.15):
                name, x = f"{name}.T", x.T
            if x.ndim > len(shape) or (exact and x.ndim != len(shape)):
                continue
            pairs = list(zip(x.shape, shape[len(shape) - x.ndim :], strict=True))
            if all(have == want or (have == 1 and not exact) for have, want in pairs) and (
                not prefer or not pairs
            ):
                return name
            if all(have >= want for have, want in pairs):
                return f"{name}[{', '.join(self.slice_of(*pair) for pair in pairs)}]"
        if not exact:
            shape = [1 if self.chance(0.25) else extent for extent in shape]
        return f"xp.asarray({self.fresh(shape)})"

    def operand(self, shape, prefer=None):
        if self.family == "complex" and self.chance(0.1):
            return self.choice(["1j", "(2-1j)", "(0.5+0j)", "np.complex64(1+1j)"])
        if self.chance(0.3):
            return self.choice(["1", "2", "3", "-1", "0.5", "1.25", "0.1", "True", "np.float32(2)"])
        return self.fitting(shape, prefer)

    def is_complex(self, expression):
        if self.family != "complex":
            return False
        return np.iscomplexobj(eval(expression, {"xp": np, "np": np, "data": data, **self.arrays}))

    def real(self, expression):
        """`expression`, or one part of it, for a function that takes no complex numbers."""
        if self.is_complex(expression):
            return f"{expression}.{self.choice(['real', 'imag'])}"
        return expression

    def unit(self, name):
        """`name`, made into factors whose products are exact."""
        if self.is_complex(name):
            return f"xp.where({name}.real > 0, 1j, xp.sign({name}.imag).astype({name}.dtype))"
        return f"xp.sign({name})"

    def summable(self, name):
        """`name`, made into whole numbers whose sums are exact."""
        x = self.arrays[name]
        if x.dtype.kind == "c":
            insist(np.abs(x).sum(dtype="float64") < 2**21)
        if x.dtype.kind != "f":
            return name
        insist(np.abs(np.floor(x)).sum(dtype="float64") < 2 ** np.finfo(x.dtype).nmant)
        return name if np.all(x == np.floor(x)) else f"xp.floor({name})"

    def create(self):
        shape = tuple(self.extents[self.choice([0, 1, 1, 1, 2]) :])
        dtype = self.choice(self.dtypes)
        self.bind(
            self.choice(
                [f"xp.asarray({self.fresh(shape)})"] * 5
                + [
                    f"xp.asarray({self.fresh(shape[::-1])}.T)",
                    f"xp.full({shape}, 2, {dtype!r})",
                    f"xp.arange({math.prod(shape)}).reshape({shape}) % 7",
                ]
            )
        )

    def binary(self):
        left = self.pick()
        right = self.operand(self.arrays[left].shape, left if self.chance(0.2) else None)
        if self.chance(0.3):
            left, right = right, left
        if self.chance(0.15):
            function = self.choice(["maximum", "minimum", "logical_xor"])
            if function != "logical_xor":
                left, right = self.real(left), self.real(right)
            self.bind(f"xp.{function}({left}, {right})")
        else:
            signs = [*"+++--***<&|^%", "==", ">=", "//", *"//" * self.exact_division]
            sign = self.choice(signs)
            if sign not in ("+", "-", "*", "=="):
                left, right = self.real(left), self.real(right)
            self.bind(f"({left}) {sign} ({right})")

    def unary(self):
        forms = ["-{}", "abs({})", "~{}", "{} ** 2", "xp.floor({})", "xp.sign({})", "{}.copy()"]
        forms += ["xp.clip({}, 0, 3)", *["xp.sqrt(abs({}))"] * self.exact_division]
        form, name = self.choice(forms), self.pick()
        self.bind(form.format(name if form in ("-{}", "{} ** 2", "{}.copy()") else self.real(name)))

    def parts(self):
        """The parts of a complex array are views, so later steps write through them too."""
        name = self.pick()
        if self.is_complex(name):
            forms = ["{}.real", "{}.imag", "xp.conj({})", "xp.isreal({})", "xp.round({})"]
            self.bind(self.choice(forms).format(name))
        else:
            self.bind(f"{name} + 1j * {self.fitting(self.arrays[name].shape)}")

    def where(self):
        name = self.pick()
        shape = self.arrays[name].shape
        self.bind(f"xp.where({self.real(self.fitting(shape))} > 0, {name}, {self.operand(shape)})")

    def check_cast(self, value, dtype):
        insist(value.dtype.kind != "c" or np.dtype(dtype).kind in "cb")  # unwarned if it is empty
        if value.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            insist(np.all((value >= np.iinfo(dtype).min / 2) & (value <= np.iinfo(dtype).max / 2)))

    def cast(self):
        name, dtype = self.pick(), self.choice(self.dtypes)
        self.check_cast(self.arrays[name], dtype)
        self.bind(f"{name}.astype({dtype!r})")

    def view(self):
        name, shape, axis = self.pick_with_axis()
        axes = tuple(self.random.sample(range(len(shape)), len(shape)))
        self.bind(
            self.choice(
                [f"{name}[{self.index(shape)}]"] * 5
                + [
                    f"xp.permute_dims({name}, {axes})",
                    f"xp.flip({name}, {axis})",
                    f"xp.expand_dims({name}, {axis})",
                    f"xp.broadcast_to({name}, {(2, *shape)})",
                    f"{name}.reshape({tuple(shape[a] for a in axes)})",
                    f"{name}.reshape({math.prod(shape[:axis])}, -1)",
                    f"{name}.reshape(-1)",
                ]
            )
        )

    def destination(self):
        name = self.pick()
        x = self.arrays[name]
        insist(isinstance(x, np.ndarray) and x.flags.writeable)
        return name, f"{name}[{self.index(x.shape) if self.chance(0.75) else '...'}]"

    def assign(self):
        name, target = self.destination()
        region = self.evaluate(target)
        value = self.fitting(region.shape, name if self.chance(0.5) else None)
        if self.chance(0.3):
            value = f"{value} + {self.fitting(region.shape, name)}"
        self.check_cast(self.evaluate(value), region.dtype)
        self.evaluate(f"({value}).astype({region.dtype.name!r})")
        self.execute(f"{target} = " + ("3" if self.chance(0.15) else f"source({value})"))

    def in_place(self):
        name, target = self.destination() if self.chance(0.6) else [self.pick()] * 2
        region, sign = self.evaluate(target), self.choice("++-*")
        value = self.operand(region.shape, name if self.chance(0.5) else None)
        result = self.evaluate(f"{target} {sign} {value}")
        insist(np.can_cast(result.dtype, region.dtype, "same_kind"))
        self.evaluate(f"({target} {sign} {value}).astype({region.dtype.name!r})")
        insist(region.ndim or result.dtype == region.dtype)
        self.execute(f"{target} {sign}= {value}")

    def drop(self):
        insist(len(self.arrays) > 2)
        self.execute(f"del {self.choice(list(self.arrays)[:-1])}")

    def emit_read(self, expression, rounded=False):
        self.lines.append(f"read({len(self.lines)}, {expression}{', rounded=True' * rounded})")

    def read(self):
        self.emit_read(self.pick())

    def flush(self):
        self.lines.append(f"flush({self.pick() if self.chance(0.7) else ''})")

    def rounded(self):
        name, _, axis = self.pick_with_axis()
        insist(self.arrays[name].size and self.float64)
        forms = ["xp.exp({})", "xp.tanh({})", "xp.sin({})", "xp.log(abs({}) + 1)"]
        if self.is_complex(name):
            x, widest = f"(xp.clip({name}.real, -4, 4) + 1j * xp.sign({name}.imag))", "complex128"
            forms += ["abs({})", "xp.sign({})", "xp.sqrt({} + 5)", "xp.log({} + 5)"]
            forms += ["{0} / ({0} + 0.5j)", "({} + 0.5) ** -2"]
        else:
            dtypes = ["float16"] if self.family == "float16" else ["float32", "float64"]
            x, widest = f"xp.clip({name}.astype({self.choice(dtypes)!r}), -4, 4)", "float64"
            self.evaluate(x)
        moments = [f"xp.{f}({{}}.astype({widest!r}), {axis})" for f in ("var", "std")]
        self.emit_read(self.choice(forms + moments).format(x), rounded=True)

    def reduce(self):
        name, shape, axis = self.pick_with_axis()
        several = tuple(self.random.sample(range(len(shape)), self.random.randint(1, len(shape))))
        folds = ["sum", "sum", "prod", "min", "max", "argmin", "argmax", "any", "all"]
        fold = self.choice([*folds, "count_nonzero", *["mean"] * self.exact_division])
        if fold == "mean":
            insist(not self.is_complex(name))
            insist(np.abs(self.arrays[name].astype("float64")).sum() < 2**23)
        if fold in ("sum", "mean"):
            name = self.summable(name)
        elif fold == "prod" and self.arrays[name].dtype.kind in "fc":
            name = self.unit(name)
        elif fold.endswith(("min", "max")):
            name = self.real(name)
        axes = self.choice([axis, axis, several, None])
        self.bind(f"xp.{fold}({name}, {axes}, keepdims={self.chance(0.5)})")

    def centre(self):
        name, _, axis = self.pick_with_axis()
        folded = self.choice([f"max({self.real(name)}", f"sum({self.summable(name)}"])
        self.bind(f"{name} - xp.{folded}, {axis}, keepdims=True)")

    def product(self):
        name, shape, axis = self.pick_with_axis()
        columns = self.choice(self.extents[:2])
        insist(math.prod(shape) * columns <= 64 * self.most_elements)
        form, other = self.choice(
            [
                ("{} @ {}", (shape[-1], columns)),
                ("{} @ {}", (shape[-1],)),
                ("{} @ {}", (*shape[:-2], shape[-1], columns)),
                (f"xp.vecdot({{}}, {{}}, axis={axis})", shape),
                (f"xp.tensordot({{}}, {{}}, ([{axis}], [1]))", (columns, shape[axis])),
            ]
        )
        left, right = self.summable(name), self.fitting(other, exact=True)
        whole = self.evaluate(right)
        insist(np.all(whole == np.rint(whole)))
        dtype = self.evaluate(form.format(left, right)).dtype
        if dtype.kind in "fc":
            magnitudes = [f"abs({x}.astype('complex128'))" for x in (left, right)]
            insist(np.all(self.evaluate(form.format(*magnitudes)) < 2 ** np.finfo(dtype).nmant))
        self.bind(form.format(left, right))

    def scan(self):
        name, _, axis = self.pick_with_axis()
        fold = self.choice([f"sum({self.summable(name)}"] * 3 + [f"prod({self.unit(name)}"])
        self.bind(f"xp.cumulative_{fold}, axis={axis}, include_initial={self.chance(0.2)})")

    def join(self):
        name, shape, axis = self.pick_with_axis()
        other = self.fitting(shape, exact=True)
        widths = [(self.random.randint(0, 3), self.random.randint(0, 2)) for _ in shape]
        mode = self.choice(["constant", "constant", "edge", "wrap", "reflect", "symmetric"])
        self.bind(
            self.choice(
                [
                    f"xp.concat([{name}, {other}], {axis})",
                    f"xp.concat([{other}, {name}, {name}], {axis})",
                    f"xp.stack([{name}, {other}], {self.random.randint(0, len(shape))})",
                    f"xp.roll({name}, {self.random.randint(-5, 5)}, {self.choice([axis, None])})",
                    f"xp.pad({name}, {widths}, {mode!r})",
                    f"xp.tile({name}, {tuple(self.random.randint(1, 2) for _ in shape)})",
                ]
            )
        )

    def gather(self):
        name, shape, axis = self.pick_with_axis()
        extent = shape[axis]
        insist(extent)
        count = self.choice(self.extents)
        insist(math.prod(shape) // extent * count <= self.most_elements)
        picks = self.fresh([count], "int32", -extent, extent)
        signs = self.real(self.fitting(shape, exact=True))
        computed = f"({signs} > 0).astype('int64') * {extent - 1}"
        self.bind(
            self.choice(
                [
                    f"xp.take({name}, xp.asarray({picks}), {axis})",
                    f"{name}[{':, ' * axis}{picks}]",
                    f"{name}[{':, ' * axis}xp.asarray({picks})]",
                    f"xp.take_along_axis({name}, {computed}, {axis})",
                ]
            )
        )

    def order(self):
        """On AVX-512, NumPy's unstable sort leaves long float16 arrays out of order."""
        name, _, axis = self.pick_with_axis()
        forms = [f"xp.{f}({name}, {axis}, stable=True)" for f in ("sort", "argsort")]
        table, wanted = self.real(name), self.real(self.fitting(self.extents[1:]))
        ranks = f"xp.searchsorted(xp.sort({table}.reshape(-1), stable=True), {wanted})"
        # Both outputs of one sort, and work for its store hook.
        forms += [f"xp.where({forms[1]} > 1, {forms[0]}, {name})", f"{forms[0]} == {name}"]
        is_half = self.arrays[name].dtype == np.float16
        distinct = f"xp.unique({name}, True)[0]" if is_half else f"xp.unique({name})"
        self.bind(self.choice([*forms, *forms, ranks, distinct]))

    def select(self):
        name, shape, axis = self.pick_with_axis()
        mask = f"{self.real(self.fitting(shape[: axis + 1], exact=True))} > 0"
        bins = f"xp.bincount(xp.clip({self.real(name)}, 0, 100).astype('int32').reshape(-1))"
        forms = [f"{name}[{mask}]", f"{name}[{mask}] * 2", f"xp.nonzero({name})[{axis}]", bins]
        other = self.fitting(shape, exact=True)
        forms += [f"xp.where({name}[{mask}] == 1, {other}[{mask}], 2)", f"{name}[{mask}].any()"]
        forms += [f"xp.count_nonzero({name}[{mask}] == {other}[{mask}], 0)"]
        self.bind(self.choice(forms))

    def masked(self):
        name, shape, axis = self.pick_with_axis()
        insist(self.arrays[name].flags.writeable)
        mask = f"{self.real(self.fitting(shape[: axis + 1], exact=True))} > 0"
        other = f"{self.fitting(shape, exact=True)}[{mask}]"
        value = self.choice([other, f"{name}[{mask}] - {other}", f"{other} * 2"])
        self.check_cast(self.evaluate(value), self.arrays[name].dtype)
        self.evaluate(f"{name}[{mask}] + 1")
        self.execute(self.choice([f"{name}[{mask}] = {value}", f"{name}[{mask}] += 1"]))

    def fourier(self):
        """There and back, so that whole numbers come out whole."""
        name, shape, axis = self.pick_with_axis()
        x = self.arrays[name]
        insist(x.size and x.dtype.char in "fdFD" and np.all((x == np.rint(x)) & (abs(x) < 999)))
        n = shape[axis] + self.choice([0, 0, 1, 6])
        part = "" if self.family == "complex" else ".real"
        forms = [f"xp.fft.ifft(xp.fft.fft({name}, {n}, {axis}) * 2, None, {axis}){part}"]
        forms += [f"xp.fft.irfft(xp.fft.rfft({name}, {n}, {axis}), {n}, {axis})"]
        self.bind(f"xp.rint({self.choice(forms)})")

    def factorise(self):
        """Each is undone again, so that whole numbers come out whole."""
        name = self.pick(2)
        x = self.arrays[name]
        insist(x.size and x.shape[-2] < 20 and x.shape[-1] < 33 and x.dtype.char in "fdFD")
        insist(np.all((x == np.rint(x)) & (abs(x) < 20)))
        a = f"({name} @ {name}.conj().mT + 64 * xp.eye({x.shape[-2]}, dtype='{x.dtype}'))"
        forms = [f"xp.matmul(*xp.linalg.qr({name}))", f"xp.linalg.solve({a}, {a} @ {name})"]
        forms += [f"(abs(xp.linalg.cholesky({a})) ** 2).sum(-1)"]
        forms += [f"xp.linalg.{f}({a}[None]).sum(-1)" for f in ("eigvalsh", "svdvals")]
        self.bind(f"xp.rint({self.choice(forms)})")

    def ranked(self):
        """Tiled, so that the row is long enough to be selected from, and not sorted."""
        name = self.real(self.pick(1))
        insist(size := self.evaluate(name).size)
        row = f"xp.tile({name}.reshape(-1), {-(-2100 // size)})"
        rank = self.random.randrange(2100)
        forms = [f"xp.partition({row}, {rank})[{rank}]", f"xp.sort(xp.partition({row}, 9)[:9])"]
        self.bind(self.choice([*forms, f"xp.quantile({row}, {rank / 2100}, method='lower')"]))

    def scatter(self):
        """Where an index repeats, the last write wins, and `add.at` counts each."""
        name, shape, _ = self.pick_with_axis()
        x, count = self.arrays[name], self.choice([*self.extents, 2500])
        insist(x.size and x.flags.writeable and x[0].size * count <= self.most_elements)
        picks = f"xp.asarray({self.fresh([count], 'int32', -shape[0], shape[0])})"
        values = f"xp.asarray({self.fresh([count, *shape[1:]], x.dtype.name)})"
        lines = [f"{name}[{picks}] = {values}", f"{name}[{self.real(name)} > 1] = 1"]
        is_whole = x.dtype.kind == "f" and x.dtype.itemsize > 2 and np.all(x == np.rint(x))
        lines += [f"xp.add.at({name}, {picks}, {values})"] * 2 * (x.dtype.kind in "iuc" or is_whole)
        self.execute(self.choice(lines))
