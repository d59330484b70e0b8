"""Times one port of one program of NPBench or pyhpc-benchmarks. `suites.py` starts it."""

import fcntl
import importlib
import json
import signal
import sys
import time
from pathlib import Path

import numpy as np

PYHPC_SIZE = 2**20
MOST_SECONDS, MOST_CALLS = 3.0, 6


def npbench(root, name, port, size):
    about = json.loads((root / "bench_info" / f"{name}.json").read_text())["benchmark"]
    stem = f"npbench.benchmarks.{about['relative_path'].replace('/', '.')}.{about['module_name']}"
    values = dict(about["parameters"][size])
    if init := about.get("init"):
        made = getattr(importlib.import_module(stem), init["func_name"])
        outputs = made(*[values[key] for key in init["input_args"]])
        names = init["output_args"]
        values |= zip(names, outputs if len(names) > 1 else [outputs], strict=False)
    function = getattr(importlib.import_module(f"{stem}_{port}"), about["func_name"])
    return function, [values[key] for key in about["input_args"]]


def pyhpc(name, port):
    package = importlib.import_module(f"benchmarks.{name}")
    return package.try_import(port).run, list(package.generate_inputs(PYHPC_SIZE))


def timed(function, inputs, port):
    """Seconds until every result is computed, and the sum of their sizes."""
    copy = sys.modules["jax"].numpy.array if port == "jax" else np.copy
    given = [copy(x) if isinstance(x, np.ndarray) else x for x in inputs]
    if port == "jax":
        sys.modules["jax"].block_until_ready(given)
    start = time.perf_counter()
    found = function(*given)
    if port == "jax":
        sys.modules["jax"].block_until_ready(found)
    seconds = time.perf_counter() - start  # Under `run`, reading a clock waits for the device.
    results = given if found is None else found if isinstance(found, tuple) else [found]
    return seconds, sum([float(abs(x).sum()) for x in results if hasattr(x, "sum")])


def main(root, name, port, size, lock, seconds_allowed):
    sys.path.insert(0, root)
    if port == "jax":
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    is_npbench = (Path(root) / "bench_info").exists()
    function, inputs = npbench(Path(root), name, port, size) if is_npbench else pyhpc(name, port)
    with open(lock, "w") as file:  # Ports that use the GPU or every core have the machine alone.
        fcntl.flock(file, fcntl.LOCK_SH if port.startswith("numba") else fcntl.LOCK_EX)
        signal.alarm(int(seconds_allowed))
        spent, digest = timed(function, inputs, port)
        print(json.dumps({"first": spent, "digest": digest}), flush=True)
        for _ in range(MOST_CALLS):
            if "pyfuse_cl.stream" in sys.modules:
                sys.modules["pyfuse_cl"].wait_for_plans()
            seconds, _ = timed(function, inputs, port)
            print(json.dumps({"seconds": seconds}), flush=True)
            if (spent := spent + seconds) > MOST_SECONDS and seconds > MOST_SECONDS / MOST_CALLS:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
