"""The examples give the one-rank answer on 1, 2 and 4 ranks."""

import functools
import runpy

import numpy as np
import pytest
from rank_launchers import ROOT, mpiexec, on_threads
from test_documentation import python_blocks

import pyfuse_cl as pf

HEAT_PATH = ROOT / "docs" / "examples" / "heat_ranks.py"
TEXT_PATH = ROOT / "docs" / "examples" / "text_classifier_ranks.py"
HEAT, TEXT = runpy.run_path(str(HEAT_PATH)), runpy.run_path(str(TEXT_PATH))
SIZE, STEPS = 41, 20


def numpys_plate():
    plate = HEAT["initial_plate"](SIZE)
    for _ in range(STEPS):
        HEAT["diffuse"](plate)
    return plate[1:-1]


@pytest.mark.parametrize("size", [1, 2, 4])
def test_heat_on_threads_equals_numpy_to_the_bit(size):
    plate, *others = on_threads(lambda comm: HEAT["simulate"](comm, SIZE, STEPS), size)
    np.testing.assert_array_equal(plate, numpys_plate(), strict=True)
    assert others == [None] * (size - 1)


def test_heat_under_mpiexec_equals_numpy_to_the_bit(tmp_path):
    output = tmp_path / "plate.npy"
    job = mpiexec(4, HEAT_PATH, "--size", SIZE, "--steps", STEPS, "--output", output)
    assert job.returncode == 0, job.stdout
    np.testing.assert_array_equal(np.load(output), numpys_plate(), strict=True)


@functools.cache
def trained_on_one_rank():
    return TEXT["train"](pf.collective.world(), TEXT["read_examples"](None), STEPS)


def assert_is_the_one_rank_model(weights):
    """The ranks' partial sums round differently."""
    wanted = trained_on_one_rank()[0]
    np.testing.assert_allclose(weights, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def test_the_classifier_beats_the_commoner_label():
    labels = [label for label, _ in TEXT["read_examples"](None)]
    commoner = max(map(labels.count, set(labels))) / len(labels)
    assert trained_on_one_rank()[1] > commoner + 0.2


def test_the_classifier_on_four_threads_is_the_one_rank_model():
    examples = TEXT["read_examples"](None)
    for weights, accuracy in on_threads(lambda comm: TEXT["train"](comm, examples, STEPS), 4):
        assert_is_the_one_rank_model(weights)
        assert accuracy == pytest.approx(trained_on_one_rank()[1], abs=0.001)


def test_the_classifier_on_two_processes_learns_the_same_from_a_file(tmp_path):
    file, output = tmp_path / "examples.tsv", tmp_path / "weights.npy"
    lines = (f"{label}\t{text}\n" for label, text in TEXT["read_examples"](None))
    file.write_text("".join(lines), "utf-8")
    job = mpiexec(2, TEXT_PATH, "--file", file, "--steps", STEPS, "--output", output)
    assert job.returncode == 0, job.stdout
    assert_is_the_one_rank_model(np.load(output))


def test_a_file_without_labels_is_reported(monkeypatch, tmp_path, capsys):
    (tmp_path / "bad.tsv").write_text("good\ta fine day\njust a text\n")
    monkeypatch.setattr("sys.argv", ["example", "--file", str(tmp_path / "bad.tsv")])
    with pytest.raises(SystemExit):
        TEXT["main"]()
    assert "line 2" in capsys.readouterr().err


def test_the_manuals_plate_keeps_its_heat_on_four_processes():
    script = python_blocks(ROOT / "docs" / "dask-or-mpi.md")[-1]
    job = mpiexec(4, "-c", f"{script}print(grid)")
    assert job.returncode == 0, job.stdout
    assert "(1, 1) of (2, 2)" in job.stdout
