"""What takes the place of SciPy's compiled functions, and of its loops over samples."""

from pyfuse_cl.deferring import load as _load

_CORES = {
    "ndimage": ("filters", "regions", "splines"),
    "signal": ("convolutions", "recursive", "spectra", "transforms"),
    "fft": ("transforms",),
    "fftpack": ("transforms",),
    "spatial.distance": ("distances",),
    "interpolate": ("grids",),
    "linalg": ("bands",),
    "sparse.linalg": ("solvers",),
    "integrate": ("solvers",),
}


def load(module: str) -> None:
    """Registers the replacements that one of SciPy's modules needs."""
    for name in _CORES[module]:
        _load(f"{__name__}.{name}")
