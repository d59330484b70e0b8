"""Keeps the counts that `placement.py` decides by, and applies its verdicts.

Whether work pays on the device depends on the waits around it, which no one call shows. So usage is
summed over *periods* of a few waits. When two in a row lose, the lines that ran in the second leave
work of that size to NumPy from then on. Other lines, and larger work, are not affected.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl import config, events
from pyfuse_cl.caller import warn
from pyfuse_cl.deferring import deferred, load
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.forking import in_every_child
from pyfuse_cl.hybrid import internals, placement
from pyfuse_cl.hybrid.users import calling_frame

if TYPE_CHECKING:
    from cython import cclass

    from pyfuse_cl import stream
else:
    from pyfuse_cl.native import cclass

    stream = deferred("pyfuse_cl.stream")

NEVER = 2**62
DECLINED = object()  # stands for the result of a call that the device did not take
UNKNOWN_SIZE = 2**48  # A selection by a mask has at least this, until its length is known.
LEAST_BREAK_EVEN = 4096  # below it, no device is opened to ask
ALWAYS_ADOPTED = 16  # times the break-even size
WAITS_IN_A_PERIOD = 24
ARRAY_SHARE = 8  # An array on the device leaves room for a call's other operands and its scratch.

_NDARRAY = np.ndarray
_POSITIONS = frozenset({np.int64, np.int32})


@cclass
class Policy:
    break_even: int  # elements. Until it `is_known`, the least that it could be
    is_known: bool
    proxy_class: Any  # None until work is first large, which loads the rest of the package
    is_fixed: bool  # by the user, so that no line is demoted
    float64: bool
    costs: Any
    largest_bytes: int  # of an array on the device
    room: int  # bytes, for all of them
    committed: int  # at least what they take
    clock: int  # counts calls, for the order in which arrays were used
    is_busy: bool  # Work has been recorded since the last wait for all of it.

    elements: int  # These five are the period's `Usage`.
    products: int
    calls: int
    waits: int
    nbytes: int
    suspects: Any  # its lines' largest work, if the period before it lost. Or else None
    demoted: Any  # by line, the size up to which its work is NumPy's
    largest_demoted: int

    witness: Any  # is told of what passes through `device.py`, and changes nothing


def the_policy() -> Policy:
    return _policy


def reset(break_even: int | None = None) -> None:
    given = break_even or config.break_even()
    _policy.break_even, _policy.is_fixed = given or LEAST_BREAK_EVEN, given is not None
    _policy.is_known = _policy.float64 = False
    _policy.largest_bytes = _policy.room = _policy.committed = 0
    _policy.demoted, _policy.largest_demoted = {}, 0
    _begin_period(None)


def stay_on_host(reason: str = "") -> None:
    _policy.break_even, _policy.is_known, _policy.is_busy = NEVER, True, False
    if reason:
        warn(f"everything runs in NumPy: {reason}")


def is_proxy(x: object) -> bool:
    """`isinstance` would ask any other object for its `__class__`."""
    return type(x) is _policy.proxy_class


def is_basic(index: Any) -> bool:
    if type(index) is not tuple:
        return _is_basic_entry(index)
    entries: tuple[Any, ...] = index
    for entry in entries:
        if not _is_basic_entry(entry):
            return False
    return True


def _is_basic_entry(entry: Any) -> bool:
    if type(entry) is int or type(entry) is slice:
        return True
    return type(entry) in _POSITIONS or entry is None or entry is ...


def may_move(found: Any) -> bool:
    """Whether what NumPy or a library gave is an array that is large enough for a storage."""
    if type(found) is not _NDARRAY:
        return False
    # Even where its line is left to NumPy, other lines may use it, and a proxy costs it little.
    return is_large(found.size) or bool(found.size // ALWAYS_ADOPTED >= _policy.break_even)


def is_large(elements: int) -> bool:
    """Whether so much work, at the calling line, is worth a launch."""
    if elements < _policy.break_even:
        return False
    if not _policy.is_known:
        _ask_the_device()
        return elements >= _policy.break_even
    return elements > _policy.largest_demoted or elements > _policy.demoted.get(_line(), 0)


def _ask_the_device() -> None:
    if failed := internals.failed_check():
        stay_on_host(f"the self-check of {failed} failed with this Python and NumPy")
        return
    try:
        with events.metered("open"):
            target = stream.tape_for(None).target
            _policy.proxy_class = load("pyfuse_cl.hybrid.arrays").DeviceArray
    except DeviceError as error:
        stay_on_host(str(error))
        return
    _policy.costs = placement.costs_of(target)
    if not _policy.is_fixed:
        _policy.break_even = max(_policy.costs.launch, LEAST_BREAK_EVEN)
    _policy.largest_bytes = min(target.max_buffer_bytes, target.memory_bytes // ARRAY_SHARE)
    _policy.room = _policy.committed = target.memory_bytes // 2  # so that the first call counts
    _policy.float64, _policy.is_known = target.float64, True


def _line() -> Any:
    frame = calling_frame()
    if frame is None:
        return None
    code = frame.f_code
    instruction = id(code), frame.f_lasti  # A line's number takes a search to find.
    if instruction not in _lines:
        _lines[instruction] = (code.co_filename, frame.f_lineno), code
    return _lines[instruction][0]


def note_call(size: int, done: int, cost: int, is_product: bool) -> None:
    """Of the device. `is_large` was given its `size`, which is at least what it has `done`."""
    size = size if size < UNKNOWN_SIZE else _policy.break_even
    done = min(done, size)
    _policy.calls += 1
    if is_product:
        _policy.products += done
    else:
        _policy.elements += done * cost
    if _policy.suspects is not None:
        line = _line()
        _policy.suspects[line] = max(_policy.suspects.get(line, 0), size)


def note_wait(nbytes: int) -> None:
    """For a read or an upload."""
    _policy.waits += 1
    _policy.nbytes += nbytes
    if _policy.waits >= WAITS_IN_A_PERIOD:
        _end_period()


def finish_work() -> None:
    """Waits until the device has done all that was asked of it."""
    if _policy.is_busy:
        _policy.is_busy = False
        stream.synchronize()
        note_wait(0)


def _end_period() -> None:
    counts = _policy.elements, _policy.products, _policy.calls, _policy.waits, _policy.nbytes
    is_judged = _policy.calls and _policy.is_known and not _policy.is_fixed
    if not is_judged or placement.pays(_policy.costs, placement.Usage(*counts)):
        _begin_period(None)
    else:
        for line, size in (_policy.suspects or {}).items():
            # Twice, so that a growing array does not lose again on the next turn.
            _policy.demoted[line] = max(_policy.demoted.get(line, 0), 2 * size)
            _policy.largest_demoted = max(_policy.largest_demoted, 2 * size)
        _begin_period(None if _policy.suspects else {})


def _begin_period(suspects: Any) -> None:
    _policy.elements = _policy.products = _policy.calls = _policy.waits = _policy.nbytes = 0
    _policy.suspects = suspects


_lines: dict[tuple[int, int], Any] = {}  # each with its code, which keeps the identity in use
_policy: Policy = Policy.__new__(Policy)
_policy.witness = _policy.costs = _policy.proxy_class = None
_policy.clock, _policy.is_busy = 0, False
reset()
in_every_child(stay_on_host)
