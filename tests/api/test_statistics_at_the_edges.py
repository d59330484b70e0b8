"""Quantiles, slopes, borders and joins, with the arguments at which NumPy changes its rule."""

import numpy as np
import pytest
import targets
from numpy_checks import assert_recorded_alike, numbers
from precision import fitted, held

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device

NAN, INF = np.nan, np.inf


@pytest.fixture(autouse=True, scope="module")
def _few_kernels():
    with targets.running(find_device(None), "ready"):
        yield


def assert_agree(function, *hosts):
    """`function(xp, *arrays)` returns a list, and must have used the device."""
    hosts = [fitted(np.asarray(host)) for host in hosts]
    with np.errstate(all="ignore"):
        expected = function(np, *hosts)
    with pf.profile() as profile:
        actual = function(pf, *map(pf.asarray, hosts))
        pf.flush(*actual)
        actual = list(map(np.asarray, actual))
    assert profile.launches and not profile.host_calls
    for number, (got, want) in enumerate(zip(actual, expected, strict=True)):
        assert (got.shape, got.dtype) == (want.shape, held(want.dtype)), number
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, 16 * np.finfo(got.dtype).eps, err_msg=str(number))
        else:
            np.testing.assert_array_equal(got, want, str(number))


def test_whole_levels_pick_elements_with_no_rounding():
    assert_agree(lambda xp, x: [xp.quantile(x, [0, 1]), xp.nanquantile(x, 1)], [3, 2**62 + 1, 5])


@pytest.mark.parametrize("method", ["linear", "weibull", "hazen", "averaged_inverted_cdf"])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_quantile_has_numpys_dtype_for_each_kind_of_level(method, dtype):
    for q in (1, 0.5, [0, 1], np.int64(1), np.float32(0.5)):
        for name in ("quantile", "percentile"):
            assert_recorded_alike(
                lambda xp, x, name=name, q=q: getattr(xp, name)(x, q, method=method),
                numbers(5, dtype),
            )


def test_ranks_are_rounded_as_the_levels_are_and_infinities_stay_apart():
    def quantiles(xp, x):
        tenths = np.float32([0.1, 0.3, 0.7])
        averaged = xp.quantile(x, np.float32([0.9375, 0.25]), method="averaged_inverted_cdf")
        return [xp.quantile(x[:10], tenths, method="inverted_cdf"), averaged]

    assert_agree(quantiles, [*range(11), 11, INF])


@pytest.mark.parametrize("edge_order", [1, 2])
def test_a_gradient_spreads_nan_and_infinity_as_numpys_does(edge_order):
    def slopes(xp, y, even, uneven):
        return [xp.gradient(y, x, edge_order=edge_order) for x in (even, uneven)]

    assert_agree(slopes, [0, 1, NAN, 3, 4, INF, 6, 9], np.arange(8.0), np.arange(8.0) ** 2)


def test_steps_of_a_trapezoid_broadcast_against_the_axes_as_given():
    def areas(xp, y, x):
        return [xp.trapezoid(y, x, axis=-2), xp.trapezoid(y, dx=x[0], axis=0)]

    assert_agree(areas, numbers((3, 3, 3), "float64"), numbers((3, 3), "float64", seed=1))


@pytest.mark.parametrize("period", [4, np.int64(4), np.int16(5), np.float32(4)])
def test_a_period_takes_part_in_the_dtype_of_unwrap(period):
    assert_recorded_alike(lambda xp, x: xp.unwrap(x, period=period), numbers(5, "int8"))


def test_a_numpy_integer_is_a_whole_period():
    assert_agree(lambda xp, x: [xp.unwrap(x, period=np.int64(5))], [0, 7, 1, 9])


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_an_odd_reflection_goes_on_for_many_periods(mode):
    def padded(xp, x):
        widths = (2, ((0, 9), (7, 1)))
        return [xp.pad(y, w, mode, reflect_type="odd") for w in widths for y in (x, x[:1])]

    assert_agree(padded, [[1.0, 4, 9], [2, 3, 7]])


