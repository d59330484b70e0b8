"""Tells the user's code from a library's."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import FrameType

from pyfuse_cl.hybrid import internals
from pyfuse_cl.originals import TABLE_PREFIX

# Compiled modules name their sources from the project's root.
PACKAGE_PATHS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, f"pyfuse_cl{os.sep}")
# Asking for this imports modules, so it cannot be left to the import hook that needs it.
_PYTHONS_OWN = (sysconfig.get_path("stdlib") + os.sep, "<frozen")

_is_users_file: dict[str, bool] = {}


@cache
def is_installed(path: str) -> bool:
    """Whether a file is Python's own or an installed library's."""
    folders = {"site-packages", "dist-packages"}.intersection(path.split(os.sep))
    if folders or path.startswith(_PYTHONS_OWN):
        return True
    roots = {os.path.abspath(root) for root in sys.path if isinstance(root, str)}
    steps = (Path(path), *Path(path).parents)
    return any(x.name in _recorded_in(x.parent) for x in steps if str(x.parent) in roots)


@cache
def _recorded_in(folder: Path) -> set[str]:
    """What `pip install --target` has put there."""
    texts = [record.read_text(errors="replace") for record in folder.glob("*.dist-info/RECORD")]
    return {re.split("[/,]", row)[0] for text in texts for row in text.splitlines()}


def note_users_file(path: str) -> None:
    _is_users_file[path] = True


def is_users_file(path: str) -> bool:
    return _is_users_file.get(path) or not is_installed(path)


def is_users(frame: FrameType) -> bool:
    """An installed module is the user's if it is included, or imports `pyfuse_cl.numpy` itself."""
    path, names = frame.f_code.co_filename, frame.f_globals
    if path in _is_users_file:
        return _is_users_file[path]
    if path.startswith(PACKAGE_PATHS):
        return _is_users_file.setdefault(path, False)
    if not os.path.isabs(path):  # It was made from text, so it is as its module or its caller is.
        if names.get("__name__") == "__main__" and not path.startswith(_PYTHONS_OWN):
            return True
        if any(name.startswith(TABLE_PREFIX) for name in frame.f_code.co_names):
            return True
        if isinstance(home := names.get("__file__"), str):
            return is_users_file(home)
        return frame.f_back is not None and is_users(frame.f_back)
    ours = sys.modules.get("pyfuse_cl.numpy", frame)
    imports_us = any(value is ours for value in list(names.values()))
    return _is_users_file.setdefault(path, imports_us or not is_installed(path))


def outside(frame: FrameType | None) -> FrameType | None:
    """The first frame, from this one outwards, that is not this package's."""
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_PATHS):
        frame = frame.f_back
    return frame


def calling_frame() -> FrameType | None:
    return outside(internals.current_frame())


def user_frame() -> FrameType | None:
    """The frame that called this package, unless it is a library's."""
    frame = calling_frame()
    return frame if frame is not None and is_users(frame) else None
