"""Complex arrays against NumPy's."""

import dataclasses
import itertools
import pickle

import numpy as np
import pytest
import targets
from numpy_checks import DTYPES, assert_matches, assert_recorded_alike, assert_same_results, numbers
from precision import held, need_dtype

import pyfuse_cl as pf
from pyfuse_cl.handle import elementwise
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.ops import OPS
from pyfuse_cl.runtime import find_device, queue_of, with_target


def whole(shape, dtype="complex64", seed=0):
    """Gaussian integers, whose sums and products are exact."""
    return (numbers(shape, seed=seed) + 1j * numbers(shape, seed=seed + 100)).astype(dtype)


def awkward(dtype):
    """Every pair of special parts, then ordinary numbers of many sizes."""
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_normal, 1e-20, 1e-5, 0.3, 0.7, 1, 1.5, 4, 30, 89, 711, 1e20]
    sizes = np.array([*sizes, limits.max, np.inf], limits.dtype)
    parts = np.concatenate([sizes, -sizes, [np.nan]])
    grid = np.empty((parts.size, parts.size), dtype)
    grid.real, grid.imag = parts[:, None], parts
    rng = np.random.default_rng(0)
    ordinary = rng.normal(size=(2000, 2)) @ [1, 1j] * 10 ** rng.uniform(-3, 2, 2000)
    return np.concatenate([grid.ravel(), ordinary.astype(dtype)])


def assert_close(actual, expected, ulps, note=""):
    """Each part is special in the same way, or within `ulps` of the larger part."""
    actual = np.asarray(actual)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    limits = np.finfo(expected.dtype)
    got, wanted = np.stack([actual.real, actual.imag]), np.stack([expected.real, expected.imag])
    size = np.where(np.isfinite(wanted), abs(wanted), 0).max(axis=0)
    with np.errstate(all="ignore"):
        near = abs(got - wanted) <= ulps * limits.eps * size + limits.smallest_normal
    same = near | (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    assert same.all(), (note, actual[~same.all(axis=0)][:3], expected[~same.all(axis=0)][:3])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_values_survive_the_round_trip_bit_for_bit(dtype):
    need_dtype(dtype)
    host = awkward(dtype)[:2000].reshape(40, 50)
    for given in (host, host.T, host[::-2, 3:], host[3, 4], host[:0]):
        assert np.asarray(pf.asarray(given)).tobytes() == np.asarray(given).tobytes()
    z = pf.asarray(host)
    assert np.asarray(z[7:9]).tobytes() == host[7:9].tobytes()
    assert np.asarray(pickle.loads(pickle.dumps(z))).tobytes() == host.tobytes()
    assert complex(z[39, 1]) == host[39, 1]


def test_promotion_and_result_layout_are_numpys():
    z = whole((3, 4)).T
    for dtype, own in itertools.product([*DTYPES, "F", "D"], "FD"):
        for function in (
            lambda xp, a, b: a * b,
            lambda xp, a, b: b / a,
            lambda xp, a, b: a == b,
            lambda xp, a, b: xp.where(b, b, a),
            lambda xp, a, b: xp.where(a, b, b),
            lambda xp, a, b: xp.concat([a, b]),
            lambda xp, a, b: a @ b.T,
            lambda xp, a, b: b + 1j,
            lambda xp, a, b: np.complex64(2) * b,
            lambda xp, a, b: a**b,
            lambda xp, a, b: xp.sum(b, axis=0, dtype=a.dtype),
            lambda xp, a, b: abs(a),
            lambda xp, a, b: xp.var(a, axis=1),
            lambda xp, a, b: a[:0] * b[:0],
            lambda xp, a, b: a // b,
        ):
            assert_recorded_alike(function, z.astype(own), numbers((3, 4), dtype, 0).T)


def test_arithmetic_is_exact_on_whole_numbers(device):
    def arithmetic(xp, z, w, x):
        return [
            (z * w - x) * 2j + z**3,
            xp.where(z == w, -z, xp.conj(w)),
            xp.logical_and(z, x) ^ (z != 1) ^ z.astype(bool),
            xp.round(z / 4) + xp.full(z.shape, 1 - 2j, dtype=z.dtype),
        ]

    shape = (37, 101)
    assert_same_results(arithmetic, whole(shape), whole(shape, seed=1), numbers(shape))


def test_a_chain_is_one_kernel_that_stores_nothing_else():
    z = pf.asarray(whole(100_000))
    with pf.profile() as profile:
        result = (z * z + 1j) * z
        pf.flush(result)
    assert profile.launches == 1
    assert profile.peak_bytes < 1.5 * result.nbytes


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "names",
    [
        "abs sqrt reciprocal exp log log2 log10",
        "sin cos tan sinh cosh tanh",
        "asin acos atan asinh acosh atanh",
    ],
)
def test_functions_match_numpy_with_special_values_and_branch_cuts(names, dtype):
    need_dtype(dtype)
    host = awkward(dtype)
    z = pf.asarray(host)
    for name in names.split():
        with np.errstate(all="ignore"):
            assert_close(getattr(pf, name)(z), getattr(np, name)(host), 8, name)


def test_division_powers_and_signs_match_numpy():
    host = awkward("complex64")
    other = np.roll(host, 7)
    ordinary, exponents = host[-2000:], whole(2000) / 4
    z = pf.asarray(ordinary)
    with np.errstate(all="ignore"):
        assert_close(pf.asarray(host) / pf.asarray(other), host / other, 4)
        assert_close(z**-3, ordinary**-3, 8)
        assert_close(z ** pf.asarray(exponents), ordinary**exponents, 32)
        assert_close(pf.sign(z), np.sign(ordinary), 4)
        zero, powers = np.complex64(0), np.complex64([0, 2, -1, 1j, 1 + 1j])
        assert_close(zero ** pf.asarray(powers), zero**powers, 0)
    assert_close(pf.sign(pf.asarray(np.complex64(3e38 + 3e38j))), np.complex64((-1) ** 0.25), 4)


