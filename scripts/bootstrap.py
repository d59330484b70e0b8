"""Set up an environment inside the checkout, then run the demo or the tests in it.

    python3 scripts/bootstrap.py demo [arguments of the demo]
    python3 scripts/bootstrap.py test [arguments of pytest]
    python3 scripts/bootstrap.py prepare     (make the tests' environment, and run nothing)

This needs only Python's standard library.
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NATIVE = runpy.run_path(str(ROOT / "pyfuse_cl" / "native.py"))
NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"
# A child process computes something, because a broken driver may list a device and then abort.
PROBE = """
import numpy, pyfuse_cl as pf
x = pf.asarray(numpy.ones(8, numpy.float32))
assert numpy.asarray(x + x).sum() == 16
print(x.device.kind)
"""


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def suitable_python():
    names = [sys.executable, *(f"python3.{minor}" for minor in range(14, 10, -1))]
    for path in filter(None, map(shutil.which, names)):
        if succeeds(path, "-c", NEW_ENOUGH):
            return path
    sys.exit("pyfuse_cl needs Python 3.11 or later, and none is on the PATH.")


class Environment:
    """A virtual environment with the checkout installed in it, editable."""

    def __init__(self, name):
        self.folder = ROOT / name
        self.python = str(self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
        if Path(self.python).exists() and succeeds(self.python, "-m", "pip", "--version"):
            return
        print(f"Creating {self.folder}", flush=True)
        if subprocess.call([suitable_python(), "-m", "venv", "--clear", str(self.folder)]):
            sys.exit("Could not create it. On Debian or Ubuntu: sudo apt install python3-venv")

    def install(self, extra=""):
        """Install the package with one extra, unless that was done for the present sources."""
        stamp = self.folder / f"installed-{extra or 'package'}"
        metadata = (ROOT / "setup.cfg").read_bytes()
        if extra != "cpu":
            metadata += NATIVE["digest"](ROOT / "pyfuse_cl").encode()
        if stamp.exists() and stamp.read_bytes() == metadata:
            return
        requirement = f".[{extra}]" if extra else "."
        print(f"Running pip install -e {requirement}", flush=True)
        pip = [self.python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        # The modules that an earlier install compiled stay, and another extra need not build them.
        variables = {**os.environ, "PYFUSE_NATIVE": "0"} if self.is_built() else None
        if subprocess.call([*pip, "-e", requirement], cwd=ROOT, env=variables):
            sys.exit("pip failed; its messages are above.")
        stamp.write_bytes(metadata)

    def is_built(self):
        code = "import runpy, sys; sys.exit(not runpy.run_path(sys.argv[1])['choose']())"
        return succeeds(self.python, "-c", code, str(ROOT / "pyfuse_cl" / "native.py"))

    def find_working_device(self):
        """The kind of a device that computes correctly, or None; and the last failure's message."""
        message = ""
        for choice in ("", "cpu"):
            variables = {**os.environ, "PYFUSE_DEVICE": choice}
            command = [self.python, "-c", PROBE]
            try:
                probe = subprocess.run(
                    command, env=variables, capture_output=True, text=True, timeout=120
                )
            except subprocess.TimeoutExpired:
                message = "An OpenCL driver stopped answering."
                continue
            if probe.returncode == 0:
                if choice:
                    print("The best device does not work, so the CPU is used.", flush=True)
                    os.environ.setdefault("PYFUSE_DEVICE", choice)
                return probe.stdout.split()[-1], ""
            message = probe.stderr or f"An OpenCL driver crashed (status {probe.returncode})."
        return None, message

    def ensure_device(self, acceptable_kinds):
        """Install the CPU runtime unless a device of one of these kinds already works."""
        if self.find_working_device()[0] in acceptable_kinds:
            return
        self.install("cpu")
        kind, message = self.find_working_device()
        if kind is None:
            sys.exit(message)


def main(action="", *arguments):
    if action == "demo":
        environment = Environment(".venv-demo")
        environment.install()
        environment.ensure_device(("gpu", "cpu"))
        return subprocess.call([environment.python, "-m", "pyfuse_cl", "demo", *arguments])
    if action in ("test", "prepare"):
        environment = Environment(".venv-test")
        environment.install("dev")
        # The tests are bound by compiling, which the `cpu` extra does several times faster than
        # a system's PoCL.
        environment.ensure_device(("gpu",))
        if action == "prepare":
            return 0
        pytest = [environment.python, "-m", "pytest", "-n", "auto", "--maxprocesses", "4"]
        return subprocess.call([*pytest, *arguments], cwd=ROOT)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
