"""The tables of docs/benchmarks.md on whole programs and their loops."""

from statistics import geometric_mean, median

from benchmarks.table import markdown
from benchmarks.whole_programs import STEPS

# They lean on masks, scatters or transforms, so the means are given without them too.
SPECIAL = ("cooling_through_masks", "particles_in_cells", "spectral_phases")
_PEERS = {"numpy": "NumPy", "cupy": "CuPy"}


def _speed(result, peer):
    return result[peer]["warm"] / result["pyfuse"]["warm"]


def public(report):
    peers, rows = report["peers"], []
    for name, result in report["results"].items():
        ours = result["pyfuse"]
        row = [name + " (wrong)" * (not ours["right"])]
        row += [f"{ours['first']:.2f}", f"{ours['second']:.2f}", f"{ours['warm']:.3f}"]
        for peer in peers:
            row += [f"{result[peer]['warm']:.3f}", f"{_speed(result, peer):.2f}"]
        if hybrid := result.get("hybrid"):
            warm = hybrid["warm"]
            row += [f"{warm:.3f}" + " (wrong)" * (not hybrid["right"])]
            row += [f"{result['numpy']['warm'] / warm:.2f}"]
        rows.append(row)
    heading = ["Seconds", "First", "Second process", "Warm"]
    heading += [own for peer in peers for own in (_PEERS[peer], "Times as fast")]
    heading += ["`run`", "Times NumPy's speed"] * bool(hybrid)
    device = report["device"]
    return f"{device['name']}, {device['driver']}.\n\n{markdown(heading, rows)}"


def programs(report):
    names, steps = list(report["results"]), [step.__name__ for step in STEPS]
    groups = {
        "All": names,
        "Without masks, scatters and transforms": [name for name in names if name not in SPECIAL],
        "The time-stepping ones among those": [name for name in steps if name not in SPECIAL],
    }
    rows = []
    for label, group in groups.items():
        speeds = [[_speed(report["results"][name], p) for name in group] for p in report["peers"]]
        rows.append([label, str(len(group)), *(f"{geometric_mean(own):.2f}" for own in speeds)])
    heading = ["Geometric mean, warm", "Programs", *(_PEERS[peer] for peer in report["peers"])]
    return f"{public(report)}\n\n{markdown(heading, rows)}"


def bindings(report):
    rows = []
    for name, result in report["results"].items():
        repeated, new = result["repeated"] * 1e6, result["new"] * 1e6
        rows.append([name, f"{repeated:.1f}", f"{new:.1f}", f"{new / repeated:.2f}"])
    return markdown([f"µs on {report['device']['name']}", "Repeated", "New", "Ratio"], rows)


def growth(report):
    rows = []
    for name, (few, many) in report["results"].items():
        row = [name, f"{few['turns']:,}", f"{few['seconds']:.2f}", f"{many['seconds']:.2f}"]
        row.append(f"{many['seconds'] / few['seconds']:.1f}")
        for side in ("host_bytes", "device_bytes"):
            row.append(f"{few[side] / 2**20:.0f}, {many[side] / 2**20:.0f}")
        rows.append(row)
    heading = ["Turns", "Seconds", "Ten times the turns", "Ratio", "Host MiB", "Device MiB"]
    return markdown([report["device"]["name"], *heading], rows)


def scripts(report):
    results = report["results"].values()
    added = [own["run"] - own["numpy"] for own in results]
    heading = ["Scripts", "Print and draw the same", "Within 1.5 times plus 2 s"]
    heading += ["Median seconds added", "Most added"]
    row = [len(results), sum(not own["fault"] for own in results)]
    row.append(sum(own["run"] <= 1.5 * own["numpy"] + 2 for own in results))
    row = ["First run", *map(str, row), f"{median(added):.1f}", f"{max(added):.1f}"]
    return markdown([report["device"]["name"], *heading], [row])


