"""Inspection, DLPack, and the standard's names that belong to no other chapter."""

import numpy as np
import pytest
from numpy_checks import assert_matches, assert_recorded_alike, assert_same_results, numbers
from precision import held, need_dtype

import pyfuse_cl as pf


def test_an_array_leads_to_the_namespace():
    x = pf.zeros(1)
    assert x.__array_namespace__() is pf
    assert x.__array_namespace__(api_version=pf.__array_api_version__) is pf
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")


def test_inspection_describes_the_current_device(device):
    info, reference = pf.__array_namespace_info__(), np.__array_namespace_info__()
    assert info.default_device() is device
    assert info.devices() == tuple(pf.devices())
    assert info.default_dtypes() == {k: held(d) for k, d in reference.default_dtypes().items()}
    for kind in (None, "integral", ("bool", "complex floating")):
        expected = {name: d for name, d in reference.dtypes(kind=kind).items() if held(d) == d}
        assert info.dtypes(kind=kind) == expected


@pytest.mark.parametrize("dtype", ["bool", "uint16", "float32", "complex128"])
def test_dlpack_copies_both_ways(dtype):
    need_dtype(dtype)
    host = numbers((30, 40), dtype, 0).T
    x = pf.from_dlpack(host)
    expected, host[...] = host.copy(order="K"), 0
    exported = np.from_dlpack(x)
    np.testing.assert_array_equal(exported, expected, strict=True)
    copied = np.from_dlpack(x, device="cpu", copy=True)
    if np.from_dlpack(np.ones(1), copy=True).flags.writeable:  # NumPy 2.1 imports all as read-only.
        copied[...] = 0
    assert_matches((x, expected))
    x[...] = 0
    pf.flush(x)
    np.testing.assert_array_equal(exported, expected, strict=True)


def test_dlpack_refuses_to_pretend_that_it_shares_memory():
    x = pf.ones(3)
    assert x.__dlpack_device__() == (4, pf.devices().index(x.device))
    assert pf.from_dlpack(x, copy=False) is x
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="copy=False"):
        pf.from_dlpack(np.ones(3), copy=False)


def test_differences():
    def differences(xp, x):
        return [xp.diff(x, 2), xp.diff(x > 0, axis=0), xp.diff(x, prepend=1, append=x[:, :2])]

    assert_same_results(differences, numbers((50, 70)))
    for n, axis in ((0, 0), (9, 0), (-1, 0), (1, 2)):
        assert_recorded_alike(lambda xp, x, n=n, axis=axis: xp.diff(x, n, axis), numbers((3, 4)))
