"""`pyfuse_cl.scipy` gives SciPy's results, from kernels, and says when SciPy has run instead."""

import warnings

import numpy as np
import pytest
import random_scipy
import scipy
import targets

import pyfuse_cl as pf
from benchmarks import scipy_calls, scipy_speed
from pyfuse_cl.runtime import find_device
from pyfuse_cl.scipy.coverage import COVERED

RNG = np.random.default_rng(0)
PICTURE, SIGNAL = RNG.standard_normal((90, 140)), RNG.standard_normal(200_000)
LABELS, COUNT = scipy.ndimage.label(PICTURE > 0.8)
EACH = np.arange(1, COUNT + 1)
LINE = scipy.sparse.diags([-1.0, 2.1, -1.0], [-1, 0, 1], shape=(30, 30))
GRID = scipy.sparse.kronsum(LINE, LINE, format="csr")
BANDS = np.array([[1.0], [0.1], [-2.0], [3.0]]) + RNG.random((4, 90))
KNOTS = (np.linspace(0, 1, 90) ** 2, np.linspace(5, -5, 140))
PLACES = RNG.uniform((-0.1, -6), (1.1, 6), (500, 2))


def on_device(call, *hosts):
    with pf.profile() as profile, warnings.catch_warnings(action="error"):
        found = pf.handle.transfer.on_the_host(call(pf.scipy, *map(pf.asarray, hosts)))
    assert profile.launches and not profile.host_calls
    return found


def assert_as_scipy(call, *hosts, bound=1e-11):
    found, expected = on_device(call, *hosts), call(scipy, *hosts)
    for got, wanted in zip(
        *[x if type(x) is tuple else [x] for x in (found, expected)], strict=True
    ):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "fc":
            scale = abs(wanted).max(where=np.isfinite(wanted), initial=0)
            np.testing.assert_allclose(got, wanted, 0, bound * scale)
        else:
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("name", scipy_calls.CALLS)
@pytest.mark.sampled(4)
def test_the_benchmarks_calls_agree(name, device):
    make, function = scipy_calls.CALLS[name]
    inputs = make(32)
    with pf.profile() as profile:
        found = np.asarray(function(pf, pf.scipy, *scipy_speed.placed(pf, pf.scipy, inputs, False)))
    assert profile.launches and not profile.host_calls
    error = scipy_speed.error(found, function(np, scipy, *inputs))
    assert error <= (2e-5 if found.dtype == np.float32 else 1e-11)


