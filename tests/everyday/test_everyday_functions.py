"""NumPy's functions beyond the standard give NumPy's values, dtypes, shapes and errors."""

import numpy as np
import pytest
from expressions import DATA, check_descriptions, check_errors, check_values
from precision import fitted

import pyfuse_cl as pf


def test_exact_elementwise_functions():
    check_values("""
        np.fabs(v), np.rint(v / 2), np.fmod(v, w), np.heaviside(v, w), np.ldexp(v, i), np.fix(v / 4)
        np.gcd(i, 12), np.lcm(i, 12), np.divmod(i, 7), np.mod(i, 5), np.invert(i), np.absolute(i)
        np.deg2rad(v), np.rad2deg(v), np.polyval([1, 2, 3], v), np.isclose(v, w, atol=1)
        np.fmax(s, 1), np.fmin(s, 1), np.modf(s), np.isposinf(s), np.isneginf(s), np.nan_to_num(s)
        np.isclose(s, s), np.isclose(s, s[::-1], equal_nan=True), np.isclose(s, np.inf)
        np.nan_to_num(s, False, 7, 8, 9); s
        np.select([v > 3, v > 0], [w, 2], -1), np.choose(i % 3, [v, w, 5])
        np.isreal(z), np.iscomplex(z)
        np.lcm(i.astype("i1") * 3, -50), np.lcm(-128, i.astype("i1")), np.lcm(i.astype("u1"), [7])
    """)


def test_rounded_elementwise_functions():
    check_values(
        """
        np.cbrt(v), np.exp2(v), np.logaddexp2(v, w), np.sinc(v / 4), np.arctan2(v, w)
        np.float_power(w, 2.5), np.power(w, 1.5), np.angle(v), np.angle(z, deg=True)
        np.logspace(0, 2, 50), np.geomspace(-1, -1000, 50), np.hanning(50), np.blackman(50)
        """,
        ulps=8,
    )


def test_whole_array_comparisons_give_python_bools():
    check_values("""
        np.allclose(v, v + 1e-9), np.allclose(v, w), np.array_equal(v, v[1:])
        np.array_equal(s, s), np.array_equal(s, s, True), np.array_equiv(v, [1, 2])
    """)


def test_views():
    check_values("""
        np.ravel(t), np.swapaxes(t, 0, 2), np.transpose(t, (1, 0, 2)), np.rollaxis(t, 2, 1)
        np.ravel(m.T, "K"), np.ravel(m.T, "F"), np.ravel(m.T, "A"), np.atleast_3d(v, m)
        np.atleast_2d(v), np.rot90(m), np.rot90(m, -1), np.fliplr(m), np.flipud(m)
        np.diag(m, 3), np.diag(m, -30), np.diagonal(t, 1, 2, 0), np.diagonal(m, 99)
        np.split(v, [5, 2000]), np.array_split(v, 7), np.vsplit(m, [3]), np.hsplit(v, [9])
        np.lib.stride_tricks.sliding_window_view(v, 3)
        np.ravel(m)[3] = 99; np.ravel(m.T)[5] = 98; np.split(m, [2])[1][0] = 97; m
        np.shares_memory(v[::2], v[1::2]), np.may_share_memory(v[::2], v[1::2])
        np.shares_memory(v, v[5:]), np.shares_memory(v, v.copy()), np.shares_memory(z, z.imag)
    """)


def test_joins():
    check_values("""
        np.hstack([v, w, 3]), np.vstack([v, w]), np.dstack([v, w]), np.column_stack([v, w])
        np.block([[m, m], [m, m * 2]]), np.append(v, [1, 2]), np.resize(v, (50, 100))
        np.r_[v, 0, 1.5], np.r_[1:4, 7], np.c_[v, w], np.array([v, w]), np.array(v, ndmin=2)
        np.delete(v, 3), np.delete(m, [1, -1], 1), np.insert(v, -2, [7, 8]), np.insert(m, 1, 5, 1)
        np.insert(v, [4, 1], [7, 8]), np.diag(v[:40], -2), np.kron(m[:3, :5], n)
    """)


def test_grids():
    check_values("""
        np.mgrid[0:40, 1:9:2], np.ogrid[0:1:5j, 2:40], np.indices((30, 40)), np.tri(30, 40, 2)
        np.identity(33), np.fromfunction(lambda a, b: a * 2 + b, (30, 40)), np.vander(v[:50], 4)
        np.unravel_index(i + 40, (4, 5, 6)), np.ravel_multi_index((i, i), (5, 7), ("wrap", "clip"))
        m[np.ix_([1, 3], [0, 5, 2])], np.triu_indices_from(m, 1), np.ogrid[0.3:4:0.1, 1:2:50j]
    """)


