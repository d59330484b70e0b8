"""The error of transforms over NumPy's own, for every length up to a limit and a sample beyond.

Both are measured against NumPy in extended precision, as the root mean square. NumPy works an
unscaled complex64 transform out in float64, so SciPy, which runs the same code in float32, is
the bar.
"""

import argparse
import time
from types import SimpleNamespace

import numpy as np
import scipy.fft

import pyfuse_cl as pf

ALLOWED = 4
SAME_PRECISION = SimpleNamespace(**vars(np) | {"fft": scipy.fft})
SAMPLE = (4096, 4099, 10_000, 65_537, 3**11, 2**20, 1_000_003, 7**8, 2**24)


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def error_ratio(actual, function, *hosts, peer=SAME_PRECISION):
    """Where the peer is nearly exact, its error is taken as that of rounding the exact result."""
    exact = function(np, *[x.astype(np.result_type(x, np.longdouble)) for x in hosts])
    ours, theirs = (np.linalg.norm((x - exact).ravel()) for x in (actual, function(peer, *hosts)))
    return float(ours / max(theirs, np.finfo(actual.dtype).eps / 5 * np.linalg.norm(exact.ravel())))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--up-to", type=int, default=2100)
    parser.add_argument("--dtypes", nargs="*", default=["complex64", "complex128"])
    options, failed = parser.parse_args(), False
    for dtype in options.dtypes:
        ratios, seconds = {"SciPy": {}, "NumPy": {}}, {}
        for length in (*range(1, options.up_to + 1), *SAMPLE):
            z = normal((max(1, 4096 // length), length), dtype)
            start = time.perf_counter()
            actual = np.asarray(pf.fft.fft(pf.asarray(z)))
            seconds[length] = time.perf_counter() - start
            for own, peer in zip(ratios.values(), (SAME_PRECISION, np), strict=True):
                own[length] = error_ratio(actual, lambda xp, z: xp.fft.fft(z), z, peer=peer)
        for name, own in ratios.items():
            worst, middle = max(own, key=own.get), np.median(list(own.values()))
            print(f"{dtype} over {name}: median {middle:.2f}, worst {own[worst]:.2f} at {worst}")
        times = [seconds[length] for length in range(1, options.up_to + 1)]
        print(
            f"first calls: median {np.median(times):.2f} s, over 1 s: {sum(t > 1 for t in times)}"
        )
        print(f"the slowest took {max(times):.2f} s at {1 + np.argmax(times)}", flush=True)
        failed |= not np.max(list(ratios["SciPy"].values())) <= ALLOWED
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
