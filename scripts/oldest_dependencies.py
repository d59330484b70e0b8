"""Runs pytest, with these arguments, on the oldest releases that setup.cfg allows.

They are installed in a temporary folder, and the environment is left as it is.
"""

import configparser
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
LOCATIONS = "import mako, numpy, pyopencl; print(mako.__file__, numpy.__file__, pyopencl.__file__)"


def oldest():
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    for requirement in map(Requirement, settings["options"]["install_requires"].split()):
        # A floor need not be a release.
        listing = subprocess.check_output([*PIP, "index", "versions", requirement.name], text=True)
        releases = re.search(r"Available versions: (.*)", listing)[1].split(", ")
        yield f"{requirement.name}=={min(requirement.specifier.filter(releases), key=Version)}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        pins = list(oldest())
        print(f"Installing {', '.join(pins)}", flush=True)
        install = [*PIP, "install", "--quiet", "--no-deps", "--no-compile", "--target", folder]
        subprocess.run([*install, *pins], check=True)
        options = {"cwd": ROOT, "env": {**os.environ, "PYTHONPATH": folder}}
        imported = subprocess.check_output([sys.executable, "-c", LOCATIONS], text=True, **options)
        if imported.count(folder) != 3:
            sys.exit(f"Other releases were imported: {imported}")
        return subprocess.call([sys.executable, "-m", "pytest", *sys.argv[1:]], **options)


if __name__ == "__main__":
    sys.exit(main())
