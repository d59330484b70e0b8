"""Finds the grains in a noisy, unevenly lit picture, and draws each with the cell that is nearest.

It is plain NumPy and SciPy:  python -m pyfuse_cl run docs/examples/grains.py grains.png
"""

import argparse

import numpy as np
from PIL import Image
from scipy import ndimage


def micrograph(size, rng):
    field = ndimage.gaussian_filter(rng.standard_normal((size, size)), size / 100, mode="wrap")
    light = np.linspace(0, 1.5, size)
    return (field > 1.1 * field.std()) + light + rng.normal(0, 0.6, field.shape)


def segment(picture):
    smooth = ndimage.gaussian_filter(picture, len(picture) / 500)
    level = smooth - ndimage.gaussian_filter(smooth, len(picture) / 30, mode="nearest")
    return ndimage.label(
        ndimage.binary_fill_holes(ndimage.binary_opening(level > 0.35, iterations=2))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", help="a PNG file to write")
    parser.add_argument("--size", type=int, default=2048)
    options, rng = parser.parse_args(), np.random.default_rng(1)
    picture = micrograph(options.size, rng)
    labels, count = segment(picture)
    areas = ndimage.sum_labels(labels > 0, labels, np.arange(1, count + 1))
    print(f"{count} grains, with a median area of {np.median(areas):.0f} pixels")

    distance, (rows, columns) = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    shade = np.where(labels > 0, 1, 0.6 * np.exp(-distance * 30 / options.size))
    cells = rng.uniform(0.3, 1, (count + 1, 3))[labels[rows, columns]] * shade[..., None]
    grey = np.clip((picture[..., None] + 0.5) / 3.5, 0, 1).repeat(3, axis=2)
    both = (255 * np.concatenate([grey, cells], axis=1)).astype(np.uint8)
    Image.fromarray(both).resize((800, 400), Image.Resampling.LANCZOS).save(options.output)


if __name__ == "__main__":
    main()
