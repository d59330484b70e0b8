"""Each function that a lifted loop knows gives NumPy's types, bits and layout."""

import pytest
from lifting import lifted

SETUP = """
import itertools
from scipy.stats import norm
rng = np.random.default_rng(2)
a, b, m = rng.normal(size=23), rng.uniform(0.5, 2, 23), rng.normal(size=(6, 7))
f, cube, k = np.asfortranarray(m), rng.normal(size=(5, 6, 6)), rng.integers(0, 6, 40)
s, z, zero, log = m @ m.T, a + 1j * b, np.array(1.5), []
rows, out, tally = [a[:3], b[:3], a[5:8]], np.zeros(23), np.zeros((6, 6))
for i in range(2, {turns}):
    x = i / 7 - 1
    a *= 1.01
    log.append(({expressions},))
"""
CASES = [
    "np.where(x > 0, x, 0), np.asarray(x) ** 2, np.array(i), zero * a, np.zeros_like(x), -zero",
    "float(zero), np.exp(zero), np.sum(np.where(i > 3, 1.5, x)), zero.astype(int), 2**zero, zero",
    "np.array([zero, x]), math.sin(zero), np.full((2, 23), a), np.array(a, copy=True)",
    "np.arange(i, dtype=float)",
    "np.arange(1, i, 2, dtype=np.int32), np.linspace(0, i, 5, dtype=int)",
    "np.eye(3, i, 1), np.identity(2, int), np.diag(a[:3], -1)",
    "np.sqrt(np.diag(s)), s.diagonal().sum()",
    "np.triu(m, 1), np.tril(f), np.meshgrid(a[:i], k[:3]), np.meshgrid(a, b, indexing='ij')",
    "np.tile(a, 2), np.tile(a, (i, 1)), np.tile(m, (2, 3)), np.tile(x, i), np.atleast_2d(a)",
    "np.take(a, k), m.take(i % 6, 0), np.take(a, k + 20, mode='wrap'), np.insert(a, i, x)",
    "np.unravel_index(m.argmax(), m.shape), np.fft.fftshift(a), np.fft.ifftshift(m)",
    "np.repeat(a[:3], k[:3]), np.repeat(m, 2, axis=1), np.repeat(x, i), np.delete(a, k[:3])",
    "np.delete(m, 2, axis=1), np.delete(m, [0, 3], 0), np.delete(a, -i), np.copyto(out, a)",
    "np.expand_dims(m, 1), m[:, None, :1].squeeze(), np.squeeze(m[:1], 0), a[:1].squeeze()",
    "np.concatenate(rows), np.vstack(rows), np.stack(rows), np.hstack(rows), np.concatenate(m)",
    "np.clip(a, 0, 1, out=out).copy(), a.clip(min=0), np.round(i, 2), np.round(a, 12)",
    "np.divide(b, a, out=np.zeros(23), where=a > 0), np.finfo(float).eps, np.sinc(a), np.sinc(0)",
    "np.nan_to_num(np.log(a) / (k[:23] - 2)), np.nan_to_num(x), np.polyval(b[:4], a)",
    "np.polyval([1, 2], x), np.fill_diagonal(tally, a[:6])",
    "np.add.reduce(m), np.maximum.reduce(rows)",
    "np.add.at(out, k, x), np.subtract.at(tally, (k[:23], k[1:24]), a)",
    "norm.pdf(x), norm.pdf(a, x, 2), norm.logpdf(a, loc=1, scale=b), norm.logpdf(i, 0.5, 0.3)",
    "np.inner(a, b), np.vdot(m, f), np.cross(m[:, :3], a[:3]), np.kron(m, s), np.kron(a, k)",
    "cube @ m, m.T @ cube, np.matmul(cube, cube), np.linalg.matrix_power(s / 9, i - 1)",
    "np.linalg.cholesky(s), np.linalg.eigvalsh(s * x)",
    "[*np.linalg.eigh(s)], np.linalg.norm(m, 'fro')",
    "np.convolve(a, b[:i]), np.convolve(k[:i], a, 'same'), np.correlate(a, b[:i])",
    "np.correlate(a, a, 'full'), np.convolve(a[::-1], b[:i], mode='valid')",
    "np.fft.fft(a), np.fft.ifft(z[:i]), np.fft.rfft(a[:i]), np.fft.irfft(z), np.fft.irfft(z, i)",
    "np.fft.fft2(m), np.fft.ifft2(f), np.fft.irfft2(np.fft.rfft2(m)), np.fft.fft(m, axis=0)",
    "np.fft.fftfreq(i, 0.3), np.fft.rfftfreq(i), np.ptp(m, axis=0), np.nansum(np.log(a))",
    "np.average(a, weights=b), np.average(m, 0, b[:6]), np.average(m, axis=1, weights=k[:7])",
    "np.nanmean(np.log(a)), np.cov(m), np.cov(a, b), np.cov(m, rowvar=False), np.corrcoef(a, b)",
    "np.median(a[:i]), np.median(m, axis=0), np.median(k), np.percentile(a, 5 * i)",
    "np.percentile(k, [2.5, 50]), np.quantile(m, 0.3, axis=1), np.quantile(a, 1.0)",
    "m.cumsum(1), np.cumsum(f, axis=0), np.cumprod(b), np.cumsum(a > 0), np.maximum.accumulate(a)",
    "np.diff(a, 2), np.diff(m, axis=0), np.diff(a > 0), np.gradient(a, x + 9), np.gradient(m)",
    "np.gradient(f, 0.1, axis=1), np.trapezoid(a, b)",
    "np.trapezoid(m, dx=x), np.count_nonzero(m > 0, 1)",
    "cube.argmax(0), cube.argmin(1), np.argmax(cube, axis=2), np.searchsorted(b.cumsum(), m * 9)",
    "np.digitize(x, [-1, 0, 1]), np.digitize(a, [-1, 0, 1], True), np.isin(k, [1, i])",
    "np.bincount(k), np.bincount(k[:23], a, minlength=i), np.unique(k, return_counts=True)",
    "np.histogram(a, i), np.histogram(k, [0, 2, 5]), np.histogram(a, 9, (-1, 1), density=True)",
    "np.argsort(k), np.argsort(k * x, kind='stable'), np.sort(f, 0), m.argsort(axis=0), np.sort(k)",
    "np.unique(a.round()[a > 0]), np.interp(m, b.cumsum() - 3, a, left=0, right=x)",
    "math.prod(v for v in b[:i]), math.comb(i, 3)",
    "math.gcd(i, -12), math.isclose(x, 0, abs_tol=0.2)",
    "list(itertools.combinations(range(i), 2)), list(itertools.product(k[:2], [x, 1], repeat=2))",
    "list(np.ndenumerate(f[:2])), math.trunc(x)",
    "np.array(a, ndmin=2).T, np.array([x, 1], ndmin=2), np.size(m, 1), np.ravel(zero)",
    "np.r_[0, a, x], np.r_[k, [i]], np.c_[a, b], np.c_[m, k[:6]], s[np.ix_(k[:2], [0, 3])]",
    "np.nanmax(np.log(a)), np.nanmin(m, axis=0), np.linalg.inv([[i, 1], [0, 2]])",
    "np.linalg.pinv(m * x), np.linalg.pinv(s + 1j), [*np.linalg.qr(m.T)], [*np.linalg.qr(m)]",
    "np.linalg.eigvals(s + (i % 2) * cube[0]), [*np.linalg.eig(s + (i % 2) * cube[0])]",
]  # fmt: skip


def check(expressions, turns=18):
    found = lifted(SETUP.format(expressions=expressions, turns=turns), hot=1e-12)
    assert not found.state["(raised)"] and found.is_wholly_lifted


@pytest.mark.parametrize("expressions", CASES)
def test_functions_give_what_numpy_gives(expressions):
    check(expressions)


def test_lists_are_printed_as_they_were():
    assert lifted("""
xs, table = [1.5], [[0, "a"]]
for i in range(9):
    xs.append(np.int64(i))
    table[0][0] += 1
    print(xs, f"{table}")""").is_wholly_lifted
