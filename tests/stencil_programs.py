"""Stencil loops as people write them, for any namespace. Each takes two arrays of one shape."""

import numpy as np


def heat(xp, u, v, steps=4):
    for _ in range(steps):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + around)
    return [u]


def insulated(xp, u, v, steps=3):
    """Edges that copy their neighbours, one that is fixed, and a source in memory."""
    for step in range(steps):
        old = u.copy()
        along = old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]
        u[1:-1, 1:-1] = along / 4 - v[1:-1, 1:-1]
        u[:, -1] = u[:, -2]
        u[0] = u[1]
        u[:, 0] = v[:, 3]
        u[-1] = step
    return [u]


def wave(xp, u, v, steps=3):
    """Two results, each read by later steps."""
    for _ in range(steps):
        new = xp.zeros_like(u)
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        new[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - v[1:-1, 1:-1] + bend / 4
        u, v = new, u
    return [u, v]


def periodic(xp, u, v, steps=2):
    for _ in range(steps):
        u = u + sum(xp.roll(u, by, axis) - u for axis in range(u.ndim) for by in (1, -1)) / 8
    return [u]


def staggered(xp, u, v, steps=3):
    for _ in range(steps):
        v[1:] -= (u[1:] - u[:-1]) / 2
        u[:-1, :-1] -= (v[1:, :-1] - v[:-1, :-1] + v[:-1, 1:]) / 2
    return [u, v]


def heat_3d(xp, u, v, steps=2):
    inner = (slice(1, -1),) * 3
    for _ in range(steps):
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        u[inner] = (around + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2] + 2 * u[inner]) / 8
        u[:, 0] = u[:, 1]
    return [u]


def random_steps(seed):
    """Writes of boxes, mostly from boxes near them or across an edge. Any sides from 9 will do."""

    def program(xp, *arrays):
        rng, arrays, shape = np.random.default_rng(seed), list(arrays), arrays[0].shape

        def near(box):
            moves = [(s, rng.integers(-min(s.start, 2), min(n - s.stop, 2) + 1)) for s, n in box]
            return tuple(slice(s.start + int(by), s.stop + int(by)) for s, by in moves)

        for step in range(rng.integers(3, 9)):
            spans = [[(0, n), (1, n - 1), (2, n), (0, 1), (n - 2, n), (3, 7)] for n in shape]
            box = [(slice(*own[rng.integers(6)]), n) for own, n in zip(spans, shape, strict=True)]
            first, second, written = (arrays[n] for n in rng.integers(2, size=3))
            at, axis, kind = tuple(s for s, _ in box), int(rng.integers(len(shape))), rng.random()
            if kind < 0.2:
                arrays[step % 2] = xp.roll(first, int(rng.integers(-2, 3)), axis) - second
            elif kind < 0.3:
                arrays[step % 2] = xp.where(first > second, xp.arange(shape[-1]) % 5, second)
                arrays[step % 2] = arrays[step % 2].astype(first.dtype)
            elif kind < 0.35:
                written[at] = step
            elif kind < 0.4:  # No step marches past these, which read from far away.
                written[at] = (xp.flip(first, axis) if step % 2 else first[:1] - second)[at]
            else:
                written[at] = first[near(box)] - second[near(box)]
        return arrays

    return program


PLANAR = (heat, insulated, wave, periodic, staggered)
SOLID = (heat_3d, periodic)
