"""The turbulence example gives NumPy's picture, with no host call."""

import runpy
from pathlib import Path

import numpy as np
from PIL import Image

import pyfuse_cl as pf

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "turbulence.py"))


def test_the_picture_is_numpys(monkeypatch, tmp_path):
    pictures = []
    for name, options in {"host.png": ["--numpy"], "device.png": []}.items():
        arguments = [str(tmp_path / name), "--size", "64", "--steps", "2", *options]
        monkeypatch.setattr("sys.argv", ["turbulence.py", *arguments])
        with pf.profile() as profile:
            EXAMPLE["main"]()
        with Image.open(tmp_path / name) as picture:
            pictures.append(np.asarray(picture).astype(int))
    assert profile.launches > 0 and profile.host_calls == 0
    assert np.ptp(pictures[0]) > 200
    np.testing.assert_allclose(*pictures, rtol=0, atol=1)
