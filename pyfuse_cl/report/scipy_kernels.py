"""The calls of SciPy's functions whose kernels `doctor` builds, and with which it checks them."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.fusion.schedule import Sample

IS_INSTALLED = importlib.util.find_spec("scipy") is not None
_WEIGHTS = np.array([[1, 2, 0], [-1, 3, 1]], np.float32)
_SECTION = np.array([[1, 0.5, 0.25, 1, -0.5, 0.25]], np.float32)

CALLS: dict[str, Callable[[Any, Any], list[Any]]] = {
    "filter": lambda sp, x: [
        sp.ndimage.gaussian_filter(sp.ndimage.sobel(x), 1.0) + x,
        sp.ndimage.convolve(x, _WEIGHTS, mode="wrap"),
        sp.signal.convolve2d(x, _WEIGHTS.astype(x.dtype), "same"),
    ],
    "rank": lambda sp, x: [sp.ndimage.median_filter(x, 3), sp.ndimage.grey_opening(x, 4)],
    "regions": lambda sp, x: [
        sp.ndimage.label(sp.ndimage.binary_closing(x > 1))[0],
        sp.ndimage.distance_transform_edt(x < 4),
    ],
    "splines": lambda sp, x: [
        call(x, own, order=order, mode="mirror")
        for order in (1, 3)
        for call, own in (
            (sp.ndimage.zoom, 0.75),
            (sp.ndimage.rotate, 30),
            (sp.ndimage.map_coordinates, np.full((2, 99, 99), 1.5, x.dtype)),
        )
    ],
    "recurrence": lambda sp, x: [
        sp.signal.lfilter(_SECTION[0, :3], _SECTION[0, 3:], x),
        sp.signal.sosfiltfilt(_SECTION, x),
        sp.signal.resample_poly(x, 2, 3, axis=1),
        sp.linalg.solve_banded(
            (1, 1), np.tile(np.array([[1], [4], [1]], "f4"), len(x)), x, check_finite=False
        ),
    ],
    "sparse": lambda sp, x: [
        sp.sparse.csr_array(np.tri(1100, len(x.T), dtype=x.dtype)) @ own for own in (x[0], x.T)
    ],
}


def _sample(call: Callable[[Any, Any], list[Any]]) -> Sample:
    def sample(xp: Any, x: Any, positions: Any) -> list[Any]:
        results = call(importlib.import_module("scipy") if xp is np else xp.scipy, x)
        return [own.astype(xp.float32) for own in results]

    return sample


SAMPLES = {name: _sample(call) for name, call in CALLS.items() if IS_INSTALLED}
