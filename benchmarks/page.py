"""Writes the tables and the chart of docs/benchmarks.md from the JSON in benchmarks/results/.

Each `<!-- run/script -->` in the page is followed by the table for results/run/script.json.
"""

import json
import re
from pathlib import Path
from statistics import geometric_mean

from benchmarks import program_tables
from benchmarks.scipy_calls import CHAINS, SINGLE
from benchmarks.table import caption, markdown, results_table

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
OURS = ("pyfuse", "pyfuse.jit")
COMPILERS = ("torch.compile", "jax.jit")
_BLOCK = re.compile(r"(<!-- (\w+)/(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def speed_ups(report, ours, peers, key="seconds"):
    """For each workload that both ran, the fastest of `peers` over the slowest of `ours`."""
    found = {}
    for name, by_peer in report["results"].items():
        own, others = (
            [by_peer[peer][key] for peer in side if "seconds" in by_peer.get(peer, {})]
            for side in (ours, peers)
        )
        if own and others:
            found[name] = min(others) / max(own)
    return found


def workloads(report):
    others = [(peer,) for peer in report["peers"] if peer not in (*OURS, "pyfuse.ready")]
    both = [COMPILERS] if set(COMPILERS) <= set(report["peers"]) else []
    rows = []
    for peers in both + others:
        row = [" or ".join(peers), str(len(speed_ups(report, OURS, peers)))]
        for ours in OURS:
            ratios = speed_ups(report, [ours], peers)
            worst = min(ratios, key=ratios.get)
            row += [f"{geometric_mean(ratios.values()):.2f}", f"{ratios[worst]:.2f} {worst}"]
        # Ours build the same kernels, so one may find the other's in the driver's own cache.
        first = speed_ups(report, OURS, peers, "first_call_seconds")
        rows.append([*row, f"{geometric_mean(first.values()):.2f}"])
    heading = ["Against", "Workloads", "No decorator", "Its worst", "With jit", "Its worst"]
    summary = markdown([*heading, "First call"], rows)
    versions = {
        peer.partition(".")[0]: result["version"]
        for by_peer in report["results"].values()
        for peer, result in by_peer.items()
        if result.get("version") and not peer.startswith("pyfuse")
    }
    named = ", ".join(f"{peer} {version}" for peer, version in sorted(versions.items()))
    lead = "How many times as fast pyfuse_cl is, in geometric mean:"
    undecorated = geometric_mean(speed_ups(report, ["pyfuse.jit"], ["pyfuse"]).values())
    last = f"With no decorator they take {undecorated:.2f} times as long as with `jit`."
    if ready := speed_ups(report, ["pyfuse.ready"], ["cupy"]):
        last += (
            f" Before any plan they are {geometric_mean(ready.values()):.2f} times as fast as CuPy."
        )
    return f"{results_table(report)} Peers: {named}.\n\n{lead}\n\n{summary}\n\n{last}"


def sweep(report):
    cells = {}
    for result in report["results"]:
        shape = "{:,} x {:,}".format(*result["shape"])
        column = f"{result['operation']} {result['layout']}"
        share = f"{result['share_of_copy']:.0%} ({result['launches']})"
        cells.setdefault(shape, {})[column] = share + " wrong" * (not result["right"])
    columns = list(next(iter(cells.values())))
    rows = [[shape, *row.values()] for shape, row in cells.items()]
    return f"{caption(report)}\n\n{markdown(['Shape', *columns], rows)}"


def scaling(report):
    def passing(results, ours):
        slower = [result for result in results if result[ours] >= result["numpy"]]
        later = results[results.index(slower[-1]) + 1 if slower else 0 :]
        return f"from {later[0]['elements']:,} elements" if later else "at no measured size"

    plain, jitted = (passing(report["results"], ours) for ours in OURS)
    return (
        f"{report['device']['name']}: faster on the wave {passing(report['wave'], 'pyfuse')}; "
        f"on GELU {plain}, and with `jit` {jitted}."
    )


def primitives(report):
    rows = []
    for name, seconds in report["seconds"].items():
        (_, ours), (peer, theirs) = seconds.items()
        rows.append([name, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{ours / theirs:.2f}"])
    return markdown([f"{report['size']:,} elements", "pyfuse, ms", f"{peer}, ms", "Ratio"], rows)


def calls(report):
    rows, peer = [], report["peer"]
    for name, variants in report["results"].items():
        ratios = [f"{own['pyfuse_cl'] / own['peer']:.2f}" for own in variants.values()]
        plain = variants[""]
        rows.append([name, str(plain["launches"]), f"{plain['pyfuse_cl'] * 1e3:.2f}", *ratios])
    heading = [report["device"]["name"], "Launches", "ms", f"Over {peer}'s time"]
    return markdown([*heading, "Awkward sizes", "Strided", "float64"], rows)


def scipy_speed(report):
    def ratio(row):
        return row["peer"] / row["pyfuse_cl"] if row and row["peer"] else None

    def shown(number):
        return "" if number is None else f"{number:.2f}"

    variants, rows = report["calls"], []
    for title, names in (("Single calls", SINGLE), ("Chains", CHAINS)):
        ratios = [[ratio(own.get(name)) for name in names] for own in variants.values()]
        for name, *own in zip(names, *ratios, strict=True):
            plain = variants["plain"][name]
            rows.append(
                [name, str(plain["launches"]), shown(plain["pyfuse_cl"] * 1e3), *map(shown, own)]
            )
        means = [shown(geometric_mean(filter(None, own))) for own in ratios]
        rows.append([f"**{title}, geometric mean**", "", "", *means])
    heading = [report["device"]["name"], "Launches", "ms", f"Times as fast as `{report['peer']}`"]
    return markdown([*heading, *[*variants][1:]], rows)


def matmul(report):
    peers = list(report["float32"])
    rows = [
        [
            dtype,
            *(f"{report[dtype][p]['teraflops']:.3g}" if p in report[dtype] else "-" for p in peers),
        ]
        for dtype in ("float64", "float32", "float16")
        if dtype in report
    ]
    return markdown([f"TFLOP/s at {report['size']}³", *peers], rows)


def transformer(report):
    ours = report["results"]["pyfuse"]
    rows = [
        [name, f"{result['seconds'] * 1e3:,.1f}", f"{ours['seconds'] / result['seconds']:.2f}"]
        for name, result in report["results"].items()
    ]
    title = f"DistilBERT, {report['batch']} x {report['tokens']} tokens"
    table = markdown([title, "ms", "pyfuse's time over it"], rows)
    return f"{table}\n\n{ours['launches_per_layer']} launches a layer."


def startup(report):
    imports, upload, (first, second) = report["import"], report["upload"], report["processes"]
    return (
        f"A script with no large array takes {report['small_script']['ratio']:.2f} times as long "
        "under `run` as under `python`. "
        f"Importing takes {imports['ratio']:.2f} times as long as NumPy and PyOpenCL do. Kernels "
        f"compiled from an empty cache: {first['compiles']}, and then {second['compiles']}. "
        f"`asarray` of {upload['bytes'] / 1e9:g} GB moves "
        f"{upload['bytes'] / upload['seconds'] / 1e9:.1f} GB/s, "
        f"{upload['speedup']:.2f} times a plain copy's speed."
    )


def memory(report):
    pairs, total, loop, estimate = (
        report["results"].get(name)
        for name in ("all_pairs", "long_sum", "changing_shapes", "monte_carlo")
    )
    lines = [
        f"`nbody` with {pairs['bodies']:,} bodies holds {pairs['peak_bytes']:,} bytes at most.",
        f"An estimate of pi from {estimate['points']:,} random points holds "
        f"{estimate['peak_bytes']:,} bytes.",
        f"A float32 sum of {total['values']:,} random values has a relative error of "
        f"{total['error']:.1e}, and the same bits in five runs.",
    ]
    if loop:
        host, device = (
            ", ".join(f"{loop[side][at] / 2**20:.0f}" for at in (0, 4, 8, 9))
            for side in ("host_bytes", "device_bytes")
        )
        lines.append(
            f"After 10, 50, 90 and 100% of {loop['ops']:,} ops on ever new shapes, the process "
            f"holds {host} MiB, and the device {device} MiB."
        )
    return "\n".join(f"- {line}" for line in lines)


TABLES = {
    table.__name__: table
    for table in (
        workloads,
        sweep,
        scaling,
        primitives,
        calls,
        scipy_speed,
        matmul,
        transformer,
        startup,
        memory,
    )
} | program_tables.TABLES


def load(run, script):
    return json.loads((RESULTS / run / f"{script}.json").read_text())


def filled(page):
    def block(match):
        opening, run, script, closing = match.groups()
        return f"{opening}{TABLES[script](load(run, script))}\n{closing}"

    return _BLOCK.sub(block, page)


def draw_chart(path):
    """Speed against the compilers for each workload, and time against array size."""
    from matplotlib.figure import Figure  # Only the chart needs it.

    runs = [run for run in ("gpu", "cpu") if (RESULTS / run / "scaling.json").exists()]
    figure = Figure(figsize=(11, 4.2 * len(runs)), layout="constrained")
    for run, (bars, lines) in zip(runs, figure.subplots(len(runs), 2, squeeze=False), strict=True):
        report = load(run, "workloads")
        ratios = speed_ups(report, ["pyfuse.jit"], COMPILERS)
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios.values()]
        drawn = bars.barh(list(ratios), [r - 1 for r in ratios.values()], left=1, color=colours)
        bars.bar_label(drawn, [f"{ratio:.2f}" for ratio in ratios.values()], padding=2)
        peers = " and ".join(peer for peer in COMPILERS if peer in report["peers"])
        bars.set(xscale="log", title=report["device"]["name"], xlim=(0.2, 3 * max(ratios.values())))
        bars.set_xlabel(f"Times as fast with jit as the best of {peers}")
        bars.invert_yaxis()
        sizes = load(run, "scaling")["results"]
        for peer in ("numpy", *OURS):
            points = [(result["elements"], result[peer] * 1e6) for result in sizes]
            lines.loglog(*zip(*points, strict=True), marker="o", label=peer)
        lines.set(xlabel="Elements", ylabel="Microseconds a call", title="GELU against array size")
        lines.legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    page = DOCS / "benchmarks.md"
    page.write_text(filled(page.read_text()))
    draw_chart(DOCS / "benchmarks.png")
