"""Times allreduce against the hand-written route, and fits a latency and bandwidth model.

mpiexec -n 2 python -m benchmarks.collectives --json cpu.json
python -m benchmarks.collectives --render cpu.json gpu.json    (rewrites docs/collective-speed.md)
"""

import argparse
import json
import math
import os
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

import pyfuse_cl as pf
from benchmarks.timing import describe_device
from pyfuse_cl.runtime import CHUNK_BYTES

PAGE = Path(__file__).parents[1] / "docs" / "collective-speed.md"
SMALL_ARRAYS, SMALL_BYTES = 200, 1024
PREDICTED_RANKS = (8, 32, 128, 1024)
PREDICTED_BYTES = (2**10, 2**20, 2**26)
NETWORK = {"step_seconds": 2e-6, "seconds_per_byte": 1 / 12.5e9}  # assumed: 100 Gbit/s a rank


class Bench:
    def __init__(self, comm, repeats):
        from mpi4py import MPI  # Importing it starts MPI, which rendering must not.

        self.comm, self.repeats, self.mpi = comm, repeats, MPI
        self.right = True

    def medians(self, *actions, repeats=None):
        """Seconds for each action on the slowest rank. They alternate, so noise hits all alike."""
        world, times = self.mpi.COMM_WORLD, [[] for _ in actions]
        for _ in range(2 + (repeats or self.repeats)):
            for action, own in zip(actions, times, strict=True):
                world.Barrier()
                start = time.perf_counter()
                action()
                own.append(world.allreduce(time.perf_counter() - start, self.mpi.MAX))
        return [statistics.median(own[2:]) for own in times]

    def values(self, nbytes):
        """This rank's input, and the sum over the ranks."""
        base = (np.arange(nbytes // 4) % 251).astype(np.float32)
        return base + self.comm.rank, base * self.comm.size + sum(range(self.comm.size))

    def check(self, got, wanted):
        self.right &= self.mpi.COMM_WORLD.allreduce(np.array_equal(got, wanted), self.mpi.LAND)

    def allreduce(self, x):
        total = self.comm.allreduce(x)
        pf.synchronize()
        return total

    def against_hand_written(self, nbytes):
        host, wanted = self.values(nbytes)
        x = pf.asarray(host)
        context = cl.Context([self.comm.device._hardware])
        queue = cl.CommandQueue(context)
        flags = cl.mem_flags
        source = cl.Buffer(context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=host)
        result = cl.Buffer(context, flags.READ_WRITE, nbytes)
        memory = cl.Buffer(context, flags.READ_WRITE | flags.ALLOC_HOST_PTR, nbytes)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        pinned, _ = cl.enqueue_map_buffer(queue, memory, access, 0, host.shape, host.dtype)

        def by_hand():
            cl.enqueue_copy(queue, pinned, source)
            self.mpi.COMM_WORLD.Allreduce(self.mpi.IN_PLACE, pinned)
            cl.enqueue_copy(queue, result, pinned)
            queue.finish()

        ours, hand = self.medians(lambda: self.allreduce(x), by_hand)
        self.check(np.asarray(self.allreduce(x)), wanted)
        self.check(pinned, wanted)
        return {"bytes": nbytes, "ours": ours, "hand_written": hand, "ratio": ours / hand}

    def small_arrays(self):
        host, wanted = self.values(SMALL_BYTES)
        arrays = [pf.asarray(host) for _ in range(SMALL_ARRAYS)]

        def separately():
            totals = [self.comm.allreduce(x) for x in arrays]
            pf.synchronize()
            return totals

        together, apart = self.medians(lambda: self.allreduce(arrays), separately)
        for totals in (self.allreduce(arrays), separately()):
            self.check([np.asarray(total) for total in totals], [wanted] * SMALL_ARRAYS)
        return {"together": together, "apart": apart, "ratio": apart / together}

    def overlap(self, nbytes, exchange_seconds):
        """An exchange and as long a computation: one after the other, and then at once."""
        comm, x = self.comm, pf.asarray(self.values(nbytes)[0])
        field = pf.asarray(np.ones(2**25 if comm.device.kind == "gpu" else 2**20, np.float32))

        def compute(passes):
            for _ in range(passes):
                y = field
                for _ in range(16):
                    y = pf.tanh(y) + 0.5
                pf.flush(y)

        def in_turn(passes):
            self.allreduce(x)
            compute(passes)
            pf.synchronize()

        def at_once(passes):
            total = comm.allreduce(x)
            compute(passes)
            pf.synchronize()
            return total

        def with_late_peers(way):
            if comm.rank:
                time.sleep(exchange_seconds)
            way(0 if comm.rank else passes * comm.size)

        (four_passes,) = self.medians(lambda: (compute(4), pf.synchronize()), repeats=3)
        passes = max(1, round(4 * exchange_seconds / four_passes))
        results = {}
        for name, timed in (("all_busy", lambda way: way(passes)), ("late_peers", with_late_peers)):
            serial, both = self.medians(lambda t=timed: t(in_turn), lambda t=timed: t(at_once))
            results[name] = {"in_turn": serial, "at_once": both, "ratio": serial / both}
        return results

    def sweep(self, largest):
        rows = []
        for nbytes in sorted({min(4**power, largest) for power in (3, 5, 7, 9, 10, 11, 12, 13)}):
            host = self.values(nbytes)[0]
            x, zeros = pf.asarray(host), np.zeros_like(host)

            def mpi_alone(zeros=zeros):
                for start in range(0, zeros.size, CHUNK_BYTES // 4):
                    chunk = zeros[start : start + CHUNK_BYTES // 4]
                    self.mpi.COMM_WORLD.Allreduce(self.mpi.IN_PLACE, chunk)

            repeats = self.repeats * (5 if nbytes <= 2**20 else 1)
            ours, alone = self.medians(lambda x=x: self.allreduce(x), mpi_alone, repeats=repeats)
            rows.append({"bytes": nbytes, "ours": ours, "mpi_alone": alone})
        return rows


def line_through(rows, column):
    """The latency and the seconds per byte that make the relative errors least."""
    sizes, times = (np.array([row[key] for row in rows], float) for key in ("bytes", column))
    terms = np.stack([np.ones_like(sizes), sizes], axis=1) / times[:, None]
    return np.linalg.lstsq(terms, np.ones_like(times))[0].tolist()


def steps_and_traffic(ranks):
    return math.ceil(math.log2(ranks)), 2 * (ranks - 1) / ranks


def predict(model, ranks, nbytes):
    steps, traffic = steps_and_traffic(ranks)
    calls = 1 + math.ceil(nbytes / CHUNK_BYTES)  # the agreement, then each chunk
    local = model["overhead_seconds"] + model["staging_seconds_per_byte"] * nbytes
    remote = calls * steps * model["step_seconds"] + traffic * model["seconds_per_byte"] * nbytes
    return local + remote


def fit(rows, ranks):
    """MPI alone gives the terms that grow with the ranks. The rest of our time is local."""
    steps, traffic = steps_and_traffic(ranks)
    latency, slope = line_through(rows, "ours")
    mpi_latency, mpi_slope = line_through(rows, "mpi_alone")
    model = {
        "overhead_seconds": max(latency - 2 * mpi_latency, 0),
        "staging_seconds_per_byte": max(slope - mpi_slope, 0),
        "step_seconds": max(mpi_latency, 0) / steps,
        "seconds_per_byte": max(min(mpi_slope, slope), 0) / traffic,
    }
    errors = (abs(predict(model, ranks, row["bytes"]) / row["ours"] - 1) for row in rows)
    return {**model, "largest_relative_error": max(errors)}


def measure(comm, nbytes, repeats):
    bench = Bench(comm, repeats)
    large = bench.against_hand_written(nbytes)
    small, overlap = bench.small_arrays(), bench.overlap(nbytes, large["ours"])
    rows = bench.sweep(nbytes)
    library = bench.mpi.Get_library_version().strip("\0").splitlines()[0].split(",")[0]
    return {
        "device": describe_device(),
        "mpi": " ".join(library.replace("Version:", "").split()),
        "ranks": comm.size,
        "cores": os.cpu_count(),
        "load": os.getloadavg()[0],
        "right": bool(bench.right),
        "large": large,
        "small": small,
        "overlap": overlap,
        "sweep": rows,
        "model": fit(rows, comm.size),
    }


def duration(seconds):
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def rate(seconds_per_byte):
    return f"{1e-9 / seconds_per_byte:.1f} GB/s" if seconds_per_byte else "too fast to measure"


def size(nbytes):
    return f"{nbytes >> 20} MiB" if nbytes >= 2**20 else f"{nbytes >> 10} KiB"


def section(run):
    large, small, model = run["large"], run["small"], run["model"]
    busy, late = run["overlap"]["all_busy"], run["overlap"]["late_peers"]
    comparisons = [
        (f"{size(large['bytes'])}, against the hand-written route", large, "ours", "hand_written"),
        (
            f"{SMALL_ARRAYS} arrays of 1 KiB in one call, against a call each",
            small,
            "together",
            "apart",
        ),
        ("Computing during an exchange, against after it", busy, "at_once", "in_turn"),
        ("The same on rank 0 only, while the others come late", late, "at_once", "in_turn"),
    ]
    lines = [
        f"### {run['device']['name']}, {run['ranks']} ranks on one machine, {run['mpi']}",
        "",
        f"The machine has {run['cores']} cores, and its load average was {run['load']:.1f}.",
        "",
        "| Measured `allreduce` | Time | Compared with | Ratio | Speed-up |",
        "|---|--:|--:|--:|--:|",
        *(
            f"| {name} | {duration(times[a])} | {duration(times[b])} "
            f"| {times[a] / times[b]:.2f} | {times[b] / times[a]:.2f} |"
            for name, times, a, b in comparisons
        ),
        "",
        f"Fitted: `overhead` {duration(model['overhead_seconds'])}, "
        f"`staging` {rate(model['staging_seconds_per_byte'])}, "
        f"`step` {duration(model['step_seconds'])}, `link` {rate(model['seconds_per_byte'])}. "
        f"Largest error over {len(run['sweep'])} sizes: {model['largest_relative_error']:.0%}.",
        "",
        "**Prediction, not measured.** In brackets: on the assumed network.",
        "",
        f"| Ranks | {' | '.join(map(size, PREDICTED_BYTES))} |",
        "|--:|--:|--:|--:|",
    ]
    for ranks in PREDICTED_RANKS:
        cells = (
            f"{duration(predict(model, ranks, n))} ({duration(predict(model | NETWORK, ranks, n))})"
            for n in PREDICTED_BYTES
        )
        lines.append(f"| {ranks:,} | {' | '.join(cells)} |")
    return "\n".join(lines)


def render(paths, page):
    text = "\n\n".join(section(json.loads(Path(path).read_text())) for path in paths)
    between = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
    rewritten, found = between.subn(lambda _: f"\n{text}\n\n", page.read_text("utf-8"))
    if not found:
        sys.exit(f"{page} has no place marked for the results")
    page.write_text(rewritten, "utf-8")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path, help="where to write the results")
    parser.add_argument("--mebibytes", type=int, default=64, help="the largest array")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--render", nargs="+", metavar="JSON", help="write these runs to --page")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args(arguments)
    if options.render:
        render(options.render, options.page)
        return 0
    comm = pf.collective.world()
    if comm.size < 2:
        parser.error("start it with mpiexec and at least 2 ranks")
    run = measure(comm, options.mebibytes * 2**20, options.repeats)
    if comm.rank == 0:
        if options.json:
            options.json.write_text(json.dumps(run, indent=1))
        print(section(run), "" if run["right"] else "\nA RESULT WAS WRONG")
    return 0 if run["right"] else 1


if __name__ == "__main__":
    sys.exit(main())
