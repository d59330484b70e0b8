import json

import numpy as np

import pyfuse_cl as pf
from benchmarks import bindings, growth, huge, matmul, memory, programs, startup


def report_of(script, tmp_path, *arguments):
    assert script.main([*arguments, "--json", str(tmp_path / "report.json")]) == 0
    return json.loads((tmp_path / "report.json").read_text())


def test_the_checks_for_huge_arrays_hold_at_a_small_size(tmp_path):
    results = report_of(huge, tmp_path, "--elements", "70001")["right"]
    assert len(results) == 15
    assert all(results.values())


def test_a_wrong_value_outside_every_window_is_noticed():
    values = huge.values_at(np.arange(70001))
    assert huge.matches(pf.asarray(values), huge.values_at)
    values[20000] += 1
    assert not huge.matches(pf.asarray(values), huge.values_at)


def test_products_are_checked_in_each_dtype(tmp_path):
    report = report_of(matmul, tmp_path, "--size", "72")
    assert 0 < report["float32"]["pyfuse"]["error"] < report["float16"]["pyfuse"]["error"] < 1e-3


def test_a_second_process_compiles_nothing(tmp_path):
    report = report_of(startup, tmp_path, "--bytes", "5000000", "--repeats", "1")
    assert [run["compiles"] > 0 for run in report["processes"]] == [True, False]


def test_the_long_programs_are_right_at_a_small_size(tmp_path):
    results = report_of(memory, tmp_path, "--scale", "0.004")["results"]
    assert [result["right"] for result in results.values()] == [True] * 4
    assert results["monte_carlo"]["peak_bytes"] < results["monte_carlo"]["points"] // 100


def test_a_script_runs_with_its_import_changed_and_is_planned_only_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy as np\n"
        "def main():\n"
        "    return (np.arange(9, dtype='int32') * 2) + (np.__name__ == 'numpy') * ERROR\n"
    )
    script.write_text(script.read_text() + "ERROR = 0\n")
    ours = report_of(programs, tmp_path, str(script), "--no-cupy")["results"]["script"]["pyfuse"]
    assert (ours["right"], ours["same_bits"]) == (True, True)
    script.write_text(script.read_text() + "ERROR = 1\n")
    assert programs.main([str(script), "--no-cupy"]) == 1


def test_new_bindings_and_more_turns_are_checked(tmp_path):
    assert len(report_of(bindings, tmp_path, "--calls", "3")["results"]) == 4
    report = report_of(growth, tmp_path, "--loops", "stack_of_pending", "--scale", "0.01")
    assert [run["turns"] for run in report["results"]["stack_of_pending"]] == [10, 100]
