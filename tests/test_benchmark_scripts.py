import json

import numpy as np
import pytest

from benchmarks import reference, run, sweep
from benchmarks.worker import Worker
from benchmarks.workloads import WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_sampled_reference_accepts_right_results_and_rejects_wrong_ones(name):
    inputs = WORKLOADS[name].inputs(21)
    whole = [each.values for each in reference.expected_results(name, inputs)]
    sampled = reference.expected_results(name, inputs, most_rows=5)
    assert reference.is_right(name, reference.error_of(name, whole, sampled))
    for wrong in (whole[-1] * 1.001, whole[-1] * np.nan):
        assert not reference.is_right(name, reference.error_of(name, [*whole[:-1], wrong], sampled))


def test_a_run_checks_counts_and_writes_json_and_a_table(tmp_path):
    results, table = tmp_path / "results.json", tmp_path / "table.md"
    chosen = ["--workloads", "gelu_small", "--peers", "pyfuse", "numpy"]
    assert run.main([*chosen, "--json", str(results), "--table", str(table)]) == 0
    by_peer = json.loads(results.read_text())["results"]["gelu_small"]
    assert [by_peer[peer]["right"] for peer in ("pyfuse", "numpy")] == [True, True]
    ours = by_peer["pyfuse"]
    assert (ours["launches"], ours["warm_searches"], ours["warm_compiles"]) == (1, 0, 0)
    assert "| gelu_small | 1 |" in table.read_text()


def test_a_peer_that_overruns_is_stopped(tmp_path):
    assert Worker("numpy", {}, tmp_path, 0).ask("start") == {"failure": "timed out after 0 s"}


def test_the_sweep_checks_every_layout(tmp_path):
    results = tmp_path / "sweep.json"
    chosen = ["--elements", "3000", "--rows", "100", "--operations", "sum"]
    assert sweep.main([*chosen, "--json", str(results)]) == 0
    assert [each["right"] for each in json.loads(results.read_text())["results"]] == [True] * 4
