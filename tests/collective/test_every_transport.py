"""One suite for threads on separate contexts, threads on one device, and MPI."""

import pytest
import rank_programs
from rank_launchers import mpiexec, on_threads

CASES = [(name, size) for name, (_, sizes) in rank_programs.PROGRAMS.items() for size in sizes]


@pytest.mark.parametrize("transport", ["contexts", "one-device"])
@pytest.mark.parametrize(("name", "size"), CASES)
@pytest.mark.sampled(3)
def test_on_threads(name, size, transport, monkeypatch, tmp_path):
    monkeypatch.setenv("RANK_FOLDER", str(tmp_path))
    assert on_threads(rank_programs.PROGRAMS[name][0], size, transport) == [None] * size


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_under_mpiexec(size, tmp_path):
    """One job runs every program, since starting it costs more than they do."""
    job = mpiexec(size, rank_programs.__file__, RANK_FOLDER=str(tmp_path))
    assert job.returncode == 0, job.stdout
    for name in (name for name, own in CASES if own == size):
        for rank in range(size):
            assert f"[{name} passed on rank {rank}]" in job.stdout
