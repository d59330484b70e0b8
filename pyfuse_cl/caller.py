"""Finds the line of the user's code on whose behalf the library is working."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import warnings
from types import FrameType
from typing import NamedTuple

import numpy as np

_LIBRARIES = (
    os.path.dirname(__file__) + os.sep,
    os.path.dirname(np.__file__) + os.sep,
    contextlib.__file__,
    threading.__file__,
)


class Line(NamedTuple):
    path: str
    number: int

    def __str__(self) -> str:
        return f"{self.path.rpartition(os.sep)[2]}:{self.number}"


def calling_line() -> Line | None:
    """The innermost line outside this package and NumPy. None on the library's own threads."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return None if frame is None else Line(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str) -> None:
    """A `RuntimeWarning` at that line. Compiled modules have no frames, so its depth varies."""
    frame, level = sys._getframe(1), 2
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