def test_products():
    check_values("""
        np.dot(m, n), np.dot(v, w), np.dot(2, v), np.inner(m, m), np.outer(v[:50], w)
        np.trace(m, 1), np.matvec(t, t[:, 0]), np.vecmat(z[:, 0], z)
        np.dot(t[0].T, t), np.vdot(z, z + 1), np.cross(m[:, :3], n[:37, :3])
    """)


def test_einsum():
    check_values("""
        np.einsum("ij,jk", m, n), np.einsum("ij,jk->ki", m, n), np.einsum(m, [0, 1], n, [1, 2])
        np.einsum("ii", m[:, :37]), np.einsum("ii->i", m[:, :37]), np.einsum("kji", t)
        np.einsum("ijk->j", t), np.einsum("...j,...j->...", m, m[:1]), np.einsum(",i", 2, v)
        np.einsum("bij,bkj->bik", t, t), np.einsum("ij,jk,lk->il", m, n, n)
        np.einsum("ij,j->i", m, n[:1, 0]), np.einsum("ij,kj", z, z)
    """)


def test_a_contraction_is_one_kernel_and_stores_only_its_result():
    x = pf.asarray(DATA["t"])
    with pf.profile() as p:
        pf.flush(result := pf.einsum("bij,bkj->bik", x, x))
    assert p.launches == 1
    assert p.peak_bytes < 2 * result.nbytes


def test_convolutions():
    check_values("""
        np.convolve(v, w[:4]), np.convolve(w[:4], v, "same"), np.convolve(v, w[:4], "valid")
        np.correlate(v, w[:4], "same"), np.correlate(w[:4], v, "same"), np.convolve(w, s[2:5])
    """)


def test_calculus():
    check_values(
        """
        np.gradient(m), np.gradient(m, 0.5, axis=1, edge_order=2), np.cumsum(m)
        np.gradient(m, n[:, 0].cumsum(), axis=1, edge_order=2), np.trapezoid(m, n[:, 0])
        np.unwrap(m * 2)
        """,
        ulps=16,
    )


def test_moments():
    check_values(
        """
        np.cov(m), np.corrcoef(m), np.cov(m, fweights=n[:, 0], aweights=n[:, 1])
        np.average(m, 1, n[:, 0], returned=True), np.ptp(m, 1)
        """,
        ulps=16,
    )


def test_reductions_that_skip_nan():
    check_values(
        """
        np.nanargmax(g, 1), np.nanargmin(g, 1), np.nancumsum(g, 1)
        g[3] = np.nan; np.nansum(g, 1), np.nanmax(g, 1), np.nanmin(g, 1), np.nanmean(g, 1)
        g[3, 1:] = np.nan; np.nanstd(g, 1, ddof=1), np.nanprod(g[:, :5], 1)
        """,
        ulps=8,
    )


def test_writes():
    check_values("""
        np.copyto(v, w, where=v > 0); np.putmask(w, i > 0, [1, 2]); v, w
        np.fill_diagonal(m, 0); np.fill_diagonal(n, [1, 2], wrap=True); m, n
        np.place(v, i > 0, [1, 2, 3]); np.put(w, [0, -1], [7]); v, w
        np.extract(i > 0, v)
    """)


