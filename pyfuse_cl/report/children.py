"""Runs `examination` for `doctor` and `verify`. Broken drivers abort or hang, so only child
processes load them."""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from pyfuse_cl.errors import DeviceError, NoDeviceError
from pyfuse_cl.report.examination import PREFIX
from pyfuse_cl.runtime.drivers import installation_advice

_COMMAND = (sys.executable, "-m", "pyfuse_cl.report.examination")
_ERROR_LINES = 12
_MOST_BUILDERS = 4  # On a GPU each has a context of its own.
_POLL_SECONDS = 0.05

OK, FAILED, NOT_RUN = "ok", "FAILED", "not run"


class Verdict(NamedTuple):
    family: str
    outcome: str
    detail: str = ""
    seconds: float | None = None  # on the device
    speed: float | None = None  # the bytes that it moves in that time, as a share of a copy's


def check_seconds(seconds: float) -> None:
    if not 0 < seconds <= 86400:
        raise ValueError(f"--seconds must be positive and at most a day, not {seconds:g}")


def list_devices(seconds: float, **request: object) -> tuple[list[dict[str, Any]], str | None]:
    """The facts of each device, and how the child ended, unless that was normally."""
    child = _Child(request, seconds)
    found = list(child.facts())
    if found and "refusal" in found[0]:
        raise ValueError(found[0]["refusal"])
    if child.failure and not found:
        print(f"\nListing the devices {child.failure}")
        raise DeviceError(
            "an OpenCL driver failed while loading. Reinstall it, or leave it out: on Linux, point "
            "OCL_ICD_VENDORS at a folder that holds only the other files of /etc/OpenCL/vendors."
        )
    if not found:
        raise NoDeviceError(f"No OpenCL 1.2 device was found.\n{installation_advice()}")
    return found, child.failure


def verdicts(families: Sequence[str], deadline: float, **request: object) -> Iterator[Verdict]:
    """One for each family, as soon as it is known, and one for a crash at exit."""
    remaining = list(families)
    while remaining and (left := deadline - time.monotonic()) > 0:
        child = _Child({**request, "families": remaining}, left)
        for fact in child.facts():
            remaining.remove(fact["family"])
            yield Verdict(outcome=OK if fact.pop("right") else FAILED, **fact)
        if child.failure or remaining:
            # A new child takes up the families after the one that ended this one.
            blamed = remaining.pop(0) if remaining else "exit"
            yield Verdict(blamed, FAILED, f"The process {child.failure or 'ended early'}")
    yield from (Verdict(family, NOT_RUN) for family in remaining)


def build_ready_kernels(seconds: float, progress: Callable[[int, int], None]) -> str | None:
    """Those of the default device, on several cores. Returns how a child failed, if one did."""
    shares, built = min(os.cpu_count() or 1, _MOST_BUILDERS), itertools.count(1)

    def build(share: int) -> str | None:
        child = _Child({"share": share, "shares": shares}, seconds)
        for fact in child.facts():
            progress(next(built), fact["total"])
        return child.failure

    with ThreadPoolExecutor(shares) as pool:
        return next(filter(None, pool.map(build, range(shares))), None)


class _Child:
    def __init__(self, request: dict[str, object], seconds: float) -> None:
        self._request, self._seconds = json.dumps(request), seconds
        self.failure: str | None = None  # known once the facts have ended

    def facts(self) -> Iterator[dict[str, Any]]:
        # Files, unlike pipes, can be read with a time limit on every system.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            output, errors = Path(folder, "output"), Path(folder, "errors")
            process = self._start(output, errors)
            deadline, told = time.monotonic() + self._seconds, 0
            try:
                while True:
                    status = process.poll()
                    lines = output.read_text(errors="replace").split("\n")[:-1]
                    new = [line for line in lines[told:] if line.startswith(PREFIX)]
                    told = len(lines)
                    yield from (json.loads(line.removeprefix(PREFIX)) for line in new)
                    if status is not None or time.monotonic() > deadline:
                        break
                    time.sleep(_POLL_SECONDS)
            finally:
                process.kill()
                process.wait()
            if status != 0:
                last_words = errors.read_text(errors="replace").splitlines()[-_ERROR_LINES:]
                self.failure = "\n".join([_ending(status), *last_words])

    def _start(self, output: Path, errors: Path) -> "subprocess.Popen[bytes]":
        # The child must find this copy of the package, installed or not.
        path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            return subprocess.Popen(
                [*_COMMAND, self._request],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )


def _ending(status: int | None) -> str:
    if status is None:
        return "was stopped at the time limit"
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
