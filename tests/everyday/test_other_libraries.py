"""SciPy, scikit-learn, einops and xarray compute on our arrays, and agree with NumPy."""

import os
import subprocess
import sys

import einops.array_api as einops
import numpy as np
import pytest
import scipy.cluster.vq
import scipy.integrate
import scipy.special
import scipy.stats
import sklearn
import xarray
from precision import fitted
from sklearn import decomposition, linear_model, metrics, preprocessing

import pyfuse_cl as pf

X = np.random.default_rng(0).normal(size=(1100, 6))
Y = X @ np.arange(6.0) + np.cos(np.arange(1100))


def _labelled(x):
    return xarray.DataArray(x, dims=("time", "place"))


def _ridge(x, y):
    return [linear_model.Ridge(solver="svd").fit(x, y).predict(x)]


WITH_NO_SETTING = {
    "einops.rearrange": lambda x, y: [einops.rearrange(x, "(a b) c -> b (c a)", a=10)],
    "einops.reduce": lambda x, y: [einops.reduce(x, "(a b) c -> c a", "max", a=10)],
    "einops.repeat": lambda x, y: [einops.repeat(y, "a -> a b", b=3)],
    "einops.pack": lambda x, y: [einops.pack([x, y], "row *")[0]],
    "xarray.mean": lambda x, y: [(_labelled(x) - _labelled(x).mean("time")).data],
    "xarray.where": lambda x, y: [_labelled(x).where(_labelled(x) > 0).sum("place").data],
    "xarray.concat": lambda x, y: [xarray.concat([np.sin(_labelled(x))] * 2, "place").T.data],
}
WITH_DISPATCH = {
    "scipy.special": lambda x, y: [scipy.special.softmax(x, 1), scipy.special.logsumexp(x, 0)],
    "scipy.stats": lambda x, y: [scipy.stats.zscore(x), scipy.stats.skew(x)],
    "scipy.integrate": lambda x, y: [scipy.integrate.trapezoid(x, axis=0)],
    "scipy.cluster": lambda x, y: [scipy.cluster.vq.whiten(x)],
    "sklearn.scaling": lambda x, y: [preprocessing.MinMaxScaler().fit_transform(x)],
    "sklearn.pca": lambda x, y: [decomposition.PCA(2, svd_solver="full").fit_transform(x)],
    "sklearn.ridge": _ridge,
    "sklearn.kernel": lambda x, y: [metrics.pairwise.rbf_kernel(x[:50], x)],
}


def check(name, compute):
    x, y = fitted(X), fitted(Y)
    expected = compute(x.astype(float), y.astype(float))
    results = compute(pf.asarray(x), pf.asarray(y))
    tolerance = {"float64": 1e-11, "float32": 1e-4}[x.dtype.name]
    for actual, wanted in zip(results, expected, strict=True):
        assert type(actual) is pf.Array, name
        np.testing.assert_allclose(np.asarray(actual), wanted, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("name", WITH_NO_SETTING)
def test_einops_and_xarray_stay_on_the_device(name):
    with pf.profile() as p:
        check(name, WITH_NO_SETTING[name])
    assert p.host_calls == 0


LABELLED_CALLS = """
d.idxmax("site"); d.idxmin("time"); d.sel(site="b").idxmax(); d.to_dataset().idxmin("site").v
d.time.where(d > 2); d.site.where(d > 2, "z"); xarray.where(d > 2, "high", "low")
d.where(d.site == "a"); d.isel(site=d.argmax("site")); d[:, 0][d[:, 0].argmax("time")]
d.sel(site=["a", "b"], time=slice("2024-01-31", None)); d.sortby("site"); d.sortby(d[:, 0])
d.groupby("time.month").max(); d.resample(time="2D").sum(); d.reindex(site=list("abz")); d.real
"""


@pytest.mark.filterwarnings("ignore:numpy's where is not implemented")
@pytest.mark.parametrize("call", LABELLED_CALLS.strip().replace("\n", "; ").split("; "))
def test_xarray_with_dates_and_strings_for_labels(call):
    host = np.float32([[3, 1, 4], [1, 5, np.nan], [7, 6, 5], [2, 5, 8]])
    days = np.datetime64("2024-01-30", "ns") + np.arange(4) * np.timedelta64(1, "D")
    labels = {"time": days, "site": list("bca")}
    expected, actual = (
        eval(call, {"d": xarray.DataArray(data, labels, name="v"), "xarray": xarray})
        for data in (host, pf.asarray(host))
    )
    xarray.testing.assert_identical(actual.as_numpy(), expected)
    assert actual.dtype == expected.dtype
    assert (type(actual.data) is pf.Array) == (expected.dtype.kind == "f")


def test_scipy_and_scikit_learn_with_dispatch_on():
    # SciPy reads its setting once, on import, and other tests use it as their reference.
    environment = {**os.environ, "SCIPY_ARRAY_API": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-W", "error::RuntimeWarning", __file__]
    child = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert child.stdout.split() == list(WITH_DISPATCH), child.stderr


if __name__ == "__main__":
    sklearn.set_config(array_api_dispatch=True)
    for case in WITH_DISPATCH.items():
        check(*case)
        print(case[0])
