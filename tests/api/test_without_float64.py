"""On a device with no float64, results are float32, and NumPy's hidden float64 steps stay exact."""

import dataclasses
import io

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device


@pytest.fixture(autouse=True)
def narrow_device():
    target = dataclasses.replace(targets.target_of(find_device(None)), float64=False)
    with pf.Stream(targets.imposed(target)):
        yield


@pytest.mark.parametrize("method", ["lower", "higher", "nearest", "inverted_cdf"])
def test_a_quantile_picks_the_element_that_numpy_picks(method):
    host, levels = np.arange(101, dtype="int32"), np.linspace(0, 1, 201)
    found = pf.quantile(pf.asarray(host), levels, method=method)
    assert found.tolist() == np.quantile(host, levels, method=method).tolist()


def test_a_percentile_keeps_the_fraction_of_a_large_rank():
    host = (np.arange(200_001) > 140_000).astype("float32")
    assert float(pf.percentile(pf.asarray(host), 70.0001)) == pytest.approx(0.2, rel=1e-6)


def test_the_weights_of_a_crowded_bin_do_not_drift():
    bins, weights = np.arange(200_000) % 2, np.full(200_000, 0.1, "float32")
    found = [pf.bincount(bins, weights), pf.histogram(bins, 2, weights=weights)[0]]
    np.testing.assert_allclose(found, [np.bincount(bins, weights)] * 2, rtol=1e-5)


def test_text_is_read_as_float32_unless_float64_is_asked_for():
    found = [pf.loadtxt(["1.5 2"]), pf.genfromtxt(["1.5 2"]), pf.fromiter([1.5, 2], float)]
    assert [(x.dtype, x.tolist()) for x in found] == [(pf.float32, [1.5, 2])] * 3
    with pytest.raises(TypeError, match="pass dtype=float32"):
        pf.loadtxt(["1.5 2"], "float64")


def test_binary_float64_is_refused_with_advice_that_does_not_garble_it():
    file = io.BytesIO()
    np.save(file, np.ones(2))
    file.seek(0)
    for read in (lambda: pf.load(file), lambda: pf.frombuffer(np.ones(2).tobytes())):
        with pytest.raises(TypeError, match=r"no float64: read .* with numpy"):
            read()
