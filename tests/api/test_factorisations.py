"""Factorisations on the device, whose residuals are held to ten times LAPACK's."""

import itertools

import numpy as np
import pytest
import targets
from numpy_checks import assert_described_alike
from precision import need_dtype

import pyfuse_cl as pf
from benchmarks.fourier_accuracy import normal

EPS = np.finfo(float).eps
KINDS = ["plain", "ill-conditioned", "graded", "huge", "tiny", "singular"]


@pytest.fixture(autouse=True)
def float64():
    need_dtype("f8")


@pytest.fixture
def gpu():
    with pf.Stream(targets.imposed(targets.SMALL_GPU)):
        yield


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def matrices(shape, dtype, kinds=KINDS):
    """One of each kind."""
    found = normal((len(kinds), *shape), dtype)
    for kind, x in zip(kinds, found, strict=True):
        if kind == "ill-conditioned":
            u, s, v = np.linalg.svd(x, full_matrices=False)
            x[...] = u * np.logspace(0, -13, len(s)) @ v
        elif kind == "graded":
            x *= np.logspace(-40, 40, shape[0])[:, None] * np.logspace(30, -30, shape[1])
        elif kind == "singular":
            x[:, -1], x[:, 0] = x[:, shape[1] // 2], 0
        x *= {"huge": 1e250, "tiny": 1e-250}.get(kind, 1)
    return found


def on_device(name, *hosts, host_calls=0, **options):
    """Our results and NumPy's, as tuples."""
    arrays = list(map(pf.asarray, hosts))
    with pf.profile() as profile:
        ours = getattr(pf.linalg, name)(*arrays, **options)
        ours = ours if isinstance(ours, tuple) else (ours,)
        pf.flush(*ours)
    assert profile.host_calls == host_calls and profile.launches > 0
    theirs = getattr(np.linalg, name)(*hosts, **options)
    theirs = theirs if isinstance(theirs, tuple) else (theirs,)
    for own, other in zip(ours, theirs, strict=True):
        assert_described_alike(own, np.array(other, order="C"))
    return tuple(map(np.asarray, ours)), theirs


def assert_as_small(residuals, ours, theirs):
    """`residuals` gives pairs of a difference and what it is relative to, for each matrix."""
    for own, other in zip(residuals(*ours), residuals(*theirs), strict=True):
        own, other = (
            abs(gap).max((-1, -2)) / abs(scale).max((-1, -2)) for gap, scale in (own, other)
        )
        assert (own <= 10 * np.maximum(other, EPS / 2)).all(), (own, other)


def orthonormal(q):
    identity = np.eye(q.shape[-1])
    return adjoint(q) @ q - identity, identity


def check_solving(n, dtype):
    a, b = matrices((n, n), dtype, KINDS[:-1]), normal((n, 3), dtype)
    assert_as_small(lambda x: [(a @ x - b, abs(a) @ abs(x))], *on_device("solve", a, b))
    assert_as_small(lambda x: [(a @ x - np.eye(n), abs(a) @ abs(x))], *on_device("inv", a))
    ours, theirs = on_device("slogdet", matrices((n, n), dtype, ["plain", "huge", "singular"]))
    np.testing.assert_allclose(ours, theirs, 1e-11, 1e-11)


def check_cholesky(n, dtype):
    x = matrices((n, n + 2), dtype, ["plain"] * 3)
    x[1] *= np.logspace(-100, 100, n)[:, None]
    x[2] = np.linalg.qr(x[2, :, :n])[0] * np.logspace(0, -6, n) @ np.eye(n, n + 2)
    a, unread = x @ adjoint(x), np.triu(np.full((n, n), np.nan), 1)
    ours, theirs = on_device("cholesky", a + unread)
    assert_as_small(lambda lower: [(lower @ adjoint(lower) - a, a)], ours, theirs)
    (upper,), _ = on_device("cholesky", a + unread.T, upper=True)
    assert not np.triu(ours[0], 1).any()
    assert_as_small(lambda u: [(adjoint(u) @ u - a, a)], (upper,), (adjoint(theirs[0]),))


@pytest.mark.parametrize("check", [check_solving, check_cholesky])
@pytest.mark.parametrize(
    ("n", "dtype"), [(1, "f8"), (3, "c16"), (6, "f8"), (20, "c16"), (32, "f8")]
)
@pytest.mark.sampled(3)
def test_small_square_matrices(device, check, n, dtype):
    check(n, dtype)


@pytest.mark.parametrize("check", [check_solving, check_cholesky])
@pytest.mark.parametrize(("n", "dtype"), [(33, "c16"), (150, "f8")])
@pytest.mark.sampled(2)
def test_large_matrices_are_blocked_on_a_gpu(gpu, check, n, dtype):
    check(n, dtype)


@pytest.mark.parametrize("mode", ["reduced", "complete"])
@pytest.mark.parametrize(("shape", "dtype"), [((3, 3), "f8"), ((30, 7), "c16"), ((5, 21), "f8")])
def test_qr_has_numpys_signs(device, shape, dtype, mode):
    a = matrices(shape, dtype)
    ours, theirs = on_device("qr", a, mode=mode)
    assert_as_small(lambda q, r: [(q @ r - a, a), orthonormal(q)], ours, theirs)
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(own[0], other[0], atol=1e-12)


@pytest.mark.parametrize(("n", "dtype"), [(1, "f8"), (3, "f8"), (4, "c16"), (16, "f8")])
def test_eigenvalues_ascend_and_their_vectors_are_orthonormal(device, n, dtype):
    x = matrices((n, n), dtype)
    a = x + adjoint(x)
    a[-1] = np.ones((n, n))
    ours, theirs = on_device("eigh", np.triu(a), UPLO="U")
    assert_as_small(lambda w, v: [(a @ v - v * w[:, None], a), orthonormal(v)], ours, theirs)
    (values,), _ = on_device("eigvalsh", np.tril(a))
    assert (abs(values - theirs[0]).max(1) <= 8 * n * EPS * abs(theirs[0]).max(1)).all()


def check_svd(a, host_calls=0, **options):
    def residuals(u, s, v):
        product = u[..., : s.shape[-1]] * s[..., None, :] @ v[..., : s.shape[-1], :]
        return [(product - a, a), orthonormal(u), orthonormal(adjoint(v))]

    ours, theirs = on_device("svd", a, host_calls=host_calls, **options)
    assert_as_small(residuals, ours, theirs)
    (values,), _ = on_device("svdvals", a, host_calls=host_calls)
    assert (abs(values - theirs[1]).max(-1) <= 50 * EPS * theirs[1].max(-1)).all()


@pytest.mark.parametrize(("shape", "dtype"), [((3, 3), "f8"), ((9, 4), "c16"), ((16, 25), "f8")])
@pytest.mark.sampled(2)
def test_singular_values_descend_and_their_vectors_are_complete(device, shape, dtype):
    check_svd(matrices(shape, dtype), full_matrices=dtype == "c16")


def test_tall_matrices_are_cut_into_pieces_on_a_gpu(gpu):
    a, b = matrices((3001, 9), "f8"), normal((3001, 2), "f8", 1)
    assert_as_small(lambda q, r: [(q @ r - a, a), orthonormal(q)], *on_device("qr", a))
    check_svd(a[0], 1, full_matrices=False)
    check_svd(a[-1].T, 1, full_matrices=False)
    for system in ((a[0], b), (a[-1], b[:, 0])):
        for own, other in zip(*on_device("lstsq", *system, host_calls=1), strict=True):
            np.testing.assert_allclose(own, other, 1e-10, 1e-12)


@pytest.mark.parametrize("dtype", ["f4", "i2", "c8"])
def test_narrow_dtypes_are_worked_in_float64_and_stacks_broadcast(dtype):
    a = normal((2, 1, 4, 4), "c16") * 9 if dtype == "c8" else normal((2, 1, 4, 4), "f8") * 9
    a = a.astype(dtype)
    for name, *hosts in [("solve", a, a[:, 0]), ("solve", a, a[0, 0, 0]), ("det", a[1, 0].T)]:
        (ours,), (theirs,) = on_device(name, *hosts)
        np.testing.assert_allclose(ours, theirs, 1e-7, 1e-13)


def test_nan_stays_in_its_matrix(device):
    x = normal((3, 5, 5), "f8")
    a = x @ adjoint(x)
    a[1, 2, 2] = np.nan
    for name in ("inv", "det", "cholesky"):
        found = np.asarray(getattr(pf.linalg, name)(pf.asarray(a))).reshape(3, -1)
        assert np.isnan(found).any(1).tolist() == [False, True, False], name
    assert np.isnan(np.asarray(pf.linalg.qr(a, "r"))).any((1, 2)).tolist() == [False, True, False]
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        pf.linalg.svd(a)


def outcome(function, a):
    try:
        found = function(a)
    except np.linalg.LinAlgError as error:
        return str(error)
    return [np.asarray(own) for own in (found if isinstance(found, tuple) else [found])]


def assert_like_numpy_when_spoilt(name, base, places, values=(np.nan, np.inf)):
    for place, value in itertools.product(places, values):
        a = np.array([base, np.eye(len(base))])
        a[0][place] = value
        with pf.profile() as profile, np.errstate(all="ignore"):
            ours = outcome(getattr(pf.linalg, name), pf.asarray(a))
            theirs = outcome(getattr(np.linalg, name), a)
        assert profile.launches and (name.startswith("eig") or not profile.host_calls)
        assert isinstance(ours, str) == isinstance(theirs, str), (place, value, ours, theirs)
        for own, other in () if isinstance(ours, str) else zip(ours, theirs, strict=True):
            own, other = (abs(own), abs(other)) if name == "eigh" else (own, other)
            np.testing.assert_allclose(own, other, 1e-9, 1e-12, err_msg=f"{value} at {place}")


@pytest.mark.parametrize("name", ["det", "slogdet", "inv", "cholesky", "qr", "eigh", "eigvalsh"])
def test_a_matrix_that_is_not_finite_gives_numpys_values_or_its_error(device, name):
    x, places = normal((3, 3), "f8"), list(np.ndindex(3, 3))
    if name == "qr":  # How far a NaN spreads from below the diagonal depends on LAPACK's version.
        assert_like_numpy_when_spoilt(name, np.eye(3), [(i, j) for i, j in places if i <= j])
        return
    for base in (x @ x.T + np.eye(3), np.eye(3), np.zeros((3, 3))):
        assert_like_numpy_when_spoilt(name, base, places)


@pytest.mark.parametrize("name", ["det", "slogdet", "cholesky"])
def test_nan_passes_from_block_to_block(gpu, name):
    assert_like_numpy_when_spoilt(name, np.eye(40), [(1, 1), (35, 35), (35, 1)], [np.nan])


def test_nan_is_not_taken_for_a_singular_matrix(gpu):
    for n, dtype in ((3, "c16"), (40, "f8")):
        a = np.eye(n, dtype=dtype) * np.ones((2, 1, 1))
        a[0, 1, 1] = np.nan
        (ours,), _ = on_device("solve", a, np.ones(n))
        assert np.isnan(ours[0, 1]) and (ours[1] == 1).all()


@pytest.mark.parametrize(("name", "message"), [("inv", "Singular"), ("cholesky", "not positive")])
def test_errors_come_at_the_call_or_under_jit_with_the_result(name, message):
    function, good = getattr(pf.linalg, name), np.eye(3) * np.ones((4, 1, 1))
    bad = good * [[[1]], [[1]], [[0]], [[1]]]
    with pf.profile() as profile, pytest.raises(np.linalg.LinAlgError, match=message):
        function(pf.asarray(bad))
    assert profile.bytes_to_host == 1
    jitted = pf.jit(lambda a: function(a) * 2)
    results = [jitted(pf.asarray(a)) for a in (good, good, bad, good)]
    with pytest.raises(np.linalg.LinAlgError, match=message):
        np.asarray(results[2])
    np.testing.assert_array_equal(np.asarray(results[3]), good * 2)


def test_a_cpu_lends_lapack_its_memory():
    host = normal((200, 200), "f8")
    a = pf.asarray(host, device=targets.imposed(targets.CPU)) * 2
    with pf.profile() as profile:
        inverse = pf.linalg.inv(a.T)
    assert (profile.host_calls, profile.bytes_to_host) == (1, 0)
    a += 1
    np.testing.assert_array_equal(np.asarray(inverse), np.linalg.inv(host.T * 2))
    np.testing.assert_array_equal(np.asarray(a), host * 2 + 1)
