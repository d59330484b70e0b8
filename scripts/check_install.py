"""Install the package from a wheel and from a git URL, and run the demo and a script elsewhere.

The wheel is built from a source archive with no C compiler, and the other with one. Run this with a
Python that already has the dependencies and an OpenCL device.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILT = ("*.so", "*.pyd", "*.digest")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def files_under(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    sources = (path for path in paths if not any(map(path.match, BUILT)))
    return {path.relative_to(folder) for path in sources if path.is_file()}


def copy_as_repository(destination):
    """A repository of the working tree, so that uncommitted changes are checked too."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", *BUILT)
    shutil.copytree(ROOT, destination, ignore=ignored)
    git = ["git", "-c", "user.name=check", "-c", "user.email=check@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Check the installation"]):
        subprocess.run([*git, *arguments], cwd=destination, check=True)


def check(requirement, site, compiled):
    print(f"Installing {requirement}", flush=True)
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, requirement], check=True)
    wanted = files_under(ROOT / "pyfuse_cl")
    wanted |= {"templates" / path for path in files_under(ROOT / "templates")}
    if missing := wanted - files_under(site / "pyfuse_cl"):
        sys.exit(f"Not installed: {', '.join(sorted(map(str, missing)))}")

    def python(*arguments):
        return subprocess.check_output(
            [sys.executable, *arguments],
            cwd=site.parent,
            env={**os.environ, "PYTHONPATH": str(site), "PYFUSE_CACHE_DIR": f"{site}-cache"},
            text=True,
        )

    imported = Path(python("-c", "import pyfuse_cl; print(pyfuse_cl.__file__)").strip())
    if not imported.is_relative_to(site):
        sys.exit(f"The check imported {imported}, not the installed copy.")
    if python("-c", "from pyfuse_cl import native; print(native.IN_USE)").strip() != str(compiled):
        sys.exit(f"The compiled modules are {'not ' * compiled}in use.")
    (site.parent / "own.py").write_text("import numpy\nones = numpy.ones(10**6, 'f4')")
    (site.parent / "script.py").write_text("import own\nprint(own.ones.sum().item())")
    if python("-m", "pyfuse_cl", "run", "script.py") != "1000000.0\n":
        sys.exit("A script that imports its own module printed otherwise.")
    python("-m", "pyfuse_cl", "demo", "--elements", "10000")
    print("The demo ran.")
    if not compiled:
        print(python("-m", "pyfuse_cl", "verify"))


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = folder / "source"
        copy_as_repository(source)
        packing = f"from setuptools.build_meta import build_sdist; build_sdist({str(folder)!r})"
        subprocess.run([sys.executable, "-c", packing], cwd=source, check=True, capture_output=True)
        building = [*PIP, "wheel", "--no-deps", "--wheel-dir", folder, *folder.glob("*.tar.gz")]
        subprocess.run(building, check=True, env={**os.environ, "CC": "no-such-compiler"})
        check(next(folder.glob("*.whl")), folder / "from-wheel", compiled=False)
        os.environ["CFLAGS"] = "-O0"  # which builds several times as fast
        check(f"git+{source.as_uri()}", folder / "from-git", compiled=True)


if __name__ == "__main__":
    main()
