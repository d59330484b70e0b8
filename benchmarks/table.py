"""Results as the Markdown table of the docs: python -m benchmarks.table results.json"""

import json
import sys
from pathlib import Path


def markdown(heading, rows):
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (heading, rule, *rows))


def caption(report):
    device = report["device"]
    return (
        f"{device['name']}, {device['compute_units']} compute units, {device['driver']}. "
        f"A copy moves {report['copy_bytes_per_second'] / 1e9:,.0f} GB/s, read plus written."
    )


def results_table(report):
    rows = []
    for name, by_peer in report["results"].items():
        ours = by_peer.get("pyfuse", {})
        launches = share = "-"
        if "seconds" in ours:
            launches = str(ours["launches"])
            share = f"{ours['least_bytes'] / ours['seconds'] / report['copy_bytes_per_second']:.0%}"
        cells = [_cell(by_peer.get(peer, {})) for peer in report["peers"]]
        rows.append([name, launches, share, *cells])
    table = markdown(["Workload", "Launches", "Of copy", *report["peers"]], rows)
    return (
        f"{caption(report)}\n\n{table}\n\n"
        'Microseconds a call. "Launches" and "Of copy" are pyfuse\'s; the latter counts each input '
        "and result once. † marks a result outside the tolerance."
    )


def _cell(result):
    if "failure" in result:
        return "timed out" if result["failure"].startswith("timed out") else "failed"
    if "seconds" not in result:
        return "-"
    return f"{result['seconds'] * 1e6:,.0f}{'' if result['right'] else ' †'}"


if __name__ == "__main__":
    print(results_table(json.loads(Path(sys.argv[1]).read_text())))
