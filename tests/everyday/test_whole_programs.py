"""Programs in the style that people write for NumPy give the same answers, unchanged."""

import numpy
import pytest
from precision import fitted, has_float64

import pyfuse_cl as pf

POINTS = fitted(numpy.random.default_rng(1).normal(size=(600, 3)))


def k_means(np):
    points = np.array(POINTS)
    centres = points[:4].copy()
    for _ in range(3):
        distances = np.linalg.norm(points[:, np.newaxis] - centres, axis=2)
        labels = distances.argmin(axis=1)
        moved = np.array([points[labels == k].mean(axis=0) for k in range(len(centres))])
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres, np.bincount(labels)


def softmax_regression(np):
    x = np.c_[np.ones(len(POINTS)), POINTS].astype(np.float32)
    labels = (x[:, 1] > 0).astype(int) + (x[:, 2] > 0)
    weights, losses = np.zeros((x.shape[1], int(labels.max()) + 1)), []
    for _ in range(3):
        scores = np.exp(x.dot(weights))
        scores /= np.sum(scores, axis=1, keepdims=True)
        losses.append(-np.log(scores[range(len(x)), labels]).mean())
        scores[np.arange(len(x)), labels] -= 1
        weights -= np.float32(0.5) * np.dot(x.T, scores) / len(x)
    return weights, np.array(losses), round(max(losses), 6)


def conjugate_gradient(np):
    n = 40
    matrix = np.diag(np.full(n, 4.0)) - np.eye(n, k=1) - np.eye(n, k=-1)
    x, residual = np.zeros(n), np.sin(np.linspace(0, np.pi, n)) + 1
    direction, size = residual.copy(), np.inner(residual, residual)
    while np.sqrt(size) > 1e-3:
        pushed = matrix @ direction
        step = size / np.dot(direction, pushed)
        x += step * direction
        residual -= step * pushed
        previous, size = size, residual.dot(residual)
        direction = residual + size / previous * direction
    return (x,)


def mandelbrot(np):
    y, x = np.ogrid[-1.4:1.4:40j, -2:0.8:50j]
    z = c = x + y * 1j
    escaped = 5 + np.zeros(z.shape, dtype=int)
    with np.errstate(over="ignore"):
        for step in range(5):
            z = z**2 + c
            outside = abs(z) > 2
            escaped[outside & (escaped == 5)] = step
            z[outside] = 2
    return (escaped,)


def price_history(np):
    prices = 100 * np.exp(np.cumsum(np.ravel(POINTS) / 100))
    smooth = np.convolve(prices, np.ones(20) / 20, mode="valid")
    drawdown = 1 - prices / np.maximum.accumulate(prices)
    slope, _ = np.polyfit(np.arange(smooth.size), smooth, 1)
    return drawdown[np.argmax(drawdown)], slope, np.diff(np.log(prices)).std(ddof=1)


@pytest.mark.parametrize(
    "program", [k_means, softmax_regression, conjugate_gradient, mandelbrot, price_history]
)
def test_a_program_runs_unchanged(program):
    tolerances = (1e-10, 1e-13) if has_float64() else (1e-4, 1e-6)
    for actual, expected in zip(program(pf), program(numpy), strict=True):
        assert type(actual) is pf.Array
        numpy.testing.assert_allclose(
            numpy.asarray(actual), fitted(numpy.asarray(expected)), *tolerances, strict=True
        )
