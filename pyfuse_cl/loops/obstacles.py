"""When a loop's turns must be left to Python, and which errors are the program's own."""

from __future__ import annotations

import sys
import threading
import traceback

from pyfuse_cl import config
from pyfuse_cl.alarms import ignores_errors
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.loops.records import Host


def obstacle_to(host: Host) -> str | None:
    if sys.gettrace() is not None:
        return "a debugger or a tracer is watching"
    frames = sys._current_frames()
    del frames[threading.get_ident()]  # or this frame would hold itself, and its callers
    files = (x.f_code.co_filename for top in frames.values() for x, _ in traceback.walk_stack(top))
    if any(map(host.is_users_file, files)):
        return "another thread is running the program's code"
    if not ignores_errors():
        return "the program acts on NumPy's warnings"
    return host.obstacle()


def _is_foreign(error: Exception) -> bool:
    """Whether it comes from a signal's handler, and so must reach the program."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return not frame.f_globals.get("__name__", "").startswith(("pyfuse_cl.", "numpy.", "inspect"))


def reason_for(error: Exception) -> str:
    """Python runs the loop, whatever went wrong here. A foreign error is raised again."""
    if isinstance(error, DeviceError | MemoryError | RecursionError):
        return str(error).partition("\n")[0]
    if config.is_checked() or _is_foreign(error):
        raise error
    return f"a fault in pyfuse_cl: {error!r}"
