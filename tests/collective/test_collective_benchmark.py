import json

import pytest
from rank_launchers import mpiexec

from benchmarks import collectives


def test_a_run_checks_its_sums_and_fills_the_page(tmp_path):
    results, page = tmp_path / "run.json", tmp_path / "page.md"
    quick = ["--mebibytes", 1, "--repeats", 1, "--json", results]
    job = mpiexec(2, "-m", "benchmarks.collectives", *quick)
    assert job.returncode == 0, job.stdout
    assert json.loads(results.read_text())["right"] is True
    page.write_text(collectives.PAGE.read_text("utf-8"), "utf-8")
    assert collectives.main(["--render", str(results), "--page", str(page)]) == 0
    assert page.read_text("utf-8").count("| 1 MiB, against the hand-written route |") == 1


def test_the_fit_recovers_a_known_model():
    rows = [
        {"bytes": n, "mpi_alone": 6e-6 + 1.5e-9 * n, "ours": 112e-6 + 2e-9 * n}
        for n in (2**6, 2**12, 2**18, 2**22)
    ]
    assert collectives.fit(rows, 4) == pytest.approx(
        {
            "overhead_seconds": 100e-6,
            "staging_seconds_per_byte": 0.5e-9,
            "step_seconds": 3e-6,
            "seconds_per_byte": 1e-9,
            "largest_relative_error": 0,
        },
        rel=1e-6,
    )
