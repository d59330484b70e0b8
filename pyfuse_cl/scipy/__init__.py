"""SciPy's heavy functions on the device, laid out as SciPy is. It needs SciPy itself."""

from typing import Any

from pyfuse_cl.deferring import load as _load

__all__ = [
    "fft",
    "fftpack",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "signal",
    "sparse",
    "spatial",
    "special",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pyfuse_cl.scipy' has no attribute {name!r}")
    return _load(f"{__name__}.{name}")
