"""When work is worth a device, and whose code is asking.

Whether mid-sized work pays depends on the calls around it, so a *balance* is kept, in elements, of
what the device has saved and lost. A losing program's break-even size rises, and after enough work
in NumPy it falls again. Only counts go into it, so a program makes the same choices on every run.
"""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
from functools import cache
from types import FrameType
from typing import TYPE_CHECKING, Any

from pyfuse_cl import config
from pyfuse_cl.caller import warn
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.stream import tape_for

if TYPE_CHECKING:
    from cython import cclass
else:
    from pyfuse_cl.native import cclass

NEVER = 2**62
LEAST_BREAK_EVEN = 4096  # below it, no device is opened to ask
NUMPY_ELEMENTS_PER_SECOND = 1e9
WATCHED_OPS = 5000  # on small arrays, with no large result, after which none is looked for
STAKE = 256  # launches' time that the balance may reach, either way
RISE, HIGHEST_RISE = 8, 64  # of the break-even size
RETRY_SHARE = 32  # of NumPy's time on mid-sized work, one part in so many pays for another try
WAIT, TRANSFER, CALL = 4, 1, 1  # in launches

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Asking for this imports modules, so it cannot be left to the import hook that needs it.
_PYTHONS_OWN = (sysconfig.get_path("stdlib") + os.sep, "<frozen")


@cclass
class Policy:
    __slots__ = (
        "balance", "break_even", "credit", "float64", "highest", "is_gpu", "is_known",
        "lowest", "observer", "witness",
    )  # fmt: skip

    break_even: int  # elements. Until it `is_known`, the least that it could be
    lowest: int  # that it can be: what NumPy does in the time of a launch
    highest: int
    balance: int
    is_gpu: bool  # A CPU takes half of NumPy's time over an element, and all of it over a product.
    is_known: bool
    float64: bool
    credit: int  # of `WATCHED_OPS`
    observer: Any  # is told of each call, which then takes no short cut
    witness: Any  # is told of what passes through `device.py`, and changes nothing


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def the_policy() -> Policy:
    return _policy


def reset(break_even: int | None = None) -> None:
    _given[:] = [break_even or config.break_even()]
    _start_from(_given[0] or LEAST_BREAK_EVEN, 1)
    _policy.is_known = _policy.is_gpu = False
    _policy.credit, _policy.float64 = WATCHED_OPS, False


def _start_from(lowest: int, rise: int) -> None:
    _policy.break_even = _policy.lowest = lowest
    _policy.highest, _policy.balance = lowest * rise, 0


def stay_on_host() -> None:
    _start_from(NEVER, 1)
    _policy.is_known = True


def note_device_work(elements: int, launches: int) -> None:
    """NumPy was spared so many elements, for so many launches' time."""
    if _policy.highest == _policy.lowest:
        return
    stake = STAKE * _policy.lowest
    saved = min(elements if _policy.is_gpu else elements // 2, stake)
    _policy.balance = min(_policy.balance + saved - launches * _policy.lowest, stake)
    if _policy.balance < -stake:
        _policy.break_even, _policy.balance = min(RISE * _policy.break_even, _policy.highest), 0


def note_mid_sized(elements: int) -> None:
    """NumPy did work that only the risen break-even size kept from the device."""
    _policy.balance += elements // RETRY_SHARE
    if _policy.balance > STAKE * _policy.lowest:
        _policy.break_even, _policy.balance = _policy.lowest, 0


def is_large(elements: int) -> bool:
    """Whether NumPy would take longer over these than the device takes to launch a kernel."""
    if elements >= _policy.break_even and not _policy.is_known:
        _ask_the_device()
    return elements >= _policy.break_even


def _ask_the_device() -> None:
    try:
        target = tape_for(None).target
    except DeviceError as error:
        stay_on_host()
        warn(f"everything runs in NumPy: {error}")
        return
    own = int(tuning_for(target).launch_seconds * NUMPY_ELEMENTS_PER_SECOND)
    _start_from(_given[0] or max(own, LEAST_BREAK_EVEN), 1 if _given[0] else HIGHEST_RISE)
    _policy.is_gpu = target.kind == "gpu"
    _policy.float64, _policy.is_known = target.float64, True


@cache
def is_installed(path: str) -> bool:
    """Whether a file is Python's own or an installed library's."""
    folders = {"site-packages", "dist-packages"}.intersection(path.split(os.sep))
    return bool(folders) or path.startswith(_PYTHONS_OWN)


_importers: dict[str, bool] = {}


def note_importer(path: str) -> None:
    _importers[path] = True


def user_frame() -> FrameType | None:
    """The frame that called this package, unless it is of a library that has the real NumPy."""
    frame: FrameType | None = None
    with contextlib.suppress(ValueError):
        frame = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    if frame is None:
        return None
    path = frame.f_code.co_filename
    if path not in _importers:
        ours = sys.modules["pyfuse_cl.numpy"]
        imports_us = any([value is ours for value in list(frame.f_globals.values())])
        _importers[path] = imports_us or not is_installed(path)
    return frame if _importers[path] else None


_given: list[int | None] = []
_policy: Policy = Policy.__new__(Policy)
_policy.observer = _policy.witness = None
reset()
