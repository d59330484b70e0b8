"""Seeded chains of SciPy's functions and elementwise work, held to SciPy's own results.

A chain's steps give SciPy's bits. Its last call may instead be one that only rounds alike.

To fuzz beyond the test suite: `python scripts/fuzz.py --scipy FIRST_SEED COUNT`.
"""

import random
import warnings

import numpy as np
import scipy

import pyfuse_cl as pf

DTYPES = ["float32", "float64"] * 3 + ["uint8", "uint8", "int16", "int32", "int64", "uint32"]
MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-wrap", "grid-constant"]
SHAPES = [
    *[(1,), (7,), (70_001,), (3, 2), (1, 40), (40, 1), (33, 129), (150, 1100), (300, 270)],
    *[(2, 9000), (70, 50, 3), (9, 40, 70), (2, 3, 4), (3, 17, 5, 20), (20, 2, 3, 2, 18)],
]
BOUNDS = {4: 2e-5, 8: 1e-11}
HEAD = """\
import numpy
def data(seed, shape, dtype):
    found = numpy.random.default_rng(seed).standard_normal(shape) * 30 + 100
    return (found if 'f' in dtype else found.clip(0, 255)).astype(dtype)
def mask(seed, *shape):
    found = numpy.random.default_rng(seed).random(shape) < 0.7
    found.flat[found.size // 2] = True
    return found
"""


