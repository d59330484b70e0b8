"""The SciPy example draws the same picture under `run`, from kernels."""

import numpy as np
import targets
from PIL import Image
from processes import OURS


def test_the_picture_is_scipys(python, tmp_path):
    example = [str(targets.ROOT / "docs" / "examples" / "grains.py"), "--size", "512"]
    ours, theirs = python(*OURS, "--report", *example, "ours.png"), python(*example, "theirs.png")
    assert ours.stdout == theirs.stdout and "grains" in ours.stdout
    assert "device: launching" in ours.stderr and "scipy.ndimage" not in ours.stderr
    pictures = [np.asarray(Image.open(tmp_path / f"{name}.png")) for name in ("ours", "theirs")]
    np.testing.assert_allclose(*[x.astype(int) for x in pictures], rtol=0, atol=1)
