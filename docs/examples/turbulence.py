"""Simulates two-dimensional turbulence by a spectral method, and saves a picture of its vorticity.

    python docs/examples/turbulence.py vorticity.png [--size 384] [--steps 2500] [--numpy]

Needs Pillow and tqdm. Small random eddies merge into a few large ones.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

import pyfuse_cl as pf


def simulate(xp, size, steps):
    """The vorticity in a periodic square. `xp` is NumPy or pyfuse_cl."""
    down = xp.fft.fftfreq(size, 1 / size)[:, None]
    right = xp.fft.rfftfreq(size, 1 / size)
    squared = down**2 + right**2
    inverse = 1 / xp.maximum(squared, 1)
    unaliased = xp.maximum(abs(down), right) < size / 3
    damping = xp.exp(-0.25 * (squared * (3 / size) ** 2) ** 4)  # of the finest scales only
    step = 12 / size

    def change(spectrum):
        """The flow carries its own vorticity along."""
        stream = spectrum * inverse
        across = xp.fft.irfft2(1j * down * stream) * xp.fft.irfft2(1j * right * spectrum)
        along = xp.fft.irfft2(1j * right * stream) * xp.fft.irfft2(1j * down * spectrum)
        return xp.fft.rfft2(along - across) * unaliased

    noise = xp.asarray(np.random.default_rng(0).standard_normal((size, size)).tolist())
    spectrum = xp.fft.rfft2(noise) * xp.exp(-((xp.sqrt(squared) - size / 20) ** 2) / 18)
    spectrum /= xp.fft.irfft2(spectrum).std()
    for _ in tqdm(range(steps), unit="step"):
        third = spectrum + step / 3 * change(spectrum)
        half = spectrum + step / 2 * change(third)
        spectrum = (spectrum + step * change(half)) * damping
    return np.asarray(xp.fft.irfft2(spectrum))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    parser.add_argument("--size", type=int, default=384, help="cells along a side: even, from 64")
    parser.add_argument("--steps", type=int, default=2500)
    parser.add_argument("--numpy", action="store_true", help="run the same code on NumPy")
    options = parser.parse_args()
    if options.size < 64 or options.size % 2:
        parser.error("--size must be even, and at least 64")
    if options.picture.suffix != ".png" or not options.picture.parent.is_dir():
        parser.error(f"{options.picture} must end in .png, and be in a folder that exists")
    spin = np.tanh(simulate(np if options.numpy else pf, options.size, options.steps))[..., None]
    colours = 255 - np.where(spin > 0, [60, 220, 215], [225, 160, 50]) * abs(spin)
    Image.fromarray(colours.astype(np.uint8)).save(options.picture)


if __name__ == "__main__":
    main()
