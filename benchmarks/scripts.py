"""Runs scripts and notebooks with NumPy and under `run`, and compares what they print and draw.

Each is a process in a copy of its folder, with NumPy's global seed set. Under `run` it goes twice:
with only the ready-made kernels that `doctor` builds, and then with what that left. `--empty` adds
a run from empty caches, the driver's included.
A notebook's cells are run as one script, without their magics. A file named INCLUDE beside a
script lists the packages for `run --include`.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.caches import built, new_caches
from benchmarks.timing import describe_device

ROOT = Path(__file__).parents[1]
MOST_CHANGED_PIXELS = 0.001
_DEVICE = threading.Lock()
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")
_START_UP = """
import os, sys, threading
import numpy
numpy.random.seed(0)
fresh = numpy.random.default_rng
numpy.random.default_rng = lambda seed=None: fresh(0 if seed is None else seed)

@threading._register_atexit  # before Matplotlib closes its figures
def finish():
    folder, plots = os.environ["RESULTS"], sys.modules.get("matplotlib.pyplot")
    for number in plots.get_fignums() if plots else ():
        plots.figure(number).savefig(f"{folder}/{number}.png", dpi=60)
"""


def outcome(script, caches, limit, *flags):
    """Its seconds, exit status, output and figures. With no `caches`, it is NumPy's."""
    # Processes that share a GPU wait for each other at every read.
    with tempfile.TemporaryDirectory() as folder, _DEVICE if caches else contextlib.nullcontext():
        return outcome_in(Path(folder), script, caches, limit, flags)


def outcome_in(folder, script, caches, limit, flags):
    (folder / "sitecustomize.py").write_text(_START_UP)
    if script.suffix == ".ipynb":  # A notebook often reads from the folder above its own.
        inside = shutil.copytree(script.parents[1], folder / "copy") / script.parent.name
        cells = [c for c in json.loads(script.read_text())["cells"] if c["cell_type"] == "code"]
        lines = [line for cell in cells for line in (*cell["source"], "\n") if line[0] != "%"]
        (inside / f"{script.stem}.py").write_text("".join(lines))
    else:
        inside = shutil.copytree(script.parent, folder / "copy")
    settings = {"MPLBACKEND": "Agg", "RESULTS": str(folder), **caches}
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    settings["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT), *inherited])
    if (script.parent / "INCLUDE").exists():
        settings["PYFUSE_INCLUDE"] = (script.parent / "INCLUDE").read_text()
    began = time.perf_counter()
    command = [
        sys.executable,
        *["-m", "pyfuse_cl", "run", *flags] * bool(caches),
        f"{script.stem}.py",
    ]
    options = {"cwd": inside, "env": os.environ | settings, "capture_output": True, "text": True}
    try:
        finished = subprocess.run(command, timeout=limit, **options)
    except subprocess.TimeoutExpired:
        finished = subprocess.CompletedProcess(command, 1, "", f"It took over {limit} s.")
    seconds = time.perf_counter() - began
    figures = [np.asarray(Image.open(path)).astype(int) for path in sorted(folder.glob("*.png"))]
    return seconds, finished, figures


def reads_alike(first, second):
    one, other = _NUMBER.split(first), _NUMBER.split(second)
    if one[::2] != other[::2]:
        return False
    return np.allclose(np.array(one[1::2], float), np.array(other[1::2], float), 1e-6, 1e-9)


def looks_alike(first, second):
    changed = (abs(first - second).max(-1) > 8).mean() if first.shape == second.shape else 1
    return changed <= MOST_CHANGED_PIXELS


def fault_in(ours, theirs):
    (_, printed, drawn), (_, own_printed, own_drawn) = theirs, ours
    checks = {
        "fails with NumPy": printed.returncode == 0,
        "fails": own_printed.returncode == 0,
        "prints otherwise": reads_alike(printed.stdout, own_printed.stdout),
        "draws otherwise": len(drawn) == len(own_drawn) and all(map(looks_alike, drawn, own_drawn)),
    }
    fault = next((name for name, holds in checks.items() if not holds), "")
    if fault == "prints otherwise":
        pairs = zip(printed.stdout.splitlines(), own_printed.stdout.splitlines(), strict=False)
        for pair in [pair for pair in pairs if not reads_alike(*pair)][:3]:
            print(*pair, sep="\n", file=sys.stderr)
    elif fault.startswith("fails"):
        print((own_printed if fault == "fails" else printed).stderr[-1500:], file=sys.stderr)
    return fault


def compare(script, options):
    limit, reports = options.seconds, options.reports
    with new_caches(empty=True) as none, new_caches() as caches:
        empty = outcome(script, none, limit) if options.empty else None
        theirs, first = (outcome(script, own, limit) for own in ({}, caches))
        second = first if options.once else outcome(script, caches, limit)
        reported = outcome(script, caches, limit, "--report") if reports else None
    seconds = {"numpy": theirs[0], "run": first[0]} | (
        {} if options.once else {"second": second[0]}
    )
    if reported:
        reports.mkdir(parents=True, exist_ok=True)
        (reports / f"{script.parent.name}_{script.stem}.txt").write_text(reported[1].stderr[-6000:])
        named = re.search(r"The program took (\S+) s", reported[1].stderr)
        seconds |= {"reported": reported[0], "named": float(named[1]) if named else 0}
    fault = fault_in(first, theirs) or fault_in(second, theirs)
    if empty:
        seconds["empty"], fault = empty[0], fault or fault_in(empty, theirs)
    if not fault and len({own[1].stdout for own in (first, second, empty or first)}) > 1:
        fault = "prints otherwise from run to run"
    return {**seconds, "figures": len(theirs[2]), "fault": fault}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scripts", nargs="+", type=Path, help=".py or .ipynb files")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    parser.add_argument("--jobs", type=int, default=1, help="scripts at once under `python`")
    parser.add_argument("--seconds", type=float, help="the time limit of each process")
    parser.add_argument("--reports", type=Path, help="a folder for a third run's `--report`")
    parser.add_argument("--once", action="store_true", help="leave out the second run")
    parser.add_argument("--empty", action="store_true", help="also run from empty caches")
    options, results = parser.parse_args(), {}
    scripts = [script.resolve() for script in options.scripts]
    built()
    report = {"device": describe_device(), "jobs": options.jobs, "alone": True, "results": results}
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda script: compare(script, options), scripts)
        for script, own in zip(scripts, found, strict=True):
            name = script.parent.name if script.stem == "main" else script.stem
            results[name] = own
            columns = [key for key in ("numpy", "run", "second", "empty") if key in own]
            seconds = "".join(f"{own[key]:7.1f} s" for key in columns)
            print(f"{name:36}{seconds}{own['figures']:3} figures  {own['fault']}", flush=True)
            if options.json:
                options.json.write_text(json.dumps(report, indent=2) + "\n")
    raise SystemExit(any(own["fault"] for own in results.values()))


if __name__ == "__main__":
    main()
