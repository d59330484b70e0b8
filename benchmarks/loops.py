"""`loop_programs.py` under `python`, with Numba and under `run`: a first and a second call of each.

Under `run`, the caches hold only the ready-made kernels that `doctor` builds.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.caches import new_caches
from benchmarks.timing import describe_device

PROGRAMS = str(Path(__file__).with_name("loop_programs.py"))
WAYS = {
    "python": [PROGRAMS],
    "numba": [PROGRAMS, "--numba"],
    "run": ["-m", "pyfuse_cl", "run", PROGRAMS],
}


def output_of(arguments):
    with new_caches() as caches:
        command, settings = [sys.executable, *arguments], os.environ | caches
        return subprocess.run(command, env=settings, capture_output=True, text=True, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    parser.add_argument("--jobs", type=int, default=1, help="2 runs `python` beside Numba")
    options, results = parser.parse_args(), {}
    outputs = {"run": output_of(WAYS["run"])}
    with ThreadPoolExecutor(options.jobs) as pool:
        others = ("python", "numba")
        outputs |= zip(others, pool.map(output_of, map(WAYS.get, others)), strict=True)
    for way, output in outputs.items():
        for name, *numbers in map(str.split, output.stdout.splitlines()):
            row = zip(("first", "second", "digest"), map(float, numbers), strict=True)
            results.setdefault(name, {})[way] = dict(row)
    reported = output_of([*WAYS["run"][:3], "--report", PROGRAMS]).stderr
    loops = re.findall(r"^.* turns (?:in turn|side by side) on .*$", reported, re.MULTILINE)
    print(*loops, sep="\n")
    for name, ways in results.items():
        print(f"{name:26}", *[f"{x['first']:7.3f} {x['second']:7.4f}" for x in ways.values()])
    if options.json:
        report = {"device": describe_device(), "loops": [x.strip() for x in loops]}
        options.json.write_text(json.dumps(report | {"results": results}, indent=2) + "\n")
    digests = [[ways[way]["digest"] for way in ("run", "python")] for ways in results.values()]
    raise SystemExit(not all(math.isclose(*pair, rel_tol=1e-8) for pair in digests))


if __name__ == "__main__":
    main()
