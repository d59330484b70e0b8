"""Compiles the modules that have a .pxd file beside them. The package's metadata is in setup.cfg.

They are ordinary Python, and are used as such if there is no C compiler or PYFUSE_NATIVE is 0.
"""

import gc
import os
import runpy
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE = Path("pyfuse_cl")
NATIVE = runpy.run_path(str(PACKAGE / "native.py"))
DIRECTIVES = {"language_level": 3, "annotation_typing": False, "auto_pickle": False}
SHARED = "pyfuse_cl._cython"  # Cython's own support code, which every module would otherwise repeat

# Debug tables would double the time to build, and warnings about generated code add a tenth.
FLAGS = ["-g0", "-w", "-fwrapv", "-ffp-contract=off"]
# The code is mostly calls into Python, so -O2 is no faster than -O1, and these passes find little.
# Without them GCC takes 30% less time.
GCC_PASSES = """
    dse forward-propagate if-conversion if-conversion2 ipa-modref move-loop-invariants tree-bit-ccp
    tree-ch tree-dominator-opts tree-dse tree-fre tree-loop-optimize tree-pta tree-reassoc tree-sink
    tree-sra
"""
GCC_FLAGS = [f"-fno-{name}" for name in GCC_PASSES.split()]
# These cheap ones win back about half of the 4% that this costs recording.
GCC_FLAGS += ["-falign-functions", "-fipa-ra", "-fno-plt", "-foptimize-sibling-calls"]
GCC_FLAGS += ["-freorder-blocks-algorithm=stc"]


class OptionalBuild(build_ext):
    def run(self):
        from Cython.Build import cythonize

        gc.disable()  # Cython would spend a fifth of its time walking its own trees.
        self.parallel = self.parallel or os.cpu_count()
        options = {"compiler_directives": DIRECTIVES, "nthreads": self.parallel, "quiet": True}
        built = cythonize(
            self.extensions, build_dir="build/c", shared_utility_qualified_name=SHARED, **options
        )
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
        current = {Path(self.get_ext_fullpath(extension.name)) for extension in self.extensions}
        for path in set(folder.rglob(f"*{EXTENSION_SUFFIXES[0]}")) - current:
            path.unlink()  # It has lost its .pxd, and would be imported instead of its source.
        (folder / NATIVE["STAMP"]).write_text(NATIVE["digest"](PACKAGE))

    def build_extensions(self):
        if self.compiler.compiler_type == "unix":
            flags = [*FLAGS]
            if "-O" not in os.environ.get("CFLAGS", ""):
                flags += ["-O1", *(GCC_FLAGS if self.accepts(GCC_FLAGS) else [])]
            for extension in self.extensions:
                extension.extra_compile_args = flags
        super().build_extensions()

    def accepts(self, flags):
        command = [*self.compiler.compiler_so, "-Werror", *flags, "-fsyntax-only", "-xc", "-"]
        try:
            return subprocess.run(command, input=b"int x;", capture_output=True).returncode == 0
        except OSError:
            return False


def extensions():
    if not NATIVE["is_wanted"]():
        return []
    sources = [path.with_suffix("") for path in sorted(PACKAGE.rglob("*.pxd"))]
    own = [Extension(".".join(path.parts), [f"{path.as_posix()}.py"]) for path in sources]
    return [Extension(SHARED, []), *own]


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
