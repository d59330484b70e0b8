"""Check and time the workloads under pyfuse_cl and every installed peer.

First the peers start, compile and are checked, several processes at once. Then, with the machine
otherwise idle, they are timed one at a time. PYFUSE_DEVICE chooses the device.
"""

import argparse
import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import PEERS
from benchmarks.table import results_table
from benchmarks.timing import copy_bandwidth, describe_device
from benchmarks.worker import Case, Worker
from benchmarks.workloads import WORKLOADS


def parse_arguments(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), metavar="NAME")
    add("--peers", nargs="+", choices=PEERS, metavar="NAME", help=f"of: {', '.join(PEERS)}")
    add("--scale", type=float, default=1.0, help="multiplies each workload's size")
    add("--time-limit", type=float, default=60, help="seconds for one check or one timing")
    add("--jobs", type=int, default=os.cpu_count(), help="checks at once; 1 for exact first calls")
    add("--caches", type=Path, help="keep the peers' compiled kernels here, for a faster next run")
    add("--json", type=Path, help="write the results here, after each one")
    add("--table", type=Path, help="write the Markdown table here")
    options = parser.parse_args(arguments)
    if min(options.scale, options.time_limit, options.jobs) <= 0:
        parser.error("--scale, --time-limit and --jobs must be positive")
    return options


def choose_peers(wanted, device):
    # NumPy runs on the host, where a GPU's sizes take minutes.
    names = wanted or [name for name in PEERS if (name, device["kind"]) != ("numpy", "gpu")]
    present = [name for name in names if PEERS[name].installed(device)]
    if absent := [name for name in names if name not in present]:
        print(f"Not available: {', '.join(absent)}", flush=True)
    return present


def folder_for_inputs():
    """Memory, where there is room, so that no write to disk runs beside the timings."""
    shared = Path("/dev/shm")
    roomy = os.access(shared, os.W_OK) and shutil.disk_usage(shared).free > 8 * 2**30
    return tempfile.TemporaryDirectory(prefix="pyfuse_cl-inputs-", dir=shared if roomy else None)


def progress_line(result):
    if "failure" in result:
        return result["failure"]
    if "seconds" not in result:
        verdict = "right" if result["right"] else "WRONG"
        return f"{verdict} ({result['error']:.0e}), first call {result['first_call_seconds']:.2f} s"
    line = f"{result['seconds'] * 1e6:12,.1f} us"
    if "launches" in result:
        line += (
            f"  {result['launches']} launches, {sum(result['kernel_seconds'].values()) * 1e6:,.0f}"
            f" us on device; warm: {result['warm_searches']} searches, "
            f"{result['warm_compiles']} compiles"
        )
    return line


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.started = time.monotonic()
        self.device = describe_device()
        self.peers = choose_peers(options.peers, self.device)
        self.sizes = {name: self._size_of(WORKLOADS[name]) for name in options.workloads}
        self.results = {name: {} for name in options.workloads}
        self.report = {
            "device": self.device,
            "copy_bytes_per_second": copy_bandwidth(),
            "peers": self.peers,
            "sizes": self.sizes,
            "results": self.results,
        }
        self.checked_by = {}
        self.slots = threading.Semaphore(options.jobs)
        self.lock = threading.Lock()

    def run(self, inputs_folder, caches_folder):
        shifts = self._hire(caches_folder)
        with ThreadPoolExecutor(self.options.jobs) as makers:
            cases = {
                name: makers.submit(Case.create, name, size, inputs_folder)
                for name, size in self.sizes.items()
            }
            with ThreadPoolExecutor(max(1, len(shifts))) as supervisors:
                try:
                    list(supervisors.map(lambda shift: self._check(*shift, cases), shifts))
                    self._time_all(cases)
                finally:
                    for worker, waiting in shifts:
                        waiting.clear()
                        worker.stop()

    def _size_of(self, workload):
        size = workload.gpu_size if self.device["kind"] == "gpu" else workload.cpu_size
        return max(3, round(size * self.options.scale))

    def _hire(self, caches_folder):
        """Workers, each with the list of workloads that it shares with its peer's others."""
        shifts = []
        for peer in self.peers:
            waiting = deque(name for name in self.sizes if name in PEERS[peer].workloads)
            if "mandelbrot" in waiting:  # The longest to compile starts first.
                waiting.rotate(-waiting.index("mandelbrot"))
            scratch = Path(caches_folder, peer).resolve()
            scratch.mkdir(parents=True, exist_ok=True)
            processes = min(PEERS[peer].processes, len(waiting), max(1, self.options.jobs // 2))
            shifts += [
                (Worker(peer, self.device, scratch, self.options.time_limit), waiting)
                for _ in range(processes)
            ]
        return shifts

    def _check(self, worker, waiting, cases):
        with self.slots:
            worker.ask("start")
        while True:
            try:
                name = waiting.popleft()
            except IndexError:
                return
            case = cases[name].result()
            with self.slots:
                self._note(name, worker.peer_name, worker.ask("check", case))
            self.checked_by[name, worker.peer_name] = worker

    def _time_all(self, cases):
        for name, by_peer in self.results.items():
            for peer in self.peers:
                if peer in by_peer and "failure" not in by_peer[peer]:
                    answer = self.checked_by[name, peer].ask("time", cases[name].result())
                    self._note(name, peer, answer)

    def _note(self, name, peer, answer):
        with self.lock:
            result = self.results[name].setdefault(peer, {})
            result.update(answer)
            elapsed = time.monotonic() - self.started
            print(f"[{elapsed:4.0f} s] {name:20} {peer:15} {progress_line(result)}", flush=True)
            if self.options.json:
                self.options.json.write_text(json.dumps(self.report, indent=1) + "\n")


def main(arguments=None):
    """Returns 1 if pyfuse_cl failed or was wrong anywhere."""
    options = parse_arguments(arguments)
    benchmark = Benchmark(options)
    with contextlib.ExitStack() as stack:
        caches = options.caches or stack.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        benchmark.run(stack.enter_context(folder_for_inputs()), caches)
    table = results_table(benchmark.report)
    print(f"\n{table}")
    if options.table:
        options.table.write_text(table + "\n")
    ours = [
        result
        for by_peer in benchmark.results.values()
        for peer, result in by_peer.items()
        if PEERS[peer].module == "pyfuse_cl"
    ]
    return int(any("failure" in result or not result["right"] for result in ours))


if __name__ == "__main__":
    sys.exit(main())
