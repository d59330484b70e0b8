"""Submits pending work, and tries again more cautiously if the device refuses it.

The caller holds the tape's lock. Nothing here waits for an arrival, so no root may need one.
"""

from __future__ import annotations

import traceback
from collections.abc import Collection

from pyfuse_cl import events
from pyfuse_cl.caller import Line, warn
from pyfuse_cl.errors import BuildError, DeviceError, LaunchError
from pyfuse_cl.planning import FALLBACKS
from pyfuse_cl.stream.checks import spread_errors
from pyfuse_cl.stream.dispatch import AFTER_A_SHORTAGE
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value

A_FLUSH = "a flush"


def submit(
    tape: Tape,
    roots: Collection[Value],
    optional: Collection[Value],
    origin: str | Line,
    leave: int,
) -> None:
    """Stores `roots`, and those of `optional` that are worth it, but for about the last `leave`."""
    fallback, low_memory = 0, False
    while True:
        try:
            with events.activity("launch"):
                tape.run(roots, optional, origin, leave, fallback, low_memory)
            break
        except MemoryError as shortage:
            traceback.clear_frames(shortage.__traceback__)  # They hold buffers.
            if tape.spill is not None and tape.spill():
                continue
            if not fallback:
                fallback = AFTER_A_SHORTAGE
                continue
            if low_memory or optional:
                raise
            low_memory = True  # The roots may fit without the named values on the way to them.
        except (BuildError, LaunchError) as refusal:
            fallback = max(fallback, 0) + 1
            if fallback == len(FALLBACKS):
                raise
            cause = str(refusal).splitlines()[0]
    if fallback > 0 and not tape.warned:
        tape.warned = True
        warn(f"{cause} It ran {FALLBACKS[fallback]}.")


def submit_each(
    tape: Tape, roots: Collection[Value], optional: list[Value], origin: str, leave: int = 0
) -> Exception | None:
    """`submit`, but a value that cannot be computed fails alone. Returns the first error."""
    try:
        submit(tape, roots, optional, origin, leave)
    except (DeviceError, MemoryError):
        pass  # Find out below which values are to blame.
    else:
        return None
    first = None
    wanted = {*roots, *optional}
    for value in [value for value in tape.pending if value in wanted]:
        try:
            if value.operation is not None:
                submit(tape, [value] if value in roots else (), [value], origin, 0)
        except (DeviceError, MemoryError) as error:
            value.fail(error.with_traceback(None))
            spread_errors(tape.pending)
            tape.forget_finished()
            first = first or error
    return first