def test_a_border_of_computed_numbers_does_not_read_them():
    x = pf.asarray([1, 4, 9])
    with pf.profile() as profile:
        padded = pf.pad(x, 1, constant_values=(x.sum(), 2))
    assert not profile.launches
    assert padded.tolist() == [14, 1, 4, 9, 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda x, masked: pf.pad(x, masked),
        lambda x, masked: pf.pad(x, 1, constant_values=masked),
        lambda x, masked: pf.quantile(x, masked),
        lambda x, masked: pf.insert(x, masked, 0),
        lambda x, masked: pf.delete(x, masked),
        lambda x, masked: pf.split(x, masked),
        lambda x, masked: pf.histogram(x, masked),
    ],
)
def test_a_masked_option_is_refused(call):
    with pytest.raises(TypeError):
        call(pf.arange(3), np.ma.array([0, 1], mask=[False, True]))


def test_einsum_sums_an_ellipsis_only_if_it_optimizes():
    def summed(xp, a):
        return [xp.einsum("...ta,...tb->ab", a, a, optimize=True)]

    assert_agree(summed, numbers((3, 2, 4), "float64"))
    assert_recorded_alike(lambda xp, a: xp.einsum("...a,...a->a", a, a), numbers((2, 3)))


def test_positions_may_be_masks_narrow_integers_and_lists_of_arrays():
    def edited(xp, v):
        one = xp.asarray(1)
        return [
            *(xp.insert(v, at, -1) for at in (v % 100 == 3, v < 0, slice(298, 400), [one, 2])),
            *(xp.delete(v, at) for at in (np.array([127], "int8"), np.array([-1], "int8"), [one])),
            *xp.split(v + 0, [one, np.uint8(200)]),
            *xp.array_split(v[:200] + 0, np.uint8(3)),
        ]

    assert_agree(edited, np.arange(300))


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_a_nan_as_the_initial_value_is_skipped_too():
    def extremes(xp, x):
        starts = (np.float32(NAN), xp.asarray(NAN), 2)
        return [xp.nanmax(x, 1, initial=start) for start in starts]

    assert_agree(extremes, [[1, NAN, 3], [NAN, NAN, NAN]])


def test_a_running_sum_is_carried_in_a_wider_out():
    assert_agree(lambda xp, x: [xp.cumsum(x, out=xp.zeros(3))], np.float16([2048, 1, 1]))


def test_products_and_means_are_carried_in_a_wider_out():
    def totals(xp, narrow, halves):
        product = xp.einsum("i,i", narrow, narrow, out=xp.zeros((), "int32"))
        return [product, xp.mean(halves, out=xp.zeros((), "float32"))]

    assert_agree(totals, np.int8([100, 100]), np.float16([2048, 1, 1]))


def test_a_nan_among_the_points_of_a_table_spreads():
    assert_agree(lambda xp, x: [xp.interp(x, [NAN, 1], [0, 10])], [0.5, 1, 2])


def test_a_table_of_one_point_is_constant_even_at_nan():
    assert_agree(lambda xp, x: [xp.interp(x, [1.0], [3.0])], [NAN, 0, 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.var(x * 1j, dtype="complex64"),
        lambda xp, x: xp.bincount(x[:0].astype(int), x[:0]),
        lambda xp, x: xp.nanmean(x, dtype=int),
        lambda xp, x: xp.nanstd(x, out=xp.zeros((), int)),
        lambda xp, x: xp.einsum("i->", x, casting="any"),
        lambda xp, x: xp.einsum("i,i", x, x > 0, casting="no"),
        lambda xp, x: xp.delete(x, []),
        lambda xp, x: xp.delete(x, [1.0]),
        lambda xp, x: xp.delete(x, True),
        lambda xp, x: xp.insert(x, [[1]], 0),
        lambda xp, x: xp.isin(x, x, kind="hash"),
        lambda xp, x: xp.histogram_bin_edges(x, [0, 1], weights=x[1:]),
        lambda xp, x: xp.pad(x, 1, "edge", reflect_type="odd"),
        lambda xp, x: xp.split(x, 10**9),
    ],
)
def test_dtypes_and_refusals_are_numpys(call):
    assert_recorded_alike(call, numbers(300))


@pytest.mark.timeout(20)
def test_absurd_sizes_are_answered_or_refused_at_once():
    x = pf.arange(3)
    assert pf.diff(x, 10**9).shape == (0,)
    for call in (
        lambda: pf.array_split(x, 10**9),
        lambda: pf.pad(x, 10**12),
        lambda: pf.pad(x, 10**12, "wrap"),
        lambda: pf.histogram(x, 10**12, (0, 1)),
        lambda: pf.bincount(x[:0], minlength=10**13),
    ):
        with pytest.raises(MemoryError):
            call()
