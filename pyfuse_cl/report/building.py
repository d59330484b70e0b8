"""Builds a device's ready-made kernels ahead of need, for `doctor`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl.report import scipy_kernels
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import tape_for

# A routine's kernels differ with its dtype, and between short rows and long ones.
_SHAPES = ((1001, 101), (300_007,), (2**21,))
_ROUTINES: tuple[Callable[[Any], Any], ...] = (
    lambda x: [x[x > 2], (x > 4)[x > 2], *pf.nonzero(x > 0), x[x >= 0]],
    lambda x: pf.sort(x),
    lambda x: pf.argsort(x),
    lambda x: pf.median(x, axis=-1),
    lambda x: [
        pf.bincount(x.ravel().astype(index), weights, bins)
        for index in ("int32", "int64")
        for weights in (None, x.ravel())
        for bins in (101, 100_003)
    ],
    lambda x: pf.convolve(x.ravel(), x.ravel()[:101], "same"),
)


def builders(device: Device) -> Iterator[Callable[[], object]]:
    tape = tape_for(device)
    if tape.dispatcher.kernels is None:
        return
    yield from tape.dispatcher.kernels.builders()
    for dtype in ("float64", "float32", "int64", "int32")[not tape.target.float64 :]:
        yield partial(_run_routines, device, dtype)
    for name in scipy_kernels.SAMPLES if tape.target.float64 else ():
        for dtype in ("float64", "float32", "uint8")[: 2 + (name in ("filter", "rank"))]:
            yield partial(_run_scipy, device, name, dtype)


def _run_scipy(device: Device, name: str, dtype: str) -> None:
    with pf.Stream(device):
        x = pf.asarray(np.random.default_rng(0).integers(0, 9, (101, 1031)).astype(dtype))
        pf.flush(*scipy_kernels.CALLS[name](pf.scipy, x))
        if name == "recurrence":  # Filters are designed in float64, whatever the signal is.
            pf.flush(pf.scipy.signal.lfilter([1.0], [1.0, 0.5], x))


def _run_routines(device: Device, dtype: str) -> None:
    with pf.Stream(device):
        for shape in _SHAPES:
            x = pf.asarray(np.random.default_rng(0).integers(0, 9, shape).astype(dtype))
            for routine in _ROUTINES:
                results = routine(x)
                pf.flush(*(results if isinstance(results, list) else [results]))