class Chain:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.shape, self.dtype = chance.choice(SHAPES), chance.choice(DTYPES)
        self.ndim = len(self.shape)
        view = chance.choice(["", "", "[::-1]", ".T.copy().T", ".repeat(2, -1)[..., ::2]"])
        self.start = f"x = y = np.asarray(data({seed}, {self.shape}, {self.dtype!r})){view}"

    def seed(self):
        return self.chance.randrange(1000)

    def axis(self):
        return self.chance.randrange(-self.ndim, self.ndim)

    def edges(self):
        return f"mode={self.chance.choice(MODES)!r}, cval={self.chance.choice([0, 7, 2.5])}"

    def size(self):
        return self.chance.choice([2, 3, 5, 8, 31, 97, 130])

    def window(self):
        """No wider than the image, where SciPy's own reflection is wrong for several axes."""
        sizes = [1, 2, 3, 3, 5, 7][: max(8 - 2 * self.ndim, 3) + 2 * (self.ndim == 2)]
        return tuple(min(self.chance.choice(sizes), n) for n in self.shape)

    def origins(self, window):
        return [
            self.chance.choice([0, self.chance.randint(-(n // 2), (n - 1) // 2)]) for n in window
        ]

    def step(self):
        pick, window, size = self.chance.choice, self.window(), self.size()
        near = f"origin={self.origins(window)}, {self.edges()}"
        line = f"{self.axis()}, origin={self.origins([size])[0]}, {self.edges()}"
        footprint, sigma = f"mask({self.seed()}, *{window})", pick([0.5, 1, 2.5, 9])
        weights = f"data({self.seed()}, {window}, 'float64') / {100 * np.prod(window)}"
        extremum, source = pick(["minimum", "maximum"]), pick(["x", "y"])
        calls = [
            f"gaussian_filter({source}, {sigma}, {self.edges()})",
            f"gaussian_filter1d({source}, {sigma}, {self.axis()}, {pick([0, 1, 2])})",
            f"{pick(['sobel', 'prewitt'])}({source}, {self.axis()}, {self.edges()})",
            f"laplace({source}, {self.edges()})",
            f"correlate1d({source}, numpy.hanning({size}) / {size}, {line})",
            f"{pick(['correlate', 'convolve'])}({source}, {weights}, {near})",
            f"{extremum}_filter1d({source}, {size}, {line})",
            f"{extremum}_filter({source}, footprint={footprint}, {near})",
            f"grey_{pick(['erosion', 'closing'])}({source}, structure={weights} * 99, {near})",
            f"percentile_filter({source}, {pick([20, 50, 90])}, footprint={footprint}, {near})",
        ]
        calls += [f"uniform_filter1d({source}, {size}, {line})"] * ("f" not in self.dtype)
        return pick(
            [f"{own} = sp.ndimage.{call}" for own in "xy" for call in calls]
            + ["x = x + y", "y = np.maximum(x, y) - 3", "x = x * 2", "x = x[::-1]"] * 2
            + ["x = x.copy(); x[::2] = y[::2]", "y = x.copy(); sp.ndimage.laplace(y, y, 'wrap')"]
        )

    def ending(self):
        """With whether its floats only round as SciPy's do."""
        pick, window, ndim = self.chance.choice, self.window(), self.ndim
        above, rows = "x > np.roll(y, 1)", "x.reshape(len(x), -1)"
        linked = f"sp.ndimage.generate_binary_structure({ndim}, {pick([1, 2, 3])})"
        spline = f"order={pick([0, 1, 2, 3, 3, 4, 5] if ndim < 4 else [1])}, {self.edges()}"
        rounds = f"iterations={pick([1, 2, 3, 11])}, border_value={pick([0, 1])}"
        long, size = f"axis={int(np.argmax(self.shape))}", repr(pick(["full", "same", "valid"]))
        footprint, far = f"mask({self.seed()}, *{window})", f"x < x.max() - {pick([0, 30])}"
        matrix = f"data({self.seed()}, {(ndim, ndim)}, 'float64') / 200"
        places = f"data({self.seed()}, ({ndim}, 500), 'float64') - 90"
        sections = f"sp.signal.butter({pick([2, 5, 12])}, 0.1, output='sos')"
        boundary, norm = repr(pick(["fill", "wrap", "symm"])), repr(pick([None, "ortho"]))
        entries, columns = f"numpy.tri(40, len(x), {pick([1, 5000])})", pick([1, 3, 19])
        exact = [
            f"ndimage.label({above}, {linked})[0]",
            f"ndimage.binary_fill_holes({above}, {linked})",
            f"ndimage.binary_{pick(['opening', 'closing'])}({above}, {footprint}, {rounds})",
            f"ndimage.binary_propagation(x > y + 60, {linked}, {above})",
            f"ndimage.distance_transform_edt({far}, {pick([None, 0.7])}, False, True)",
            f"ndimage.distance_transform_edt({above})",
            f"ndimage.zoom(x, {pick([0.6, 1.5, 2])}, {spline}, grid_mode={pick([False, True])})",
            f"ndimage.shift(x, {pick([0.5, -2.25, 40.3])}, {spline})",
            f"ndimage.affine_transform(x, {matrix}, -3, {spline})",
            f"ndimage.map_coordinates(x, {places}, {spline})",
        ]
        rounded = [
            f"ndimage.uniform_filter(x * 1.5, {self.size()}, {self.edges()})",
            f"signal.lfilter(*sp.signal.butter({pick([1, 2, 4])}, 0.3), x, {self.axis()})",
            f"signal.lfilter(numpy.hanning({self.size()}), 2, x, {self.axis()})",
            f"signal.sosfiltfilt({sections}, x, {long})",
            f"signal.resample_poly(x, {pick([1, 3, 16])}, {pick([2, 7])}, {self.axis()})",
            f"signal.correlate(x, data(1, {window}, {self.dtype!r}), {size}, 'direct')",
            f"signal.convolve2d({rows}, {rows}[:{window[0]}, :4], {size}, {boundary})",
            f"fft.{pick(['', 'i'])}d{pick('cs')}t(x, {pick([1, 2, 3, 4])}, {long}, norm={norm})",
            f"signal.istft(sp.signal.stft(x.ravel(), nperseg={pick([16, 100])})[2])[1]",
            f"sparse.{pick(['csr', 'csc', 'coo'])}_array({entries}) @ {rows}[:, :{columns}]",
        ]
        call = pick(exact + rounded)
        return f"z = sp.{call}", int(call in rounded)


def _run(lines, xp, sp):
    names = {"np": xp, "sp": sp}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        exec(HEAD + "\n".join(lines), names)
    return [names[name] for name in "xyz" if name in names]


def generate(seed, length=5):
    """The lines that SciPy accepts, and how far the last one's floats may be from its result."""
    chain = Chain(seed)
    lines = [chain.start, *[chain.step() for _ in range(chain.chance.randint(0, length))]]
    while True:
        ending, slack = chain.ending()
        try:
            _run([*lines, ending], np, scipy)
        except (ValueError, RuntimeError):
            continue
        return [*lines, ending], slack


def check(seed, **options):
    """Runs one chain on the current device. A failure shows its source.

    Returns whether it ran with no call of SciPy on the host.
    """
    lines, slack = generate(seed)
    try:
        with pf.Stream(**options), pf.profile() as profile:
            found = _run(lines, pf, pf.scipy)
            found = [np.asarray(x) for x in found[::-1]][::-1]
        *inputs, _ = expected = _run(lines, np, scipy)
        for name, got, wanted in zip("xyz", found, expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
            if name == "z" and slack and wanted.dtype.kind == "f":
                scale = max(float(abs(x).max(initial=0)) for x in (wanted, *inputs))
                np.testing.assert_allclose(got, wanted, 0, BOUNDS[wanted.itemsize] * scale)
            else:
                np.testing.assert_array_equal(got, wanted, name)
    except Exception as error:
        raise AssertionError(f"seed {seed} failed:\n\n" + "\n".join(lines)) from error
    return profile.launches > 0 and not profile.host_calls
