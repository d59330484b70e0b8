"""`python -m pyfuse_cl run`."""

from __future__ import annotations

import atexit
import builtins
import os
import runpy
import sys
import time
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import TracebackType
from typing import TYPE_CHECKING

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.hybrid.users import PACKAGE_PATHS
from pyfuse_cl.scripting import imports
from pyfuse_cl.scripting.rewriting import compiled

if TYPE_CHECKING:
    from pyfuse_cl.scripting import checking, metering, reporting
else:
    checking = deferred("pyfuse_cl.scripting.checking")
    metering = deferred("pyfuse_cl.scripting.metering")
    reporting = deferred("pyfuse_cl.scripting.reporting")

_IMPORTING = "<frozen importlib"


def _users_frames(trace: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while trace is not None:
        frame = trace.tb_frame
        is_ours = frame.f_code.co_filename.startswith(PACKAGE_PATHS)
        while is_ours and kept and kept[-1].tb_frame.f_code.co_filename.startswith(_IMPORTING):
            kept.pop()  # Python hides these above its own loader.
        if not is_ours and frame.f_globals is not vars(runpy):
            kept.append(trace)
        trace = trace.tb_next
    for link in reversed(kept):
        trace = TracebackType(trace, link.tb_frame, link.tb_lasti, link.tb_lineno)
    return trace


def _hide_our_frames() -> None:
    shown = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        link: BaseException | None = error
        seen = set()
        while link is not None and id(link) not in seen:
            seen.add(id(link))
            link.__traceback__ = _users_frames(link.__traceback__)
            link = link.__cause__ or link.__context__
        shown(kind, error, error.__traceback__)

    sys.excepthook = hook


def _report_at_exit() -> None:
    report = reporting.report  # It is loaded now, while the program cannot be in its way.
    meter, process = metering.Meter(time.thread_time()).__enter__(), os.getpid()

    @atexit.register
    def finish() -> None:
        if os.getpid() == process:
            meter.__exit__()
            print(report(meter, "program"), file=sys.stderr)


def run(
    target: str,
    arguments: Sequence[str],
    is_module: bool,
    reports: bool,
    check: bool,
    included: Sequence[str],
) -> None:
    """Whatever the program raises passes through, so that Python ends as it would have."""
    if not is_module and not os.path.exists(target):
        print(f"can't open file {os.path.abspath(target)!r}: there is none", file=sys.stderr)
        raise SystemExit(2)
    if check:
        the_policy().witness = checking.Checker()
    is_file = os.path.isfile(target) and not target.endswith((".zip", ".pyz", ".pyc"))
    if is_module:
        imports.include_program(target)
    elif is_file:
        sys.path[0] = os.path.dirname(os.path.realpath(target))
    try:
        imports.include(name for given in included for name in given.split(","))
        imports.begin()
    except ValueError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None
    if reports:
        _report_at_exit()
    _hide_our_frames()
    sys.argv[:] = [target, *arguments]
    if is_module:
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]  # what `python -m` calls
    elif is_file:
        _run_file(os.path.abspath(target))
    else:
        runpy.run_path(target, run_name="__main__")


def _run_file(path: str) -> None:
    """`runpy` would put the old `__main__` back before exit handlers are done with this one."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(__file__=path, __builtins__=builtins, __cached__=None, __annotations__={})
    main.__loader__ = SourceFileLoader("__main__", path)
    with open(path, "rb") as file:
        code = compiled(file.read(), path)
    exec(code, vars(main))
