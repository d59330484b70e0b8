"""NPBench and pyhpc-benchmarks under `run`, against their own JAX and Numba ports.

Give it a checkout of each. Programs that loop over rows or elements meet Numba's serial ports, and
the others JAX's. Each port is a process, and its figure is its quickest call after the first.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import describe_device

LOOP_PROGRAMS = """adi azimint_naive cholesky conv2d_bias correlation covariance crc16 deriche
    durbin go_fast gramschmidt lenet lu ludcmp nussinov resnet scattering_self_energies seidel_2d
    spmv symm syr2k syrk trisolv trmm""".split()  # noqa: SIM905
WORKER = Path(__file__).with_name("suite_worker.py")


def measure(root, name, port, options, lock):
    ours = ["-m", "pyfuse_cl", "run", *["--report"] * bool(options.reports)] * (port == "run")
    arguments = [root, name, "numpy" if ours else port, options.size, lock, str(options.seconds)]
    command = [sys.executable, *ours, WORKER, *arguments]
    settings = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    ended = subprocess.run(command, capture_output=True, text=True, env=settings)
    is_late = ended.returncode == -signal.SIGALRM
    printed, errors = (
        ended.stdout,
        f"It took over {options.seconds} s." if is_late else ended.stderr,
    )
    if options.reports:
        options.reports.mkdir(exist_ok=True)
        (options.reports / f"{name}.{port}").write_text(errors)
    first, *later = [json.loads(line) for line in printed.splitlines() if line[:1] == "{"] or [{}]
    if later:
        return first | {"seconds": min(call["seconds"] for call in later)}
    return first | {"error": errors.strip().rpartition("\n")[2][:200]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", help="names, or `loops`, or `arrays`")
    parser.add_argument("--ports", nargs="+", help="such as `run numpy`")
    parser.add_argument("--size", default="L")
    parser.add_argument("--jobs", type=int, default=1, help="processes at once")
    parser.add_argument("--seconds", type=int, default=60, help="the time limit of each")
    parser.add_argument("--reports", type=Path, help="a folder for each `--report`")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    options, jobs, results = parser.parse_args(), [], {}
    for root in options.checkouts:
        names = [path.stem for path in root.glob("bench_info/*.json")]
        for name in sorted(names or [x.parent.name for x in root.glob("benchmarks/*/__init__.py")]):
            kind, peer = ("loops", "numba_n") if name in LOOP_PROGRAMS else ("arrays", "jax")
            if not options.only or {name, kind} & set(options.only):
                jobs += [(root.resolve(), name, port) for port in options.ports or ("run", peer)]
    report = {"device": describe_device(), "size": options.size, "jobs": options.jobs}
    with ThreadPoolExecutor(options.jobs) as pool, tempfile.NamedTemporaryFile() as lock:
        measured = pool.map(lambda job: measure(*job, options, lock.name), jobs)
        for (_, name, port), found in zip(jobs, measured, strict=True):
            results.setdefault(name, {})[port] = found
            shown = [f"{x:.9g}" if key == "digest" else f"{x:.4}" for key, x in found.items()]
            print(f"{name:28}{port:9}", *shown, flush=True)
            if options.json:
                options.json.write_text(json.dumps(report | {"results": results}, indent=2) + "\n")


if __name__ == "__main__":
    main()
