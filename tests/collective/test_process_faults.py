"""How an MPI job ends when one of its processes goes early, fails or dies."""

import textwrap

from rank_launchers import mpiexec

PREAMBLE = """
import os, signal, sys, time
import numpy as np
import pyfuse_cl as pf
HOST = np.arange(21, dtype=np.float32)
"""


def job(script, size=2, **variables):
    """Waits have their usual long limit, so a job that ends in time did not rely on it."""
    return mpiexec(size, "-c", PREAMBLE + textwrap.dedent(script), **variables)


def test_start_up_flushes_and_calls_outlive_the_rank_that_made_them():
    finished = job("""
        import importlib.abc

        early = pf.asarray(HOST) + 1

        class Witness(importlib.abc.MetaPathFinder):
            def find_spec(self, name, *_):
                assert name != "mpi4py" or early._cell.value.operation is None

        sys.meta_path.insert(0, Witness())
        comm = pf.collective.world()
        connections, connect = [], comm._progress.transport.connect
        late = pf.asarray(HOST) + 1

        def counted(members):
            connections.append(late._cell.value.operation is None)
            return connect(members)

        comm._progress.transport.connect = counted
        comm.barrier()
        large = pf.asarray(np.ones(2**21, np.float32))
        if comm.rank == 1:
            comm.allreduce(early)
            comm.send(large, 0)
            sys.exit()
        time.sleep(0.3)
        assert comm.allreduce(HOST).tolist() == (2 * HOST + 1).tolist()
        assert np.asarray(comm.recv(1)).sum() == 2**21
        assert connections == [True]
        try:
            comm.barrier()
        except pf.collective.CollectiveError as error:
            print(error)
        from mpi4py import MPI
        MPI.Finalize()
    """)
    assert finished.returncode == 0, finished.stdout
    assert "barrier() cannot finish: rank 1 ended without making the call" in finished.stdout


def test_a_rank_that_raises_ends_the_others_with_its_cause():
    finished = job(
        """
        comm = pf.collective.world()
        comm.barrier()
        if comm.rank == 1:
            raise KeyError("no such shard")
        if comm.rank == 2:
            time.sleep(1000)
        np.asarray(comm.allreduce(HOST))
        """,
        size=3,
    )
    assert finished.returncode != 0
    assert "cannot finish: rank 1 failed: KeyError: 'no such shard'" in finished.stdout


def test_a_rank_that_is_killed_ends_the_job():
    finished = job("""
        comm = pf.collective.world()
        comm.barrier()
        if comm.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        print("total", comm.allreduce(HOST))
    """)
    assert finished.returncode != 0
    assert "signal 9" in finished.stdout
    assert "total [" not in finished.stdout


def test_an_error_that_nobody_read_fails_the_job_at_exit():
    finished = job("""
        comm = pf.collective.world()
        comm.allreduce(HOST[comm.rank :])
    """)
    assert finished.returncode != 0
    assert "at exit: CollectiveError: the ranks made different calls" in finished.stdout
    assert "rank 1: allreduce(float32 (20,), op='sum')" in finished.stdout


def test_a_rank_that_freezes_in_the_middle_of_an_exchange_is_given_up():
    finished = job("""
        comm = pf.collective.world()
        comm.barrier()
        if comm.rank == 1:
            comm._group.link.reduce = lambda *_: time.sleep(1000)
        else:
            comm.timeout = 2
        np.asarray(comm.allreduce(HOST))
    """)
    assert finished.returncode != 0
    assert "rank 0 waited 2 s for the data of allreduce(float32 (21,)" in finished.stdout


def test_without_mpi4py_the_copies_do_not_run_alone():
    finished = job("""
        sys.modules["mpi4py"] = None
        print("running as", pf.collective.world())
    """)
    assert finished.returncode != 0
    assert "mpi4py cannot be used" in finished.stdout
    assert "running as <" not in finished.stdout


def test_a_rank_that_never_starts_mpi_ends_the_others_at_the_time_limit():
    finished = job(
        """
        if "1" in (os.environ.get("PMI_RANK"), os.environ.get("OMPI_COMM_WORLD_RANK")):
            raise KeyError("no such shard")
        pf.collective.world()
        """,
        PYFUSE_COLLECTIVE_TIMEOUT="1",
    )
    assert finished.returncode != 0
    assert "no such shard" in finished.stdout
