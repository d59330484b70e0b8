"""The photograph example saves the picture that NumPy computes."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "examples" / "photo_filter.py"))


def run(monkeypatch, *paths):
    monkeypatch.setattr("sys.argv", ["photo_filter.py", *map(str, paths)])
    return EXAMPLE["main"]()


def assert_is_numpys_picture(path, pixels):
    with Image.open(path) as saved:
        picture = np.asarray(saved)
    np.testing.assert_array_equal(picture, EXAMPLE["outline"](np, pixels), strict=True)
    assert picture.shape == pixels.shape
    assert 0 < picture.mean() < pixels.mean()


def test_the_bundled_photograph(device, monkeypatch, tmp_path):
    assert run(monkeypatch, tmp_path / "out.png") == 0
    assert_is_numpys_picture(tmp_path / "out.png", skimage.data.astronaut())


def test_a_grey_photograph_of_an_odd_size(monkeypatch, tmp_path):
    grey = skimage.data.camera()[:301, :203]
    Image.fromarray(grey).save(tmp_path / "in.png")
    assert run(monkeypatch, tmp_path / "out.png", tmp_path / "in.png") == 0
    assert_is_numpys_picture(tmp_path / "out.png", np.stack([grey] * 3, -1))


def test_a_file_that_is_no_picture_is_reported(monkeypatch, tmp_path, capsys):
    (tmp_path / "in.png").write_text("not a picture")
    with pytest.raises(SystemExit):
        run(monkeypatch, tmp_path / "out.png", tmp_path / "in.png")
    assert "cannot read the photograph" in capsys.readouterr().err
    assert not (tmp_path / "out.png").exists()
