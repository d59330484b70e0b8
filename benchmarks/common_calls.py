"""Single calls that real programs lean on, written once for any NumPy-like module.

Each entry is (inputs, function). `inputs(s)` makes host arrays, where `s` is 1 on a GPU and 4 on a
CPU; `function(np, *arrays)` returns one array.
"""

import numpy

RNG = numpy.random.default_rng(0)


def f32(*shape):
    return RNG.standard_normal(shape, dtype=numpy.float32)


def f64(*shape):
    return RNG.standard_normal(shape)


def c64(*shape):
    return f32(*shape) + 1j * f32(*shape)


def ints(high, *shape):
    return RNG.integers(0, high, shape)


def positive_definite(n):
    a = f64(n, n)
    return (a + a.T) / 2 + 2 * n**0.5 * numpy.eye(n)


def attention(np, q, k, v):
    scores = q @ k.swapaxes(-1, -2) * 0.125
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True) @ v


def conv_layer(np, x, w):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows, w)


def laplacian_3d(np, u):
    return sum(np.roll(u, step, axis) for axis in range(3) for step in (1, -1)) - 6 * u


def scatter_add(np, index, values):
    total = np.zeros((1 << 16, *values.shape[1:]), values.dtype)
    np.add.at(total, index, values)
    return total


def masked_update(np, x, y):
    x, mask = x.copy(), x > 0
    x[mask] = x[mask] ** 2 + y[mask]
    return x


def spectral_step(np, u, k):
    return np.fft.ifft2(np.fft.fft2(u) * np.exp(-k * k)).real


N = 1 << 24
CALLS = {
    "transpose": (lambda s: (f32(8192 // s, 8192 // s),), lambda np, a: np.ascontiguousarray(a.T)),
    "symmetrise": (lambda s: (f32(8192 // s, 8192 // s),), lambda np, a: a + a.T),
    "channels_first": (
        lambda s: (f32(64 // s, 224, 224, 16),),
        lambda np, a: np.ascontiguousarray(a.transpose(0, 3, 1, 2)),
    ),
    "laplacian_3d": (lambda s: (f64(384 // s, 384, 384 // s),), laplacian_3d),
    "masked_update": (lambda s: (f32(N // s), f32(N // s)), masked_update),
    "matmul_f64": (lambda s: (f64(4096 // s, 4096 // s),) * 2, lambda np, a, b: a @ b),
    "matmul_c64": (lambda s: (c64(2048 // s, 2048 // s),) * 2, lambda np, a, b: a @ b),
    "matmul_skinny": (lambda s: (f32(8, 8192 // s), f32(8192 // s, 8192)), lambda np, a, b: a @ b),
    "matmul_gram": (lambda s: (f32(1_000_000 // s, 64),), lambda np, a: a.T @ a),
    "matmul_batched": (lambda s: (f32(65536 // s, 16, 16),) * 2, lambda np, a, b: a @ b),
    "attention": (lambda s: tuple(f32(32 // s, 2048 // s, 64) for _ in "qkv"), attention),
    "conv_layer": (lambda s: (f32(32 // s, 58, 58, 64), f32(3, 3, 64, 64)), conv_layer),
    "convolve": (lambda s: (f32(N // 4 // s), f32(255)), lambda np, a, k: np.convolve(a, k)),
    "gather_rows": (lambda s: (f32(50_000, 256), ints(50_000, 262144 // s)), lambda np, a, i: a[i]),
    "scatter_add": (lambda s: (ints(1 << 16, N // s), f32(N // s)), scatter_add),
    "scatter_add_rows": (lambda s: (ints(1 << 16, 262144 // s), f32(262144 // s, 64)), scatter_add),
    "weighted_bincount": (
        lambda s: (ints(4096, N // s), f64(N // s)),
        lambda np, i, w: np.bincount(i, weights=w),
    ),
    "histogram": (lambda s: (f64(N // s),), lambda np, a: np.histogram(a, 256, (-4, 4))[0]),
    "top_k": (
        lambda s: (f32(1024 // s, 32768),),
        lambda np, a: np.sort(np.partition(a, -10, axis=1)[:, -10:], axis=1),
    ),
    "median": (lambda s: (f32(N // s),), lambda np, a: np.median(a)),
    "median_of_stack": (lambda s: (f32(31, 1024 // s, 1024),), lambda np, a: np.median(a, axis=0)),
    "unique": (lambda s: (ints(1 << 20, N // s),), lambda np, a: np.unique(a)),
    "cumsum_columns": (lambda s: (f64(16384 // s, 1024),), lambda np, a: np.cumsum(a, axis=0)),
    "interp": (
        lambda s: (f64(N // s), numpy.sort(f64(4096)), f64(4096)),
        lambda np, x, xp, fp: np.interp(x, xp, fp),
    ),
    "fft_rows": (lambda s: (c64(4096 // s, 4096),), lambda np, a: np.fft.fft(a)),
    "fft_prime": (lambda s: (c64(4096 // s, 1009),), lambda np, a: np.fft.fft(a)),
    "rfft_3d": (lambda s: (f64(256 // s, 256, 256),), lambda np, a: np.fft.rfftn(a)),
    "spectral_step": (lambda s: (f64(2048 // s, 2048), f64(2048 // s, 2048)), spectral_step),
    "solve": (
        lambda s: (positive_definite(4096 // s), f64(4096 // s, 16)),
        lambda np, a, b: np.linalg.solve(a, b),
    ),
    "solve_batched": (
        lambda s: (f64(100_000 // s, 6, 6) + 8 * numpy.eye(6), f64(100_000 // s, 6, 1)),
        lambda np, a, b: np.linalg.solve(a, b),
    ),
    "cholesky": (lambda s: (positive_definite(4096 // s),), lambda np, a: np.linalg.cholesky(a)),
    "qr_tall": (lambda s: (f64(100_000 // s, 64),), lambda np, a: abs(np.linalg.qr(a, mode="r"))),
    "eigh_batched": (
        lambda s: (f64(100_000 // s, 3, 3),),
        lambda np, a: np.linalg.eigvalsh(a + a.swapaxes(1, 2)),
    ),
    "svd_tall": (
        lambda s: (f64(20_000 // s, 256),),
        lambda np, a: np.linalg.svd(a, full_matrices=False)[1],
    ),
}
