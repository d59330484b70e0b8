"""Compiles the modules that have a .pxd file beside them. The package's metadata is in setup.cfg.

They are ordinary Python, and are used as such if there is no C compiler or PYFUSE_NATIVE is 0.
"""

import os
import runpy
import sys
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE = Path("pyfuse_cl")
NATIVE = runpy.run_path(str(PACKAGE / "native.py"))
DIRECTIVES = {"language_level": 3, "annotation_typing": False, "auto_pickle": False}


class OptionalBuild(build_ext):
    def run(self):
        from Cython.Build import cythonize

        self.parallel = self.parallel or os.cpu_count()
        options = {"compiler_directives": DIRECTIVES, "nthreads": self.parallel, "quiet": True}
        built = cythonize(self.extensions, build_dir="build/c", **options)
        sources = {extension.name: extension.sources for extension in built}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            print(
                f"pyfuse_cl will record ops in plain Python, which is slower: {error}",
                file=sys.stderr,
            )
            self.extensions = []
            return
        folder = Path(self.get_ext_fullpath("pyfuse_cl.native")).parent
        (folder / NATIVE["STAMP"]).write_text(NATIVE["digest"](PACKAGE))

    def build_extensions(self):
        if self.compiler.compiler_type == "unix":  # Debug tables would double the time to build.
            level = [] if "-O" in os.environ.get("CFLAGS", "") else ["-O1"]  # -O2 is no faster.
            for extension in self.extensions:
                extension.extra_compile_args = [*level, "-g0", "-fwrapv", "-ffp-contract=off"]
        super().build_extensions()


def extensions():
    if not NATIVE["is_wanted"]():
        return []
    sources = [path.with_suffix("") for path in sorted(PACKAGE.rglob("*.pxd"))]
    return [Extension(".".join(path.parts), [f"{path.as_posix()}.py"]) for path in sources]


def packages():
    """setuptools finds none by itself where there are extensions, and `find:` misses templates."""
    roots = {"pyfuse_cl": PACKAGE, "pyfuse_cl.templates": "templates"}
    return [*roots] + [
        f"{name}.{inner}"
        for name, folder in roots.items()
        for inner in find_namespace_packages(folder, exclude=["*__pycache__"])
    ]


if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(packages=packages(), ext_modules=extensions(), cmdclass={"build_ext": OptionalBuild})