def first_runs(report):
    results, rows = report["results"], []
    titles = {"numpy": "`python`", "run": "First", "second": "Second", "empty": "Empty caches"}
    runs = [run for run in titles if all(run in own for own in results.values())]
    compared = {"run": "Times as fast, first", "second": "Second"}
    compared = {run: title for run, title in compared.items() if run in runs}
    speeds = [[own["numpy"] / own[run] for own in results.values()] for run in compared]
    for (name, own), *ratios in zip(results.items(), *speeds, strict=True):
        row = [name + f" ({own['fault']})" * bool(own["fault"])]
        rows.append([*row, *(f"{own[run]:.1f}" for run in runs), *(f"{x:.2f}" for x in ratios)])
    means = [f"{geometric_mean(own):.2f}" for own in speeds]
    rows.append(["Geometric mean", *[""] * len(runs), *means])
    heading = ["Seconds", *[titles[run] for run in runs], *compared.values()]
    device = report["device"]
    caption = f"{device['name']}, {device['driver']}, {report['jobs']} at a time"
    caption += " under `python`, and one under `run`." if report.get("alone") else "."
    return f"{caption}\n\n{markdown(heading, rows)}"


def first_calls(report):
    keys = ("ops", "first_launches", "last_launches", "jit_launches", "calls", "waits_over_50_ms")
    rows = [
        [name, *(str(own[key] or "-" if key == "jit_launches" else own[key]) for key in keys)]
        for name, own in report["results"].items()
    ]
    heading = ["Ops", "Launches, first call", "Last call", "With `jit`", "Calls"]
    return markdown([report["device"]["name"], *heading, "That waited over 50 ms"], rows)


def loops(report):
    results, rows = report["results"], []
    ratios = {
        "Times `python`": lambda own: own["python"]["second"] / own["run"]["second"],
        "Times Numba": lambda own: own["numba"]["second"] / own["run"]["second"],
        "First calls, times Numba": lambda own: own["numba"]["first"] / own["run"]["first"],
    }
    for name, own in results.items():
        seconds = [own["python"]["first"], own["run"]["first"], own["run"]["second"]]
        rows.append(
            [name, *(f"{x:.3f}" for x in seconds), *(f"{f(own):.2f}" for f in ratios.values())]
        )
    means = [f"{geometric_mean(map(f, results.values())):.2f}" for f in ratios.values()]
    rows.append(["Geometric mean", "", "", "", *means])
    heading = [report["device"]["name"], "`python`, s", "First call", "Second", *ratios]
    return markdown(heading, rows)


def suites(report):
    rows = []
    for title, peer in (("JAX", "jax"), ("Numba", "numba_n")):
        pairs = {
            name: (own["run"], own[peer]) for name, own in report["results"].items() if peer in own
        }
        if not pairs:
            continue
        timed = {name: pair for name, pair in pairs.items() if all("seconds" in x for x in pair)}
        speeds = {
            name: theirs["seconds"] / ours["seconds"] for name, (ours, theirs) in timed.items()
        }
        slowest = [f"{name} {speeds[name]:.2f}" for name in sorted(speeds, key=speeds.get)[:8]]
        missing = [
            f"{name} ({title if 'seconds' in pairs[name][0] else 'ours'})"
            for name in pairs
            if name not in timed
        ]
        row = [title, str(len(speeds)), f"{geometric_mean(speeds.values()):.2f}"]
        rows.append(
            [
                *row,
                str(sum(x < 0.2 for x in speeds.values())),
                ", ".join(slowest),
                ", ".join(missing),
            ]
        )
    heading = [
        "Ports",
        "Programs",
        "Times as fast",
        "Under 0.2",
        "The slowest",
        "Failed or too slow to time",
    ]
    return f"{report['device']['name']}, size {report['size']}.\n\n{markdown(heading, rows)}"


_EACH = (loops, suites, programs, public, scripts, bindings, growth, first_calls)
TABLES = {table.__name__: table for table in _EACH}
TABLES["more_suites"] = suites
TABLES |= dict.fromkeys(
    ("public_scripts", "fresh_scripts", "scipy_scripts", "loop_scripts"), first_runs
)
