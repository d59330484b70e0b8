"""Starts the same programs on each transport, always under a time limit."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of, with_target

ROOT = Path(__file__).parents[2]
LIMIT_SECONDS = 120
# pip's mpich puts its launcher beside the interpreter, which may not be on the PATH.
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
# Open MPI refuses to start as /bin/mpiexec, where /bin is a link.
MPIEXEC = MPIEXEC and Path(MPIEXEC).parent.resolve() / "mpiexec"
# Open MPI needs these in containers and on few cores. Other launchers ignore them.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@functools.cache
def own_context(number):
    """The default hardware as another device. Only that shows a missing transfer."""
    native = find_device(None)
    return with_target(native, queue_of(native).target, own_context=True) if number else native


def devices_for(transport, size):
    return [own_context(rank if transport == "contexts" else 0) for rank in range(size)]


def on_threads(program, size, transport="contexts"):
    def bounded(comm):
        comm.timeout = LIMIT_SECONDS / 4
        return program(comm)

    return pf.collective.run(bounded, devices_for(transport, size))


def mpiexec(size, *arguments, **variables):
    """The finished job, with its output and errors in `stdout`."""
    if MPIEXEC is None:
        pytest.skip("there is no mpiexec: pip install mpich")
    folders = [str(ROOT), str(ROOT / "tests"), os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(filter(None, folders))
    environment = {**OPEN_MPI, **os.environ, "PYTHONPATH": path, **variables}
    command = [MPIEXEC, "-n", str(size), sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as job:
        try:
            output = job.communicate(timeout=LIMIT_SECONDS)[0]
        except subprocess.TimeoutExpired:
            job.terminate()  # The launcher passes this on to the ranks.
            with contextlib.suppress(subprocess.TimeoutExpired):
                job.wait(5)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            pytest.fail(f"{command} hung")
    return subprocess.CompletedProcess(command, job.returncode, output)
