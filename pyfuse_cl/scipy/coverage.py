"""Which of SciPy's functions run on the device. This loads nothing, so `run` can ask early."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable


def _taking(operands: str, names: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(names.split(), tuple(operands.split()))


_TRANSFORMS = """dct dctn dst dstn fft fft2 fftn fftshift idct idctn idst idstn ifft ifft2 ifftn
    ifftshift irfft rfft"""

COVERED: dict[str, dict[str, tuple[str, ...]]] = {
    "ndimage": _taking(
        "input coordinates mask labels",
        """affine_transform binary_closing binary_dilation binary_erosion binary_fill_holes
        binary_hit_or_miss binary_opening binary_propagation black_tophat center_of_mass convolve
        convolve1d correlate correlate1d distance_transform_edt extrema find_objects gaussian_filter
        gaussian_filter1d gaussian_gradient_magnitude gaussian_laplace grey_closing grey_dilation
        grey_erosion grey_opening label laplace map_coordinates maximum maximum_filter
        maximum_filter1d maximum_position mean median median_filter minimum minimum_filter
        minimum_filter1d minimum_position morphological_gradient morphological_laplace
        percentile_filter prewitt rank_filter rotate shift sobel spline_filter spline_filter1d
        standard_deviation sum sum_labels uniform_filter uniform_filter1d variance white_tophat
        zoom""",
    ),
    "fft": _taking("x", f"{_TRANSFORMS} hfft ihfft irfft2 irfftn rfft2 rfftn"),
    "fftpack": _taking("x", _TRANSFORMS),
    "signal": _taking("in1 in2", "convolve correlate fftconvolve oaconvolve")
    | _taking("in1", "convolve2d correlate2d")
    | _taking(
        "x y Zxx data volume input im",
        """coherence csd decimate detrend filtfilt hilbert istft lfilter medfilt medfilt2d
        periodogram resample resample_poly savgol_filter sosfilt sosfiltfilt spectrogram stft
        upfirdn welch wiener""",
    ),
    "spatial.distance": _taking("XA XB X", "cdist pdist squareform"),
    "interpolate": _taking("values xi", "interpn"),
    "linalg": _taking("b", "solve_banded solveh_banded"),
    "sparse.linalg": _taking("b x0 v0", "bicgstab cg eigsh gmres"),
    "integrate": _taking("y0", "solve_ivp"),
}
"""By module, each function's parameters that go to the device. Other arrays stay on the host."""

_COSTLY = """affine_transform coherence convolve convolve2d correlate correlate2d csd decimate
    distance_transform_edt fftconvolve hilbert interpn map_coordinates medfilt medfilt2d
    median_filter oaconvolve percentile_filter rank_filter resample rotate shift wiener zoom"""

COSTS = {name: 16 for names in COVERED.values() for name in names}
"""SciPy's time for an element, roughly, in NumPy's additions."""
COSTS |= dict.fromkeys(_COSTLY.split(), 96)

SOLVERS = ("sparse.linalg", "integrate")
"""The modules whose functions call the user's own, and keep small arrays beside their vectors."""

_FINITE_ONLY = """black_tophat detrend savgol_filter
    grey_closing grey_dilation grey_erosion grey_opening
    maximum_filter maximum_filter1d medfilt medfilt2d median_filter minimum_filter
    minimum_filter1d morphological_gradient morphological_laplace percentile_filter rank_filter
    uniform_filter uniform_filter1d white_tophat"""

FINITE_ONLY = frozenset(_FINITE_ONLY.split())
"""What SciPy's sorts and running sums make of NaN and infinity is an accident of their order, and
its fits refuse them."""

OUTPUTS = ("output", "distances", "indices")
_FORMATS = ("coo_", "csc_", "csr_", "dia_")


@functools.cache
def parameters_of(function: Callable[..., object]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def module_of(function: object) -> str | None:
    """The key of `COVERED` that has this very function."""
    name = getattr(function, "__name__", "")
    for module, names in COVERED.items():
        if name in names and getattr(sys.modules.get(f"scipy.{module}"), name, None) is function:
            return module
    return None


def is_sparse(x: object) -> bool:
    """In a format that the device takes."""
    kind = type(x)
    return str(kind.__module__).startswith("scipy.sparse._") and kind.__name__[:4] in _FORMATS


def multiplies_matrices(function: object, matrix: object) -> bool:
    """For an operator. Only the older class of sparse matrices does so with `*`."""
    is_older = type(matrix).__name__.endswith("_matrix")
    return function is operator.matmul or (function is operator.mul and is_older)
