"""Whole programs, unmodified: their first run, that of a second process, and warm, beside peers.

Each runs in processes of its own, after `doctor`. PYFUSE_DEVICE chooses the device. `hybrid` is the
same program with NumPy itself, under `run`.
"""

import argparse
import importlib
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.caches import new_caches
from benchmarks.timing import describe_device, settle
from benchmarks.whole_programs import LOOPS, STEPS

PROGRAMS = {program.__name__: program for program in (*STEPS, *LOOPS)}
TOLERANCE = {"float32": 1e-3, "float64": 1e-8}  # of the largest value, after thousands of steps
WARM_RUNS = 5
WARM_SECONDS = 1.0
_IMPORT = re.compile(r"^import numpy as np$", re.MULTILINE)


def program_named(name):
    """One of `PROGRAMS`, or the `main` of a script, with only its import of NumPy changed."""
    if name in PROGRAMS:
        return PROGRAMS[name]
    text = Path(name).read_text()

    def run(module):
        names = {"__name__": Path(name).stem}
        exec(_IMPORT.sub(f"import {module.__name__} as np", text), names)
        return names["main"]()

    return run


def timed(name, module_name, result_file, warm):
    """In a child. A run ends when its result is on the host, and the first opens the device."""
    program, module = program_named(name), importlib.import_module(module_name)
    to_host = getattr(module, "asnumpy", np.asarray)

    def run():
        start = time.perf_counter()
        result = to_host(program(module))
        return time.perf_counter() - start, result

    first, result = run()
    np.save(result_file, result)
    times = []
    if warm:
        settle()
    while warm and len(times) < WARM_RUNS and (len(times) < 2 or sum(times) < WARM_SECONDS):
        times.append(run()[0])
        if "pyfuse_cl.stream" not in sys.modules and module is np and sum(times) > WARM_SECONDS:
            break  # It has nothing to warm up.
    return {"first": first, "warm": statistics.median(times or [first])}


def in_child(folder, caches, seconds, launcher, *arguments):
    """`timed`, from a script in `folder`."""
    code = "import json, sys; sys.path.append('.'); from benchmarks.programs import timed\n"
    code += "print(json.dumps(timed(*json.loads(sys.argv[1]))))"
    (script := folder / "child.py").write_text(code)
    try:
        finished = subprocess.run(
            [sys.executable, "-W", "ignore", *launcher, script, json.dumps(arguments)],
            cwd=Path(__file__).parents[1],
            env=os.environ | caches,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return {"failure": f"timed out after {seconds:g} s"}
    if finished.returncode:
        return {"failure": finished.stderr.strip()[-500:]}
    return json.loads(finished.stdout.splitlines()[-1])


def is_right(got, wanted):
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    allowed = TOLERANCE.get(wanted.dtype.name, 0) * np.abs(wanted).max()
    return bool(np.abs(got.astype(float) - wanted).max() <= allowed)


def measure(name, peers, seconds):
    with tempfile.TemporaryDirectory() as temporary, new_caches() as caches:
        folder = Path(temporary)

        def run(module, label, warm=True, launcher=()):
            result = str(folder / f"{label}.npy")
            return in_child(folder, caches, seconds, launcher, name, module, result, warm)

        result = {"pyfuse": (ours := run("pyfuse_cl", "first"))}
        if "failure" not in ours:
            second = run("pyfuse_cl", "second", warm=False)
            ours |= {"second": second["first"]} if "first" in second else second
        for peer in peers:
            result[peer] = run(peer, peer)
        hybrid = result["hybrid"] = run("numpy", "hybrid", launcher=("-m", "pyfuse_cl", "run"))
        if "failure" not in ours | hybrid:
            first, second, mixed, wanted = (
                np.load(folder / f"{x}.npy") for x in ("first", "second", "hybrid", "numpy")
            )
            ours["right"], hybrid["right"] = is_right(first, wanted), is_right(mixed, wanted)
            ours["same_bits"] = first.tobytes() == second.tobytes()
        return result


def is_sound(result):
    ours, hybrid = result["pyfuse"], result["hybrid"]
    return (
        "failure" not in ours | hybrid and ours["right"] and ours["same_bits"] and hybrid["right"]
    )


def progress_line(result):
    ours = result["pyfuse"]
    if failure := (ours | result["hybrid"]).get("failure"):
        return failure
    line = f"first {ours['first']:5.2f}  second {ours['second']:5.2f}  warm {ours['warm']:6.3f}"
    for peer, own in list(result.items())[1:]:
        ratio = f"{own['warm']:6.3f} ({own['warm'] / ours['warm']:5.2f}x)" if "warm" in own else "-"
        line += f"  {peer} {ratio}"
    return line + "  WRONG" * (not is_sound(result))


def main(arguments=None):
    """Returns 1 if pyfuse_cl failed or was wrong anywhere."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="of whole_programs.py, or scripts whose main() returns an array")
    add("--no-cupy", action="store_true", help="leave CuPy out, though there is a GPU")
    add("--time-limit", type=float, default=60, help="seconds for one process")
    add("--json", type=Path, help="write the results here, after each one")
    options = parser.parse_args(arguments)
    for name in options.names:
        if name not in PROGRAMS and not Path(name).is_file():
            parser.error(f"{name} is neither a file nor one of: {', '.join(PROGRAMS)}")
    device, peers = describe_device(), ["numpy"]
    if device["kind"] == "gpu" and not options.no_cupy and importlib.util.find_spec("cupy"):
        peers.append("cupy")
    print(device["name"], flush=True)
    report = {"device": device, "peers": peers, "results": {}}
    for name in options.names or PROGRAMS:
        located = name if name in PROGRAMS else str(Path(name).resolve())
        result = report["results"][Path(name).stem] = measure(located, peers, options.time_limit)
        print(f"{Path(name).stem:30} {progress_line(result)}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(not all(map(is_sound, report["results"].values())))


if __name__ == "__main__":
    sys.exit(main())
