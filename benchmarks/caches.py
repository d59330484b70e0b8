"""Caches for first runs: empty, or with only the ready-made kernels that `doctor` builds."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_VARIABLES = ("PYFUSE_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "NEO_CACHE_DIR")


def _settings(folder):
    return {name: f"{folder}/{name}" for name in _VARIABLES}


@functools.cache
def built():
    """A folder that only `doctor`'s builders write to, kept from one benchmark to the next."""
    folder = _ROOT / "build" / "ready-made"
    folder.mkdir(parents=True, exist_ok=True)
    code = "from pyfuse_cl.report.children import build_ready_kernels as b; exit(b(900, max))"
    command = [sys.executable, "-c", code]
    subprocess.run(command, cwd=_ROOT, env=os.environ | _settings(folder), check=True)
    return folder


@contextlib.contextmanager
def new_caches(empty=False):
    """The environment variables that give a process new caches, the driver's included."""
    with tempfile.TemporaryDirectory() as folder:
        if not empty:
            shutil.copytree(built(), folder, dirs_exist_ok=True)
        yield _settings(folder)
