"""Programs written once, for NumPy's arrays and for Dask's."""

import dask.array as da
import numpy as np
import xarray
from precision import fitted

import pyfuse_cl as pf

HOST = fitted(np.random.default_rng(0).normal(size=(120, 8)))
TOLERANCE = {"float64": 1e-12, "float32": 1e-4}[HOST.dtype.name]


def on_the_device(host=HOST, rows=40):
    return da.from_array(host, chunks=(rows, -1)).to_backend("pyfuse_cl")


def by_month(x):
    months = {"month": ("time", np.arange(len(x)) % 4)}
    return xarray.DataArray(x, dims=("time", "place"), coords=months).groupby("month")


def smoothed(block):
    return (np.roll(block, 1, 0) + 2 * block + np.roll(block, -1, 0)) / 4


def stencil(x):
    if isinstance(x, np.ndarray):
        return smoothed(x)
    return x.map_overlap(smoothed, depth={0: 1}, boundary="periodic")


def tall_svd(x):
    """The signs of singular vectors are free."""
    u, s, vt = np.linalg.svd(x, False) if isinstance(x, np.ndarray) else da.linalg.svd(x)
    return np.concatenate([(u * s) @ vt, abs(u), s[None]])


PROGRAMS = {
    "mean by group": lambda x: by_month(x).mean().data,
    "anomaly": lambda x: (by_month(x) - by_month(x).mean()).data,
    "stencil": stencil,
    "product": lambda x: x.T.dot(x) @ x.T,
    "tall svd": tall_svd,
}


def check(name):
    """With whichever scheduler is the default."""
    result = PROGRAMS[name](on_the_device()).persist()
    assert result.map_blocks(is_ours, dtype=bool, chunks=(1, 1)).compute().all()
    whole = result.compute()
    assert type(whole) is pf.Array
    np.testing.assert_allclose(
        np.asarray(whole), PROGRAMS[name](HOST), TOLERANCE, TOLERANCE, strict=True
    )


def is_ours(chunk):
    return np.array([[type(chunk) is pf.Array]])
