"""Transforms on the device, against NumPy's in extended precision."""

import numpy as np
import pytest
import targets
from numpy_checks import assert_described_alike
from precision import fitted, need_dtype

import pyfuse_cl as pf
from benchmarks.common_calls import spectral_step
from benchmarks.fourier_accuracy import ALLOWED, error_ratio, normal


def check(function, *hosts):
    hosts = list(map(fitted, hosts))
    arrays = list(map(pf.asarray, hosts))
    with pf.profile() as profile:
        pf.flush(actual := function(pf, *arrays))
    assert profile.host_calls == 0 and profile.launches > 0
    assert_described_alike(actual, function(np, *hosts))
    assert error_ratio(np.asarray(actual), function, *hosts) <= ALLOWED


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("length", [1, 2, 13, 17, 60, 256, 1001, 1009, 4096, 4099, 30_000])
@pytest.mark.sampled(3)
def test_lines_of_each_kind_of_length(device, dtype, length):
    check(lambda xp, z: xp.fft.fft(z), normal((19, length), dtype))


@pytest.mark.parametrize("shape", [(2**18,), (3**11,), (70_001,), (1024, 37), (3, 4100, 5)])
@pytest.mark.sampled(3)
def test_long_lines_and_columns(device, shape):
    check(lambda xp, z: xp.fft.ifft(z, axis=len(shape) // 3), normal(shape, "c8"))


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("n", [None, 15, 74, 5000])
@pytest.mark.sampled(3)
def test_real_and_symmetric_lines_are_cut_or_padded(device, name, n):
    norm = {None: None, 15: "ortho", 74: "forward", 5000: "backward"}[n]
    x = normal((3, 33, 2), "f4" if name in ("rfft", "ihfft", "ifft") else "c8")
    check(lambda xp, x: getattr(xp.fft, name)(x, n, 1, norm), x)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: xp.fft.rfftn(x),
        lambda xp, x: xp.fft.irfftn(x),
        lambda xp, x: xp.fft.fft2(x.T),
        lambda xp, x: xp.fft.ifftn(x[::-1, :, ::2], (7, -1), (2, 0), "ortho"),
        lambda xp, x: xp.fft.irfft2(x + 1j, (20, 9), (1, 0)),
        lambda xp, x: np.fft.fftn(x, axes=(1, 1)),
        lambda xp, x: xp.fft.fftshift(xp.fft.fft(xp.fft.ifftshift(x, 2)), 2),
        lambda xp, x: xp.fft.rfft(xp.lib.stride_tricks.sliding_window_view(x[0, 0], 8)[::2]),
    ],
)
@pytest.mark.sampled(2)
def test_several_axes_of_any_view(device, function):
    check(function, normal((6, 20, 36), "f8"))


def test_work_on_either_side_fuses(device):
    need_dtype("f8")
    u, k = normal((64, 64), "f8"), normal((64, 64), "f8", seed=1)
    check(spectral_step, u, k)
    frames, window = pf.asarray(normal((300, 256), "f4")), pf.asarray(np.hanning(256).astype("f4"))

    def power():
        spectrum = pf.fft.rfft(frames * window)
        return spectrum.real**2 + spectrum.imag**2

    pf.flush(power())
    pf.flush()
    with pf.profile() as profile:
        pf.flush(power())
    assert profile.launches == 1


def test_a_result_is_added_into_a_part_of_an_array_once(device):
    def function(xp, x, total):
        total = total.copy()
        xp.asarray(total).tolist()
        total[1:, 2:] += xp.fft.irfft(x, 37 * 2 - 4)
        return total

    check(function, normal((20, 36), "c8"), normal((21, 72), "f4"))


def test_nan_stays_in_its_line(device):
    x = normal((40, 48), "f4")
    x[17, 3] = np.nan
    assert np.isnan(np.asarray(pf.fft.rfft(x))).any(axis=1).nonzero()[0].tolist() == [17]


def test_a_new_batch_size_compiles_nothing(device):
    z = pf.asarray(normal((500, 96), "c8"))
    for rows in (100, 200, 300):
        pf.flush(pf.fft.fft(z[:rows]))
    with pf.profile() as profile:
        pf.flush(pf.fft.fft(z[:451]))
    assert profile.compiles == 0


def test_transforms_are_replayed_under_jit():
    smooth, x = pf.jit(lambda x: pf.fft.irfft(pf.fft.rfft(x)[:, :5], 34)), normal((9, 34), "f4")
    for _ in range(4):
        with pf.profile() as profile:
            actual = np.asarray(smooth(pf.asarray(x)))
        np.testing.assert_allclose(actual, np.fft.irfft(np.fft.rfft(x)[:, :5], 34), atol=1e-5)
    assert "not replayed" not in str(profile)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_long_convolution_is_a_transform_only_with_fast_math(mode):
    x, taps = normal((9001,), "f4"), normal((2500,), "f4", 1)
    for fast_math in (False, True):
        with pf.Stream(fast_math=fast_math):
            result = pf.correlate(pf.asarray(x), pf.asarray(taps), mode)
            assert ("fft_real" in str(pf.explain(result))) == fast_math
        np.testing.assert_allclose(np.asarray(result), np.correlate(x, taps, mode), 0, 2e-4)


@pytest.mark.parametrize(
    ("name", "norm", "shape", "dtype"),
    [
        ("fft", "forward", (131_072,), "f4"),
        ("ifft", None, (1009,), "c8"),
        ("irfft", None, (4, 181), "c8"),
        ("rfft", "ortho", (3, 1024), "f4"),
        ("ihfft", "ortho", (257,), "f4"),
        ("ifftn", None, (48, 40), "c16"),
    ],
)
@pytest.mark.sampled(2)
def test_a_scaled_transform_spans_the_range_of_its_dtype(device, name, norm, shape, dtype):
    need_dtype(dtype)
    info, steps = np.finfo(dtype), np.arange(shape[-1])
    least = info.tiny * (16 if targets.target_of(device).subnormals else 2**32)
    # A line at one frequency makes the greatest sums. In a convolution a chirp does.
    turns = [0 * steps, 7 * steps, steps**2 / 2, normal(shape, "f8") * 1000]
    for wave in (np.exp(2j * np.pi * own / shape[-1]) * np.ones(shape) for own in turns):
        wave = wave if np.dtype(dtype).kind == "c" else wave.real
        for size in (float(info.max) * 0.99, float(least) * (16 if norm == "ortho" else 1)):
            x = (wave * size).astype(dtype)
            with pf.profile() as profile:
                actual = np.asarray(getattr(pf.fft, name)(pf.asarray(x), norm=norm))
            assert profile.launches and not profile.host_calls
            expected = getattr(np.fft, name)(x.astype(wave.dtype) * (1 / size), norm=norm)
            for ours, theirs in ((actual.real, expected.real), (actual.imag, expected.imag)):
                fits = abs(theirs) < min(float(info.max) / size, 1e9) * 0.999
                errors = abs(ours.astype(float) / size - theirs)[fits]
                assert (errors <= 8 * info.eps * max(abs(expected).max(), 1)).all()
