"""Blurs a photograph and outlines its edges, with filters written as slices.

    python docs/examples/photo_filter.py edges.png [photograph.jpg]

Needs Pillow. With no photograph, it uses the astronaut that scikit-image ships.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import pyfuse_cl as pf


def outline(xp, pixels):
    """Takes and returns rows of 8-bit RGB. `xp` is NumPy or pyfuse_cl."""
    x = xp.pad(pixels, ((2, 2), (2, 2), (0, 0)), mode="edge").astype("float32")
    x = (x[:-2] + 2 * x[1:-1] + x[2:]) * 0.25
    blurred = (x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]) * 0.25

    grey = 0.299 * blurred[..., 0] + 0.587 * blurred[..., 1] + 0.114 * blurred[..., 2]
    across, down = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
    sobel_x = across[:-2] + 2 * across[1:-1] + across[2:]
    sobel_y = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    edges = abs(sobel_x) + abs(sobel_y)

    return xp.clip(blurred[1:-1, 1:-1] - 0.5 * edges[..., None], 0, 255).astype("uint8")


def load(path):
    if path is not None:
        with Image.open(path) as photograph:
            return np.asarray(photograph.convert("RGB"))
    try:
        from skimage.data import astronaut
    except ImportError:
        sys.exit("Name a photograph, or install scikit-image to use one of its own.")
    return astronaut()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("photograph", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.photograph and arguments.photograph.resolve() == arguments.output.resolve():
        parser.error("the output would overwrite the photograph")
    try:
        pixels = load(arguments.photograph)
    except OSError as error:
        parser.error(f"cannot read the photograph: {error}")

    with pf.profile() as profile:
        picture = np.asarray(outline(pf, pf.asarray(pixels)))
    try:
        Image.fromarray(picture).save(arguments.output)
    except (OSError, ValueError) as error:
        parser.error(f"cannot save the picture: {error}")

    different = np.count_nonzero(picture != outline(np, pixels))
    print(f"Saved {arguments.output}. Kernel launches: {profile.launches}.")
    print(f"Values that differ from NumPy's: {different} of {picture.size}.")
    return int(different > 0)


if __name__ == "__main__":
    sys.exit(main())
