"""Times to start, compiles in a second process, and upload speed: python -m benchmarks.startup"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

import pyfuse_cl as pf
from benchmarks.timing import describe_device
from pyfuse_cl.runtime import find_device

_IMPORT = """
import time
start = time.perf_counter()
import {}
print(time.perf_counter() - start)
"""
_SMALL_SCRIPT = "import numpy as np\nprint(np.arange(5).sum())\n"
_FIRST_CALL = """
import json, time
import numpy as np
import pyfuse_cl as pf

def program(xp, x):
    return xp.cumsum(xp.abs(x @ x.T - x.sum(axis=1)), axis=1)

host = np.random.default_rng(0).integers(-2, 3, (200, 300)).astype(np.float32)
x = pf.asarray(host)
start = time.perf_counter()
with pf.profile() as profile:
    result = np.asarray(program(pf, x))
seconds = time.perf_counter() - start
right = np.array_equal(result, program(np, host))
print(json.dumps({"seconds": seconds, "compiles": profile.compiles, "right": right}))
"""


def in_new_process(code, **variables):
    """The JSON that `code` prints last."""
    output = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **variables},
        text=True,
        timeout=120,
    )
    return json.loads(output.splitlines()[-1])


def measure_imports(repeats):
    """Medians of alternate runs. A first pair is dropped: it writes the bytecode."""
    scripts = [_IMPORT.format(modules) for modules in ("pyfuse_cl.api", "numpy, pyopencl")]
    # An installed package has its bytecode, so a clone is allowed to write its own.
    runs = [
        [in_new_process(script, PYTHONDONTWRITEBYTECODE="") for script in scripts]
        for _ in range(repeats + 1)
    ]
    ours, theirs = map(statistics.median, zip(*runs[1:], strict=True))
    return {"seconds": ours, "numpy_and_pyopencl_seconds": theirs, "ratio": ours / theirs}


def measure_small_script(repeats):
    """Whole processes, under `run` and under `python`, taken as in `measure_imports`."""

    def seconds(*arguments):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            cwd=Path(__file__).parents[1],
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": ""},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "small.py")
        script.write_text(_SMALL_SCRIPT)
        runs = [
            (seconds("-m", "pyfuse_cl", "run", script), seconds(script)) for _ in range(repeats + 1)
        ]
    ours, theirs = map(statistics.median, zip(*runs[1:], strict=True))
    return {"seconds": ours, "python_seconds": theirs, "ratio": ours / theirs}


def measure_processes():
    with tempfile.TemporaryDirectory() as folder:
        return [in_new_process(_FIRST_CALL, PYFUSE_CACHE_DIR=folder) for _ in range(2)]


def measure_upload(nbytes, repeats):
    """Each way ends with the data on the device. The plain copy's buffer already exists."""
    host = np.arange(nbytes // 4, dtype=np.uint32)
    context = cl.Context([find_device(None)._hardware])
    queue = cl.CommandQueue(context)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, host.nbytes)
    runs = []
    for _ in range(repeats + 1):
        x = None  # Its memory is reused, as the plain copy's is.
        start = time.perf_counter()
        x = pf.asarray(host)
        pf.synchronize()
        middle = time.perf_counter()
        cl.enqueue_copy(queue, buffer, host)
        queue.finish()
        runs.append((middle - start, time.perf_counter() - middle))
    ours, plain = map(statistics.median, zip(*runs[1:], strict=True))
    return {
        "bytes": host.nbytes,
        "seconds": ours,
        "plain_seconds": plain,
        "first_seconds": runs[0][0],
        "first_plain_seconds": runs[0][1],
        "speedup": plain / ours,
        "right": np.array_equal(np.asarray(x), host),
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=10**9, help="the size of the upload")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    if options.bytes < 4 or options.repeats < 1:
        parser.error("--bytes must be at least 4, and --repeats at least 1")

    imports = measure_imports(options.repeats)
    print(
        f"import: {imports['seconds'] * 1e3:.0f} ms, {imports['ratio']:.2f} times that of "
        f"NumPy and PyOpenCL ({imports['numpy_and_pyopencl_seconds'] * 1e3:.0f} ms)"
    )
    small = measure_small_script(options.repeats)
    print(
        f"a script with no large array: {small['seconds'] * 1e3:.0f} ms under run, "
        f"{small['ratio']:.2f} times its {small['python_seconds'] * 1e3:.0f} ms under python"
    )
    processes = measure_processes()
    for name, run in zip(("first", "second"), processes, strict=True):
        print(
            f"{name} process: {run['compiles']} compiles, first call {run['seconds'] * 1e3:.0f} ms"
            + " WRONG" * (not run["right"])
        )
    device, upload = describe_device(), measure_upload(options.bytes, options.repeats)
    print(
        f"asarray on {device['name']}: {upload['bytes'] / upload['seconds'] / 1e9:.1f} GB/s, "
        f"{upload['speedup']:.2f} times a plain copy's speed" + " WRONG" * (not upload["right"])
    )
    if options.json:
        report = {
            "device": device,
            "import": imports,
            "small_script": small,
            "processes": processes,
            "upload": upload,
        }
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    right = all(run["right"] for run in (*processes, upload))
    return int(not right or processes[1]["compiles"] > 0)


if __name__ == "__main__":
    sys.exit(main())
