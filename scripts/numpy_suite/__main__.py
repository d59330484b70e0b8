"""Runs the installed NumPy's tests against this checkout, and fails on an unlisted difference.

    python -m scripts.numpy_suite [FILE ...] [-k EXPRESSION] [--refusals]

A FILE is relative to NumPy's folder. Some need Hypothesis. Memory is watched on Linux only.

Each call, subscript and operator in a test runs in NumPy and again on the device. The two must
agree in value, shape, dtype, in what they write and share, and in refusing. The test then goes on
with the device's values. tests/numpy_suite_departures.txt lists the differences that are known.
"""

import argparse
import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy

from . import verdicts

ROOT = Path(__file__).resolve().parents[2]
NUMPY = Path(numpy.__file__).parent
KNOWN = ROOT / "tests" / "numpy_suite_departures.txt"

_LIB = """arraypad arraysetops function_base histograms index_tricks nanfunctions polynomial
regression shape_base stride_tricks twodim_base type_check ufunclike"""
_CORE = "einsum function_base indexerrors indexing item_selection numeric shape_base"
FILES = [f"lib/tests/test_{name}.py" for name in _LIB.split()]
FILES += [f"_core/tests/test_{name}.py" for name in _CORE.split()]

_GRACE = 3  # times a test's seconds, for the call that is running when they are up
_START_SECONDS = 60


def _megabytes(process: int) -> float:
    try:
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20
    except OSError:
        return 0


def _watch(worker: subprocess.Popen[bytes], log: Path, options: Any) -> tuple[str | None, float]:
    """Waits for the worker. Gives the limit that it broke, if any, and its peak memory."""
    logged, deadline, peak = log.stat().st_size, time.monotonic() + _START_SECONDS, 0.0
    try:
        while worker.poll() is None:
            if (size := log.stat().st_size) != logged:
                logged, deadline = size, time.monotonic() + _GRACE * options.seconds
            if (peak := max(peak, _megabytes(worker.pid))) > options.megabytes:
                return f"used over {options.megabytes} MB", peak
            if time.monotonic() > deadline:
                return f"ran for over {_GRACE * options.seconds:g} s", peak
            time.sleep(0.05)
        return None, peak
    finally:
        worker.kill()
        worker.wait()


def run_file(file: Path, options: Any) -> tuple[list[dict[str, Any]], float]:
    """A record for each test, and the peak memory. A worker that is stopped is replaced."""
    paths = [str(ROOT), str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "NPY_AVAILABLE_MEM": f"{options.megabytes // 2} MB",  # tests that need more skip themselves
    }
    with tempfile.TemporaryDirectory() as folder:
        log, output = Path(folder, "log"), Path(folder, "output")
        log.touch()
        command = [sys.executable, "-m", "pytest", str(file), "-k", options.k, "-m", "not slow"]
        command += ["-c", os.devnull, "--noconftest", "--assert=plain", "--tb=line", "-q"]
        command += [f"--rootdir={NUMPY if file.is_relative_to(NUMPY) else file.parent}"]
        command += ["-p", "no:cacheprovider", "-p", f"{__package__}.worker", f"--mirror-log={log}"]
        command += [f"--mirror-{n}={getattr(options, n)}" for n in ("seconds", "repeats", "way")]
        stops, peak, begun = {}, 0.0, 0
        while True:
            with output.open("w") as sink:
                worker = subprocess.Popen(
                    command, cwd=folder, env=environment, stdout=sink, stderr=sink
                )
                broken, used = _watch(worker, log, options)
            peak = max(peak, used)
            events = [json.loads(line) for line in log.read_text().splitlines()]
            records = {event["test"]: event for event in events}
            if broken is None and worker.returncode in (0, 1, 5):  # passed, failed, found no test
                if not records and worker.returncode != 5:
                    sys.exit(f"{file} could not be run:\n{output.read_text()}")
                break
            if len(records) == begun:
                sys.exit(f"{file} could not be run: {broken or ''}\n{output.read_text()}")
            last = events[-1]["test"]
            if used > options.megabytes and len(records) > begun + 1:
                # A driver's compiler keeps memory, so only a worker's first test is to blame.
                kept = [json.dumps(event) + "\n" for event in events if event["test"] != last]
                log.write_text("".join(kept))
                begun = len(records) - 1
            else:
                stops[last] = broken or f"ended with status {worker.returncode}"
                begun = len(records)
    for test, record in records.items():
        if test in stops or "agreed" not in record:
            record["stopped"] = stops.get(test, "did not finish")
    return list(records.values()), peak


def _notes(record: dict[str, Any]) -> Iterator[str]:
    for function, error in record.get("refusals", {}).items():
        yield f"refused: {function} {record['test']}\n    {error}"
    if verdicts.outcome(record) == "broken":
        yield f"broken: {record['test']}\n    {record['failure']}"


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("files", nargs="*", default=FILES, metavar="FILE")
    add("-k", default="", metavar="EXPRESSION", help="chooses tests, as for pytest")
    add("--megabytes", type=int, default=2000, help="a test that takes more is stopped")
    add("--seconds", type=float, default=60, help="for each test; later calls are left to NumPy")
    add("--repeats", type=float, default=2, help="of one kind of call on one line; may be inf")
    add("--way", default="ready", help="how ops are run: see tests/targets.py")
    add("--known", type=Path, default=KNOWN, help="the list of known differences")
    add("--refusals", action="store_true", help="also show refusals, and broken tests")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    known = verdicts.read_known(options.known.read_text())
    outcomes: Counter[str] = Counter()
    calls: Counter[str] = Counter()
    used, unlisted = set(), 0
    for file in options.files:
        records, peak = run_file(NUMPY / file, options)
        for record in records:
            outcomes[verdicts.outcome(record)] += 1
            calls.update({key: record.get(key, 0) for key in ("agreed", "lacking", "late")})
            for finding in verdicts.findings(record):
                entries = {entry for entry in known if verdicts.covers(entry, finding)}
                used |= entries
                if not entries:
                    unlisted += 1
                    print("UNLISTED: {} {} {}\n    {}".format(*finding))
            for note in _notes(record) if options.refusals else ():
                print(note)
        print(f"{file}: {len(records)} tests, {peak:.0f} MB at most", flush=True)
    if options.files is FILES and not options.k:
        for entry in sorted(set(known) - used):
            print("listed, but not seen: {} {} {}".format(*entry))
    print(f"\nOf {outcomes.total()} tests of NumPy {numpy.__version__}:")
    for name, meaning in verdicts.OUTCOMES.items():
        print(f"{outcomes[name]:7} {meaning}")
    print("Calls: {agreed} agreed, {lacking} were not for us, {late} came late".format_map(calls))
    print(f"Differences that are not listed: {unlisted}")
    return int(bool(unlisted) or not outcomes)


if __name__ == "__main__":
    sys.exit(main())
