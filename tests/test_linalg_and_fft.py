"""`linalg` and `fft` against NumPy's, and where each function runs."""

import numpy as np
import pytest
from precision import fitted

import pyfuse_cl as pf


def normal(*shape, dtype="float64"):
    parts = np.random.default_rng(sum(shape)).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def check(function, *hosts, host_calls):
    """Compares the list that `function(xp, *arrays)` gives, and counts its host calls."""
    hosts = list(map(fitted, hosts))
    arrays = [pf.asarray(host) for host in hosts]
    with pf.profile() as profile:
        actual = function(pf, *arrays)
        pf.flush(*actual)
    assert profile.host_calls == host_calls
    for number, (ours, expected) in enumerate(zip(actual, function(np, *hosts), strict=True)):
        assert type(ours) is pf.Array
        expected = fitted(expected)
        exact = expected.dtype.kind not in "fc"
        tolerance = 0 if exact else 64 * np.finfo(expected.dtype).eps * abs(expected).max(initial=0)
        np.testing.assert_allclose(
            np.asarray(ours), expected, 0, tolerance, err_msg=f"result {number}", strict=True
        )


def test_every_name_of_numpys_is_there():
    assert set(np.linalg.__all__) <= set(pf.linalg.__all__)
    assert set(np.fft.__all__) <= set(pf.fft.__all__)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_products_run_on_the_device(dtype):
    def products(xp, stack, vectors):
        la = xp.linalg
        return [
            la.cross(vectors, vectors[::-1]),
            la.cross(vectors.T, vectors.T[:, :1], axis=0),
            la.diagonal(stack, offset=-3),
            la.diagonal(stack, offset=99),
            la.trace(stack, offset=2),
            la.outer(vectors[:, 0], vectors[:9, 1]),
            la.matrix_power(stack, 0),
            la.matrix_power(stack, 3),
            la.multi_dot([stack[0, 0], stack[0], stack[1]]),
        ]

    check(products, normal(2, 40, 40, dtype=dtype), normal(1500, 3, dtype=dtype), host_calls=0)


def test_multi_dot_never_forms_the_large_product():
    column, row = pf.ones((3000, 1)), pf.ones((1, 3000))
    result = pf.linalg.multi_dot([column, row, column])
    assert "3000, 3000" not in str(pf.explain(result))
    np.testing.assert_array_equal(np.asarray(result), np.full((3000, 1), 3000.0))


@pytest.mark.parametrize("dtype", ["int32", "complex64"])
def test_norms_run_on_the_device(dtype):
    def norms(xp, x):
        la = xp.linalg
        return [
            la.norm(x),
            *[la.norm(x, order, axis=2) for order in (None, 0, 1, 3, np.inf, -np.inf)],
            *[la.matrix_norm(x, ord=order) for order in ("fro", 1, -np.inf)],
            la.norm(x, np.inf, axis=(2, 0), keepdims=True),
            la.vector_norm(x, axis=(0, 2), keepdims=True),
            la.vector_norm(x[:, :0], ord=np.inf),
        ]

    check(norms, normal(3, 20, 300, dtype=dtype), host_calls=0)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_what_stays_with_lapack_is_one_host_call_each(dtype):
    def factorisations(xp, x, positive):
        la = xp.linalg
        return [
            la.cholesky(positive, upper=True),
            *la.eig(x),
            *la.eigh(positive),
            *la.qr(x),
            *la.slogdet(x),
            *la.svd(x[:4], full_matrices=False),
            *la.lstsq(x[:, :3], x[0]),
            *[f(x) for f in (la.cond, la.det, la.eigvals, la.inv, la.pinv, la.svdvals)],
            la.eigvalsh(positive),
            la.matrix_rank(x, rtol=0.3),
            la.solve(positive, x),
            la.qr(x, mode="r"),
            la.matrix_power(positive, -1),
            la.tensorinv(x.reshape(6, 2, 3), 1),
            la.tensorsolve(x.reshape(6, 2, 3), x[0]),
            la.norm(x, "nuc", keepdims=True),
        ]

    x = normal(6, 6, dtype=dtype)
    check(factorisations, x, x @ x.conj().T + np.eye(6, dtype=dtype), host_calls=13)


def test_bad_input_raises_numpys_errors():
    square = pf.zeros((2, 2))
    for error, refused in (
        (pf.linalg.LinAlgError, lambda: pf.linalg.inv(square)),
        (pf.linalg.LinAlgError, lambda: pf.linalg.matrix_power(square[0], 2)),
        (ValueError, lambda: pf.linalg.cross(square, square)),
        (ValueError, lambda: pf.linalg.outer(square, square)),
        (ValueError, lambda: pf.linalg.norm(square, 3)),
        (ValueError, lambda: pf.linalg.norm(square[0], "fro")),
        (ValueError, lambda: pf.linalg.diagonal(square).__setitem__(0, 1)),
        (ValueError, lambda: pf.fft.fftfreq(2.5)),
        (ValueError, lambda: pf.fft.fft(square, norm="sideways")),
    ):
        with pytest.raises(error):
            refused()


def test_each_transform_runs_on_the_device():
    def transforms(xp, x):
        lines = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        several = [f"{name}{rank}" for name in lines[:4] for rank in "2n"]
        return [
            *[getattr(xp.fft, name)(x, 12, 1, "ortho") for name in lines],
            *[getattr(xp.fft, name)(x) for name in several],
        ]

    check(transforms, normal(3, 10, 64, dtype="float32"), host_calls=0)


def test_shifts_and_frequencies_run_on_the_device():
    def helpers(xp, z):
        return [
            xp.fft.fftshift(z),
            xp.fft.ifftshift(z, axes=0),
            *[f(n, 0.1) for f in (xp.fft.fftfreq, xp.fft.rfftfreq) for n in (1000, 1001)],
        ]

    check(helpers, normal(33, 50, dtype="complex64"), host_calls=0)
