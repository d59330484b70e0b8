"""Runs scripts and notebooks with NumPy and under `run`, and compares what they print and draw.

Each is a process in a copy of its folder, from an empty cache, with NumPy's global seed set.
A notebook's cells are run as one script, without their magics.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import describe_device

ROOT = Path(__file__).parents[1]
MOST_CHANGED_PIXELS = 0.001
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


def outcome(script, ours, folder):
    """Its seconds, exit status, output and figures."""
    (folder / "sitecustomize.py").write_text(_START_UP)
    if script.suffix == ".ipynb":  # A notebook often reads from the folder above its own.
        inside = shutil.copytree(script.parents[1], folder / "copy") / script.parent.name
        cells = [c for c in json.loads(script.read_text())["cells"] if c["cell_type"] == "code"]
        lines = [line for cell in cells for line in (*cell["source"], "\n") if line[0] != "%"]
        (inside / f"{script.stem}.py").write_text("".join(lines))
    else:
        inside = shutil.copytree(script.parent, folder / "copy")
    settings = {"MPLBACKEND": "Agg", "RESULTS": str(folder), "PYFUSE_CACHE_DIR": str(folder / "c")}
    settings["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT)])
    began = time.perf_counter()
    command = [sys.executable, *["-m", "pyfuse_cl", "run"] * ours, f"{script.stem}.py"]
    finished = subprocess.run(
        command, cwd=inside, env=os.environ | settings, capture_output=True, text=True
    )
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


def compare(script):
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        theirs, printed, drawn = outcome(script, False, Path(one))
        ours, own_printed, own_drawn = outcome(script, True, Path(other))
    checks = {
        "fails with NumPy": printed.returncode == 0,
        "fails": own_printed.returncode == 0,
        "prints otherwise": reads_alike(printed.stdout, own_printed.stdout),
        "draws otherwise": len(drawn) == len(own_drawn) and all(map(looks_alike, drawn, own_drawn)),
    }
    fault = next((name for name, holds in checks.items() if not holds), "")
    if fault == "fails":
        print(own_printed.stderr[-1500:], file=sys.stderr)
    return {"numpy": theirs, "run": ours, "figures": len(drawn), "fault": fault}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scripts", nargs="+", type=Path, help=".py or .ipynb files")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options, results = parser.parse_args(), {}
    for script in options.scripts:
        own = results[script.stem] = compare(script.resolve())
        figures = f"{own['numpy']:7.1f} s{own['run']:7.1f} s{own['figures']:3} figures"
        print(f"{script.stem:36}{figures}  {own['fault']}", flush=True)
    if options.json:
        report = {"device": describe_device(), "results": results}
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    raise SystemExit(any(own["fault"] for own in results.values()))


if __name__ == "__main__":
    main()