def test_expm1_and_log1p_keep_their_accuracy_near_zero():
    host = awkward("complex64")[-2000:] / 200
    z, wide = pf.asarray(host), host.astype("complex128")
    assert_close(pf.expm1(z), np.expm1(wide).astype(host.dtype), 8)
    assert_close(pf.log1p(z), np.log1p(wide).astype(host.dtype), 8)


def test_writes_show_through_views_and_parts(device):
    def writes(xp, z, x):
        before = z * 1
        z.real[::2] = x[::2]
        z.imag += 1
        z[1:] = z[:-1]
        z[5] = 2 - 1j
        z[7:9] = x[7:9]
        z[:, 3] = z.imag[:, 3]
        z[::-1] *= z
        return [before, z, xp.real(z) + xp.imag(z)]

    assert_same_results(writes, whole((70, 50)), numbers((70, 50)))


def test_reductions_scans_and_products(device):
    def folds(xp, z, w, x):
        return [
            xp.sum(z),
            xp.mean(z, axis=0, keepdims=True),
            xp.cumulative_sum(z, axis=1),
            xp.any(z, axis=0),
            xp.count_nonzero(z),
            z @ w,
            x @ w,
            xp.vecdot(z, w.T[:1]),
        ]

    assert_same_results(folds, whole((64, 300)), whole((300, 9), seed=1), numbers((64, 300)))


def test_products_of_many_factors_and_the_variance():
    units = (1j ** numbers((3, 23), "int64")).round().astype("complex64")
    units[:, ::6] *= 1 + 1j
    z = pf.asarray(units)
    assert_matches(
        (pf.prod(z, axis=1), np.prod(units, axis=1)),
        (pf.prod(z[:, :0], axis=1, keepdims=True), np.ones((3, 1), "complex64")),
        (pf.cumulative_prod(z, axis=1), np.cumprod(units, axis=1)),
    )
    assert_matches((pf.std(z, axis=1), np.std(units, axis=1)), ulps=8)


def test_joins_and_gathers(device):
    def moves(xp, z, index):
        return [
            z[index],
            z.T[:, index[:9]],
            xp.concat([z, xp.roll(z, 3, axis=1).real]),
            xp.pad(xp.tril(z), 1).astype(held("complex128")),
        ]

    assert_same_results(moves, whole((90, 40)), numbers(500, "int64", -90, 90))


def test_an_index_out_of_range_fails_the_complex_result():
    with pytest.raises(IndexError):
        np.asarray(pf.asarray(whole(5))[pf.asarray([1, 5])])


def test_nothing_drops_an_imaginary_part_or_orders_complex_numbers():
    z, x = pf.asarray(whole(6)), pf.asarray(numbers(6))
    for refused in (
        lambda: z.astype("float32"),
        lambda: x.__setitem__(..., z),
        lambda: x.__iadd__(z),
        lambda: x.__iadd__(1j),
        lambda: float(z[0]),
        lambda: pf.sum(z, dtype="float32"),
        lambda: z < x,
        lambda: pf.max(z),
        lambda: pf.argmin(z),
        lambda: pf.floor(z),
        lambda: pf.special.erf(z),
    ):
        with pytest.raises(TypeError):
            refused()
    assert_matches((x, numbers(6)))


def test_without_float64_the_default_is_complex64():
    native = find_device(None)
    narrow = with_target(native, dataclasses.replace(queue_of(native).target, float64=False))
    with pf.Stream(narrow):
        made = [pf.asarray([1j]), pf.asarray(1j), pf.zeros(2, complex), pf.arange(3) * 1j]
        assert {x.dtype for x in made} == {np.dtype("complex64")}
        assert pf.fft.fft(pf.arange(4)).dtype == "complex64"
        assert "complex128" not in pf.__array_namespace_info__().dtypes()
        with pytest.raises(TypeError, match="dtype=complex64"):
            pf.zeros(2, "complex128")


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.ufunc is not None])
def test_every_op_is_lowered_to_reals_or_refused_at_its_line(name):
    z = pf.asarray(whole((5,)))
    try:
        result = elementwise.apply(name, *[z] * OPS[name].arity)
    except TypeError:
        return
    assert result.shape == (5,)
    structures = [value.operation.structure for value in tape_of(z).pending if value.operation]
    assert structures
    assert not any(structure.is_complex for structure in structures)


@pytest.mark.parametrize(
    "product",
    [
        lambda xp, a, b: a[0] @ b[0],
        lambda xp, a, b: a @ b[1],
        lambda xp, a, b: (b.mT @ a.mT)[..., ::2],
        lambda xp, a, b: a[:, ::2, 1:] @ b[:, :0:-1].astype("c16"),
        lambda xp, a, b: xp.tensordot(a, b, ([0, 2], [0, 1])),
        lambda xp, a, b: xp.broadcast_to(a[0, :, :1], (19, 12)) @ b[0],
    ],
)
def test_complex_matrices_are_multiplied_by_one_real_product(device, product):
    need_dtype("c16")
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, (*shape, 2)) @ [1, 1j] for shape in ((3, 19, 12), (3, 12, 21)))
    a, b = a.astype("c8"), b.astype("c8")
    result = product(pf, pf.asarray(a), pf.asarray(b))
    schedules = targets.schedules_of(targets.plan_of(result))
    assert sum(len(schedule.kernel.reductions) > 0 for schedule in schedules) == 1
    np.testing.assert_array_equal(np.asarray(result), product(np, a, b), strict=True)
