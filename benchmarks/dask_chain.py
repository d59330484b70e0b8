"""A chain of elementwise ops and a sum through Dask, over our chunks and over CuPy's or NumPy's.

python -m benchmarks.dask_chain [--chunk-mib 128] [--chunks 32] [--peer numpy]
"""

import argparse
import importlib.util
import json
from pathlib import Path

import dask
import dask.array as da
import numpy as np

import pyfuse_cl as pf
import pyfuse_cl.dask
from benchmarks.timing import describe_device, seconds_per_call

TOLERANCE = 1e-4


def chain(x):
    """The sum of the squares of GELU."""
    y = 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
    return (y * y).sum()


def resident(backend, host, chunks):
    """`chunks` different chunks, in the memory of the back end's device."""
    first = da.from_array(host, chunks=-1).to_backend(backend).persist()
    return da.concatenate([first + number / chunks for number in range(chunks)]).persist()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--chunk-mib", type=float, default=128)
    parser.add_argument("--chunks", type=int, default=32)
    installed = "cupy" if importlib.util.find_spec("cupy") else "numpy"
    parser.add_argument("--peer", choices=("cupy", "numpy"), default=installed)
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args(arguments)
    size, chunks = int(options.chunk_mib * 2**18), options.chunks
    if size < 1 or chunks < 1:
        parser.error("there must be at least one chunk, of at least one element")
    # A pattern that repeats has a reference that is exact and cheap.
    pattern = np.random.default_rng(0).standard_normal(4099, np.float32)
    whole, rest = divmod(size, len(pattern))
    shifted = [(pattern + number / chunks).astype(float) for number in range(chunks)]
    wanted = sum(whole * chain(own) + chain(own[:rest]) for own in shifted)
    report = {"device": describe_device(), "dask": dask.__version__, "seconds": {}, "wrong": []}
    report |= {"chunk_bytes": 4 * size, "chunks": chunks, "schedulers": {}}

    for backend in ("pyfuse_cl", options.peer):
        total = chain(resident(backend, np.resize(pattern, size), chunks))
        if not abs(float(total.compute()) - wanted) <= TOLERANCE * wanted:
            report["wrong"].append(backend)
            continue
        if backend == "pyfuse_cl":
            with pf.profile() as profile:
                float(total.compute())
            report |= {"launches": profile.launches, "warm_searches": profile.searches}
            report["warm_compiles"] = profile.compiles
            print(f"{profile.launches / chunks:.2f} launches a chunk, with the final sums")
        # Each library gets whichever of Dask's local schedulers suits it better.
        times = {
            name: seconds_per_call(lambda x=total, name=name: x.compute(scheduler=name), float)
            for name in ("threads", "sync")
        }
        best = report["schedulers"][backend] = min(times, key=times.get)
        report["seconds"][backend] = times[best]
        print(f"{backend:10}{times[best] * 1e3:10.2f} ms, scheduler={best}", flush=True)
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    if report["wrong"]:
        raise SystemExit(f"wrong results: {', '.join(report['wrong'])}")
    ours, theirs = report["seconds"].values()
    print(f"{theirs / ours:.2f} times as fast as Dask over {options.peer}")


if __name__ == "__main__":
    main()
