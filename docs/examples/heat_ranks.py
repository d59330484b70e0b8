"""Heat spreads through a plate whose rows are divided among the ranks.

python docs/examples/heat_ranks.py
python docs/examples/heat_ranks.py --devices gpu:0 gpu:1
mpiexec -n 4 python docs/examples/heat_ranks.py --output plate.npy
"""

import argparse

import numpy as np

import pyfuse_cl as pf


def initial_plate(size):
    """A cold plate with a hot disc, off centre. Its border stays cold."""
    y, x = np.ogrid[:size, :size]
    hot = (y - 0.4 * size) ** 2 + (x - 0.6 * size) ** 2 < (0.2 * size) ** 2
    return np.where(hot, np.float32(100), np.float32(0))


def diffuse(u):
    """One time step, in place, for NumPy's arrays or ours."""
    inner = u[1:-1, 1:-1]
    u[1:-1, 1:-1] = inner + 0.2 * (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * inner
    )


def simulate(comm, size, steps):
    """The plate's inner rows after `steps`, on rank 0."""
    own = comm.scatter(initial_plate(size)[1:-1] if comm.rank == 0 else None)
    # One more row above and below: a neighbour's halo, or the cold border.
    u = pf.zeros((len(own) + 2, size), pf.float32)
    u[1:-1] = own
    for _ in range(steps):
        comm.exchange_halos(u)
        diffuse(u)
        pf.flush(u)  # so that one rank runs the same kernel for each step as several do
    plate = comm.gather(u[1:-1])
    return None if plate is None else np.asarray(plate)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1024, help="cells along each side")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--devices", nargs="+", help="run a rank on each, in this process")
    parser.add_argument("--output", help="a .npy file for the final temperatures")
    options = parser.parse_args()

    def program(comm):
        if options.size - 2 < comm.size:
            parser.error(f"--size must be at least {comm.size + 2}, to give each rank a row")
        plate = simulate(comm, options.size, options.steps)
        if plate is not None:
            print(f"ranks: {comm.size}, hottest: {plate.max():.4f}, mean: {plate.mean():.4f}")
            if options.output:
                np.save(options.output, plate)

    if options.devices:
        pf.collective.run(program, options.devices)
    else:
        program(pf.collective.world())


if __name__ == "__main__":
    main()
