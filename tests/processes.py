"""Runs scripts in processes of their own, under `python` and under `run`."""

import os
import subprocess
import sys
import textwrap

import targets

OURS = ["-m", "pyfuse_cl", "run"]


def python_in(tmp_path):
    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        path = os.pathsep.join(filter(None, [str(targets.ROOT), os.environ.get("PYTHONPATH")]))
        settings = {**os.environ, "PYTHONPATH": path, "IPYTHONDIR": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)

    return run


def seen(finished):
    return finished.returncode, finished.stdout, finished.stderr
