"""Simulates flow past a cylinder by the lattice Boltzmann method, and saves pictures of its wake.

    python docs/examples/fluid.py pictures/ [--height 200] [--steps 10000] [--frames 10] [--numpy]

Needs Pillow and tqdm. Red fluid spins clockwise, and blue anticlockwise.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

import pyfuse_cl as pf

# Each cell holds the amount of fluid that moves in each of nine directions, as (down, right).
DIRECTIONS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
WEIGHTS = [4 / 9 / 4 ** (down**2 + right**2) for down, right in DIRECTIONS]
SPEED = 0.1  # of the incoming flow, in cells a step
REYNOLDS = 120


def equilibrium(density, down, right):
    """What each direction holds once collisions have settled, at this density and velocity."""
    still = 1 - 1.5 * (down * down + right * right)
    along = (3 * (dy * down + dx * right) for dy, dx in DIRECTIONS)
    return [w * density * (still + a + 0.5 * a * a) for w, a in zip(WEIGHTS, along, strict=True)]


def moments(amounts):
    """The density and the two components of velocity."""
    density = sum(amounts)
    down = sum(amounts[6:]) - sum(amounts[:3])
    right = sum(amounts[2::3]) - sum(amounts[::3])
    return density, down / density, right / density


class Tunnel:
    """A wind tunnel whose edges wrap around. `xp` is NumPy or pyfuse_cl."""

    def __init__(self, xp, height):
        self.xp = xp
        self.radius = height / 12
        self.relaxation = 1 / (0.5 + 3 * SPEED * 2 * self.radius / REYNOLDS)
        y = xp.arange(height, dtype="float32")[:, None] - height / 2
        x = xp.arange(3 * height, dtype="float32")[None, :] - height / 2
        self.solid = x * x + y * y < self.radius**2
        # Where the tunnel's ends meet, a soft band calms the wake back into a steady inflow.
        self.calming = 0.2 * xp.maximum(abs(x / height - 1) * 8 - 11, 0) ** 2
        # A sideways nudge behind the cylinder starts the shedding sooner.
        nudge = SPEED * xp.exp(-((x - 2 * self.radius) ** 2 + y * y) / self.radius**2)
        self.amounts = equilibrium(1.0, nudge, SPEED)

    def step(self):
        xp = self.xp
        moved = [xp.roll(a, d, axis=(0, 1)) for a, d in zip(self.amounts, DIRECTIONS, strict=True)]
        settled, inflow = equilibrium(*moments(moved)), equilibrium(1.0, 0.0, SPEED)
        self.amounts = [
            xp.where(
                self.solid,
                opposite,
                amount + self.relaxation * (goal - amount) + self.calming * (calm - goal),
            )
            for amount, opposite, goal, calm in zip(
                moved, moved[::-1], settled, inflow, strict=True
            )
        ]

    def picture(self):
        """The spin of the fluid, as rows of 8-bit RGB on the host."""
        xp = self.xp
        _, down, right = moments(self.amounts)
        spin = xp.roll(down, -1, 1) - xp.roll(down, 1, 1)
        spin = spin - xp.roll(right, -1, 0) + xp.roll(right, 1, 0)
        spin = xp.tanh(spin * (0.4 * self.radius / SPEED))
        fading = [xp.maximum(-spin, 0), 0.8 * abs(spin), xp.maximum(spin, 0)]
        colours = xp.where(self.solid[..., None], 60, 255 - 235 * xp.stack(fading, axis=-1))
        band = len(colours) // 8  # The spin where the wake is calmed is not the flow's own.
        return np.asarray(colours[:, band:-band].astype("uint8"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--height", type=int, default=200, help="in cells; the length is thrice it")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--numpy", action="store_true", help="run the same code on NumPy")
    arguments = parser.parse_args()
    steps, frames = arguments.steps, arguments.frames
    if arguments.height < 96:
        parser.error("--height must be at least 96, or the flow is unstable")
    if not 1 <= frames <= steps:
        parser.error("--frames must be from 1 to the number of steps")
    paths = {
        steps * frame // frames: arguments.folder / f"wake_{frame:04}.png"
        for frame in range(1, frames + 1)
    }

    tunnel = Tunnel(np if arguments.numpy else pf, arguments.height)
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for step in tqdm(range(1, steps + 1), unit="step"):
            tunnel.step()
            if step in paths:
                Image.fromarray(tunnel.picture()).save(paths[step])
    except OSError as error:
        parser.error(f"cannot save the pictures: {error}")
    print(f"Saved {frames} pictures in {arguments.folder}.")


if __name__ == "__main__":
    main()