def test_dtypes_and_shapes_of_rarer_calls():
    check_descriptions("""
        np.array(3), np.array([1.5, 2], ndmin=3), np.zeros([2, 3]), np.ascontiguousarray(m[0, 0])
        np.shape(t), np.ndim([v, v]), np.size(t, 1), np.shape(3), np.shape([]), np.iscomplexobj(z)
        np.isscalar(v[0]), np.isscalar(v), np.copy(v[0]), np.atleast_1d(v[0], 2), np.ravel(v[0])
        np.sinc(0), np.nan_to_num(v[0]), np.nan_to_num(z), np.deg2rad(i), np.lcm(4, 6), np.angle(i)
        np.isclose(1, 1.0), np.isclose(i, 2), np.isclose(z, z), np.polyval(v[:3], 2), np.modf(i)
        np.nanmax(g), np.nanmean(i), np.nanvar(g, 0, keepdims=True), np.nanmin(t, (0, 1))
        np.nansum(z), np.nanmean(z), np.nanvar(z), np.nancumprod(g), np.nanargmax(g)
        np.cov(v), np.cov(v, w), np.cov(m, rowvar=False), np.corrcoef(v), np.cov(z), np.corrcoef(z)
        np.cov(m[:1], rowvar=False), np.average(i), np.average(v, weights=w), np.average(t, (0, 1))
        np.gradient(i), np.gradient(v, 2), np.gradient(t, 1, 2, 3), np.gradient(v, w)
        np.einsum("i,i", i, v), np.einsum("i->", i > 0), np.einsum("i,j", v[:0], w), np.kron(2, i)
        np.einsum("i,i", v, v, dtype=widest), np.einsum("ij,ij,ij", *[g.astype("f2")] * 3)
        np.inner(t, t), np.inner(v, 2), np.dot(t, t[0, 0]), np.convolve(i, [1, 2])
        np.convolve(z[0], v), np.tril_indices_from(m), np.diag_indices_from(m[:, :37])
        np.mgrid[:3], np.mgrid[0:1:0.25, :2], np.ogrid[:2, :3], np.r_[0:1:3j, i], np.c_[m, m[:, 0]]
        np.block([v, 1]), np.block([[1, 2], [3, 4]]), np.diagflat(m[:2, :2]), np.diag(v[:0])
        np.apply_along_axis(np.sum, 1, t), np.apply_along_axis(np.diag, 1, t), np.dsplit(t, 13)
        np.delete(m, slice(2, 9)), np.insert(m, [1], [[2]], 0), np.insert(m, 0, m[0], 0)
        np.hamming(1), np.diag_indices(3), np.unravel_index(v.argmax(), (3001, 1)), np.unwrap(i)
    """)


def test_bad_arguments_raise_numpys_kind_of_error():
    check_errors("""
        np.einsum("ij,jk", m, m)
        np.einsum("ii", m)
        np.einsum("i", m)
        np.einsum("ij->k", m)
        np.einsum("...i->i", m)
        np.einsum("i,i", v)
        np.einsum("i$", m)
        np.dot(m, m)
        np.split(v, 2)
        np.array_split(v, 0)
        np.vstack([v, m])
        np.hstack([])
        np.block([[v], v])
        np.diag(t)
        np.diagonal(v)
        np.diagonal(m)[0] = 1; m
        np.delete(v, 3001)
        np.insert(v, 3002, 1)
        np.convolve(v, [])
        np.convolve(v, w, "half")
        np.gradient(v[:1])
        np.gradient(m, v, axis=0)
        np.average(m, weights=n[:, 0])
        np.average(s, weights=np.zeros(7))
        np.cov(t)
        np.nanargmax(s[-1:])
        np.unravel_index([99], (2, 2))
        np.choose([2], [1, 2])
        np.select([v], [v])
        np.copyto(i, 1.5)
        np.fill_diagonal(v, 1)
        np.geomspace(0, 1)
    """)


def test_a_vectorized_python_function_counts_as_a_host_call():
    with pf.profile() as p:
        result = pf.vectorize(max)(pf.asarray([1, 5]), 3)
    assert (type(result), result.tolist(), p.host_calls) == (pf.Array, [3, 5], 1)


def test_the_older_random_functions_draw_from_one_seeded_generator():
    pf.random.seed(7)
    drawn = [pf.random.rand(30, 40), pf.random.randn(1200), pf.random.randint(3, 9, 1200)]
    rng = pf.random.default_rng(7)
    expected = [rng.random((30, 40)), rng.standard_normal(1200), rng.integers(3, 9, 1200)]
    pf.flush(*drawn, *expected)
    assert [x.tolist() for x in drawn] == [x.tolist() for x in expected]
    assert pf.random.RandomState(7).rand().shape == ()


def test_files_hold_what_numpy_would_write(tmp_path):
    x = pf.asarray(fitted(DATA["m"]))
    with pf.profile() as p:
        np.save(tmp_path / "a.npy", x)
        pf.savetxt(tmp_path / "a.txt", x)
        pf.savez(tmp_path / "a.npz", x=x)
        loaded = [pf.load(tmp_path / "a.npy"), pf.loadtxt(tmp_path / "a.txt")]
    assert p.host_calls == 5
    assert [type(found) for found in loaded] == [pf.Array] * 2
    with np.load(tmp_path / "a.npz") as archive:
        for found in (*loaded, archive["x"]):
            np.testing.assert_array_equal(found, DATA["m"])


@pytest.mark.parametrize("joiner", [pf.r_, pf.c_])
def test_a_joined_integer_must_fit_the_dtype(joiner):
    with pytest.raises(OverflowError):
        joiner[pf.ones(1, "u1"), 300]
