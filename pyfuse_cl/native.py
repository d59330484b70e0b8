"""Chooses between the compiled modules and the Python that they were compiled from.

They reach into each other's objects, so either all of them are used or none. setup.py runs this
file too, so it imports nothing from the package.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES, SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path
from typing import TypeVar

_Class = TypeVar("_Class")

STAMP = f"native{EXTENSION_SUFFIXES[0]}.digest"
"""The file in which a finished build leaves the digest of its sources."""


def no_gc(kind: _Class) -> _Class:
    """Stands in for Cython's decorator, which marks objects that are never part of a cycle.

    The garbage collector would spend a third of the time of recording on walking them.
    """
    return kind


def cclass(kind: type) -> type:
    """Stands in for Cython's decorator. A class that lists no slots gets one for each field."""
    if "__slots__" in vars(kind):
        return kind
    return dataclass(slots=True, init=False, repr=False, eq=False)(kind)


def c_types(**_: str) -> Callable[[_Class], _Class]:
    """Stands in for Cython's `locals`, for a special method, which a `.pxd` cannot declare."""
    return lambda method: method


def is_wanted() -> bool:
    return os.environ.get("PYFUSE_NATIVE", "").strip() != "0"


def _declarations(package: Path) -> list[Path]:
    return sorted([*package.glob("*.pxd"), *package.glob("*/*.pxd")])


def digest(package: Path) -> str:
    files = [own for path in _declarations(package) for own in (path, path.with_suffix(".py"))]
    return hashlib.sha256(b"\0".join([path.read_bytes() for path in files])).hexdigest()


def choose() -> bool:
    """Hides the compiled modules unless they are wanted, whole and current. Returns if they are."""
    package = Path(__file__).parent
    stamp = package / STAMP
    if is_wanted() and stamp.exists() and stamp.read_text() == digest(package):
        return True
    for folder in {str(path.parent) for path in package.glob(f"**/*{EXTENSION_SUFFIXES[0]}")}:
        sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))
    return False


IN_USE = __name__ == "pyfuse_cl.native" and choose()