CALLS = {
    "find_objects": lambda sp, x, n: sp.ndimage.find_objects(n, COUNT + 2)[::-1][2:],
    "variance": lambda sp, x, n: sp.ndimage.variance(x, n, EACH),
    "maximum": lambda sp, x, n: (sp.ndimage.maximum(x, n, EACH), sp.ndimage.median(x, n, EACH)),
    "center_of_mass": lambda sp, x, n: sp.ndimage.center_of_mass(abs(x), n, EACH),
    "position": lambda sp, x, n: sp.ndimage.maximum_position(x, n),
    "complex filter": lambda sp, x, n: sp.ndimage.correlate(x + 1j * n, [[1j, 2], [3, 4]]),
    "hit or miss": lambda sp, x, n: sp.ndimage.binary_hit_or_miss(n),
    "no background": lambda sp, x, n: sp.ndimage.distance_transform_edt(x, (2, 3), True, True),
    "uint32 wraps": lambda sp, x, n: sp.ndimage.sobel(n.astype("uint32")),
    "fftpack": lambda sp, x, n: sp.fftpack.irfft(sp.fftpack.rfft(x, 77) * 2, axis=0),
    "old inverse": lambda sp, x, n: sp.fftpack.idctn(n, 3),
    "rfftn": lambda sp, x, n: sp.fft.irfftn(sp.fft.rfftn(n, (50, 99), workers=-1), axes=(1, 0)),
    "state": lambda sp, x, n: sp.signal.lfilter([1, 2], [2, -1, 0.3], x + 1j, 0, x[:2]),
    "FIR state": lambda sp, x, n: sp.signal.lfilter([1, 2, 3], 2, x, 1, x[:, :2]),
    "filtfilt": lambda sp, x, n: sp.signal.filtfilt(*sp.signal.butter(3, 0.3), x, 0),
    "decimate": lambda sp, x, n: sp.signal.decimate(x, 3),
    **{
        f"upfirdn {mode}": lambda sp, x, n, mode=mode: sp.signal.upfirdn(
            EACH[:20], x, 3, 7, 0, mode
        )
        for mode in ("line", "smooth", "edge", "reflect", "symmetric", "wrap")
    },
    "resample": lambda sp, x, n: sp.signal.resample(x, 55, window="hann"),
    "hilbert": lambda sp, x, n: sp.signal.hilbert(x, axis=0),
    "spectrogram": lambda sp, x, n: sp.signal.spectrogram(x, nperseg=32),
    "csd": lambda sp, x, n: sp.signal.csd(x, n * 1.0, nperseg=16, detrend="linear", axis=0),
    "savgol": lambda sp, x, n: sp.signal.savgol_filter(x, 11, 3, 1, 0.5, 0),
    "medfilt": lambda sp, x, n: (sp.signal.medfilt(x[0], 7), sp.signal.medfilt2d(x, 7)),
    "oaconvolve": lambda sp, x, n: sp.signal.oaconvolve(x.ravel(), x[0, :30], "same"),
    "wiener": lambda sp, x, n: sp.signal.wiener(x, 5),
    "pdist": lambda sp, x, n: sp.spatial.distance.pdist(x, "cityblock"),
    "square": lambda sp, x, n: sp.spatial.distance.squareform(x.ravel()[:4950]),
    "condensed": lambda sp, x, n: sp.spatial.distance.squareform(abs(n[0, :, None] - n[0])),
    "cosine": lambda sp, x, n: sp.spatial.distance.cdist(x, x[:9] + 1, "cosine"),
    "interpn": lambda sp, x, n: sp.interpolate.interpn(KNOTS, x, PLACES, bounds_error=False),
    "nearest": lambda sp, x, n: sp.interpolate.RegularGridInterpolator(
        KNOTS, x, "nearest", False, None
    )(PLACES),
    "banded": lambda sp, x, n: sp.linalg.solve_banded((2, 1), BANDS, x),
    "symmetric band": lambda sp, x, n: sp.linalg.solveh_banded(BANDS[:2] + np.c_[[0, 9]], x),
    "complex product": lambda sp, x, n: sp.sparse.csc_array(PICTURE.T * (1 + 2j)) @ (x + 1j * n),
    "integer product": lambda sp, x, n: n @ sp.sparse.coo_array(-LABELS.T),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_kind_of_call_agrees(name):
    assert_as_scipy(CALLS[name], PICTURE, LABELS)


@pytest.mark.parametrize("order", range(6))
def test_splines_have_scipys_bits_far_beyond_the_edges(order):
    places = np.r_[RNG.uniform(-70, 99, 999), -70:99:0.5, -1e-17, 1e10, np.nan, -np.inf][None]
    for mode in random_scipy.MODES:
        options = {"order": order, "mode": mode, "cval": 7}
        found = on_device(
            lambda sp, x, o=options: sp.ndimage.map_coordinates(x, places, **o), SIGNAL[:30]
        )
        np.testing.assert_array_equal(
            found, scipy.ndimage.map_coordinates(SIGNAL[:30], places, **options)
        )


def test_every_covered_name_is_public():
    for module, names in COVERED.items():
        ours = pf.deferring.load(f"pyfuse_cl.scipy.{module}")
        assert {getattr(ours, name).__module__ for name in names} == {ours.__name__}
    assert pf.scipy.signal.butter is scipy.signal.butter


@pytest.mark.parametrize("name", pf.scipy.special._FITTED)
def test_special_functions_are_within_their_bound(name):
    x = np.r_[np.geomspace(1e-300, 1, 300), np.linspace(0, 100, 4001), np.nan]
    x = np.r_[x, -x]
    found, expected = (
        on_device(lambda sp, x: getattr(sp.special, name)(x), x),
        getattr(scipy.special, name)(x),
    )
    np.testing.assert_allclose(found, expected, 1e-13, 1e-13 * (name[0] in "jyp"))


def test_a_long_signal_is_filtered_in_chunks_and_nan_reaches_its_end(device):
    x = SIGNAL.copy()
    x[150_000] = np.nan
    assert_as_scipy(lambda sp, x: sp.signal.lfilter(*sp.signal.butter(2, 0.1), x, zi=[1, 2]), x)


def test_a_filter_that_magnifies_rounding_has_scipys_bits():
    b, a = scipy.signal.butter(8, 0.02)
    assert_as_scipy(lambda sp, x: sp.signal.lfilter(b, a, x), SIGNAL.reshape(40, -1), bound=0)


def test_outputs_are_written_and_returned():
    x, expected = pf.asarray(PICTURE), PICTURE.copy()
    view = x[::2]
    assert pf.scipy.ndimage.gaussian_filter(view, 2, output=view) is view
    scipy.ndimage.gaussian_filter(expected[::2], 2, output=expected[::2])
    np.testing.assert_array_equal(np.asarray(x), expected)


def test_what_the_device_lacks_runs_in_scipy_with_a_warning():
    x = pf.asarray(PICTURE)
    with pytest.warns(RuntimeWarning, match="resample_poly runs in SciPy"):
        found = pf.scipy.signal.resample_poly(x, 2, 3, padtype="antireflect")
    assert isinstance(found, pf.Array)
    np.testing.assert_array_equal(
        found, scipy.signal.resample_poly(PICTURE, 2, 3, padtype="antireflect")
    )
    with pytest.raises(RuntimeError, match="boundary mode not supported"):
        pf.scipy.ndimage.sobel(x, mode="open")


def test_a_compiled_function_with_no_replacement_refuses():
    from pyfuse_cl.scipy.namespace import ARRAYS, Placement, placement

    placement.set(Placement(find_device(None)))
    with pytest.raises(NotImplementedError, match="fourier_shift has no kernel"):
        ARRAYS.ours(scipy.ndimage.fourier_shift)(pf.asarray(PICTURE), 1)


@pytest.mark.parametrize("target", [targets.CPU, targets.TARGETS["nvidia"]], ids=["cpu", "gpu"])
@pytest.mark.parametrize("name", ["edges", "local_contrast", "reaction", "nearest"])
def test_chains_store_no_intermediate_array(name, target):
    with pf.Stream(targets.pretend(target)):
        make, function = scipy_calls.CALLS[name]
        inputs = [pf.asarray(x) for x in make(2)]
        result = function(pf, pf.scipy, *inputs)
        kernels = [own.kernel for own in targets.schedules_of(targets.plan_of(result))]
        stored = [kernel.window[node].size for kernel in kernels for node in kernel.outputs]
        assert set(stored) == {result.size} and len(stored) <= (20 if name == "reaction" else 1)
        del result


def test_a_new_sigma_size_or_matrix_compiles_nothing(device):
    def work(n):
        x = pf.asarray(RNG.standard_normal((50 + n, 300 - n)))
        sp, matrix = pf.scipy, scipy.sparse.random(40 * n, 50 + n, 0.3, random_state=n)
        smooth = sp.ndimage.uniform_filter(sp.ndimage.gaussian_filter(x, n / 3), n)
        sections = scipy.signal.butter(n, 0.3, output="sos")
        others = [
            sp.ndimage.median_filter(x, n),
            sp.ndimage.zoom(x, n / 5),
            sp.signal.sosfilt(sections, x),
        ]
        pf.flush(smooth, *others, sp.sparse.csr_array(matrix) @ x)

    with targets.running(device, "ready"):
        work(3)
        with pf.profile() as profile:
            for n in (2, 4, 5, 7):
                work(n)
    assert profile.launches and not profile.compiles


def test_jit_replays_filters_and_products():
    matrix = pf.scipy.sparse.csr_array(PICTURE.T)
    step = pf.jit(
        lambda x: pf.scipy.signal.sosfilt(
            [[1, 2, 1, 1, 0.5, 0]], matrix @ pf.scipy.ndimage.laplace(x)
        )
    )
    for n in range(4):
        expected = scipy.signal.sosfilt(
            [[1, 2, 1, 1, 0.5, 0]], PICTURE.T @ scipy.ndimage.laplace(PICTURE + n * LABELS)
        )
        np.testing.assert_allclose(
            np.asarray(step(pf.asarray(PICTURE + n * LABELS))), expected, 1e-9, 1e-9
        )


@pytest.mark.parametrize("name", ["cg", "bicgstab", "gmres"])
def test_solvers_keep_their_vectors_on_the_device(name):
    b, kinds = RNG.standard_normal(900), set()
    jacobi = scipy.sparse.linalg.LinearOperator(
        GRID.shape, lambda x: kinds.add(type(x)) or x / 4.2, dtype=float
    )
    with pf.profile() as profile:
        x, status = getattr(pf.scipy.sparse.linalg, name)(GRID, b, rtol=1e-10, M=2 * jacobi)
    assert (status, kinds) == (0, {pf.Array}) and profile.bytes_to_host < 8 * len(b) * 4
    np.testing.assert_allclose(GRID @ np.asarray(x), b, 0, 1e-8)


@pytest.mark.parametrize("which", ["LM", "SA"])
def test_eigsh_finds_each_copy_of_a_repeated_eigenvalue(which):
    values, vectors = on_device(lambda sp: sp.sparse.linalg.eigsh(GRID, 6, which=which))
    every = np.linalg.eigvalsh(GRID.toarray())
    np.testing.assert_allclose(values, every[-6:] if which == "LM" else every[:6], 1e-12)
    alone = on_device(
        lambda sp: sp.sparse.linalg.eigsh(GRID, 6, which=which, return_eigenvectors=False)
    )
    np.testing.assert_allclose(alone, values if which == "LM" else values[::-1], 1e-12)
    np.testing.assert_allclose(GRID @ vectors, vectors * values, 0, 1e-11)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(6), 0, 1e-12)


