"""The fluid example saves the same picture on either array library."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "fluid.py"))


def run(monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", ["fluid.py", "--height", "96", *map(str, arguments)])
    EXAMPLE["main"]()


def test_the_picture_is_numpys_and_progress_is_shown(monkeypatch, tmp_path, capsys):
    pictures = []
    for name, options in {"device": [], "host": ["--numpy"]}.items():
        run(monkeypatch, tmp_path / name, "--steps", 3, "--frames", 1, *options)
        assert "3/3" in capsys.readouterr().err
        with Image.open(tmp_path / name / "wake_0001.png") as picture:
            pictures.append(np.asarray(picture).astype(int))
    assert pictures[0].shape == (96, 264, 3)
    # `exp` and `tanh` differ in their last bits, which can tip a colour to the next integer.
    np.testing.assert_allclose(*pictures, rtol=0, atol=1)
    redness = pictures[0][..., 0] - pictures[0][..., 2]
    assert redness[:44, 36].max() > 100
    assert redness[52:, 36].min() < -100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--height", 8], "at least 96"),
        (["--steps", 2, "--frames", 3], "--frames must be"),
        (["--numpy"], "cannot save"),
    ],
)
def test_bad_arguments_are_explained(monkeypatch, tmp_path, capsys, options, message):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(SystemExit):
        run(monkeypatch, tmp_path / "file", *options)
    assert message in capsys.readouterr().err
    assert (tmp_path / "file").read_text() == "kept"
