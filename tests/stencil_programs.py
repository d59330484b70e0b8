"""Stencil loops as people write them, for any namespace. Each takes two arrays of one shape."""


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


PLANAR = (heat, insulated, wave, periodic, staggered)
SOLID = (heat_3d, periodic)