@pytest.mark.parametrize("scale", [1e-24, 1e20])
def test_eigsh_takes_a_matrix_of_any_scale(scale):
    matrix = scipy.sparse.diags_array(np.float32(np.r_[RNG.random(997), 5, 6, 7] * scale))
    values, _ = on_device(lambda sp: sp.sparse.linalg.eigsh(matrix, 3))
    np.testing.assert_allclose(values, np.array([5, 6, 7]) * scale, 1e-5)


@pytest.mark.parametrize("method", ["RK23", "RK45", "DOP853"])
def test_solve_ivp_takes_scipys_steps(method):
    def solve(sp, y):
        found = sp.integrate.solve_ivp(lambda t, y: t - y**3, (0, 2), y, method, [0.5, 2])
        return found.y, found.nfev

    assert_as_scipy(solve, SIGNAL[:999])


def test_a_dense_output_can_be_called_after_the_solve():
    start = pf.asarray([1.0, 2.0])
    with pytest.warns(RuntimeWarning, match="dense output"):
        found = pf.scipy.integrate.solve_ivp(lambda t, y: -y, (0, 1), start, dense_output=True)
    np.testing.assert_allclose(found.sol([0, 0.5]), np.outer([1, 2], np.exp([0, -0.5])), 1e-3)


def test_with_no_float64_floats_are_filtered_in_float32():
    x = PICTURE.astype(np.float32)
    with pf.Stream(targets.imposed(targets.TARGETS["intel-arc"])):
        assert_as_scipy(
            lambda sp, x: sp.ndimage.rotate(
                sp.ndimage.gaussian_filter(x, 2), 9, order=1, mode="mirror"
            ),
            x,
            bound=1e-4,
        )
