"""The `verify` command: a thorough check of one device, which switches off what fails on it."""

import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.report import children
from pyfuse_cl.report.children import FAILED, OK, Verdict
from pyfuse_cl.report.doctor import describe_device, describe_system
from pyfuse_cl.report.table import format_table
from pyfuse_cl.report.trials import TRIALS
from pyfuse_cl.runtime.fast_paths import FAST_PATHS, FaultFile

DEFAULT_SECONDS = 600.0
DEFAULT_REPORT = Path("pyfuse_cl-report.txt")
_BAR_CELLS = 30


def run_verify(text: str | None, seconds: float, output: Path, reset: bool) -> None:
    """Print and write the report, and raise `DeviceError` if a fault remains."""
    children.check_seconds(seconds)
    (device,), _ = children.list_devices(seconds, only_one=True, text=text)
    output.open("a").close()  # A path that cannot be written should not cost a minute.
    if reset:
        FaultFile(device["key"]).remove()
        (device,), _ = children.list_devices(seconds, only_one=True, text=text)
    verification = _Verification(device, time.monotonic() + seconds)
    verdicts = verification.run()
    faulty = [own.family for own in verdicts if own.outcome != OK]
    sections = [describe_system(), describe_device(device), _table(verdicts)]
    sections += [_detail(own) for own in verdicts if own.detail]
    sections += [*verification.notes, *["Every check passed."] * (not faulty)]
    report = "\n\n".join(sections) + "\n"
    print(f"{report}\nThis report is in {output}")
    output.write_text(report, encoding="utf-8")
    if faulty:
        raise DeviceError(f"{', '.join(faulty)} did not pass on {device['name']}")


class _Verification:
    def __init__(self, device: dict[str, Any], deadline: float) -> None:
        self._device, self._deadline = device, deadline
        self._off: list[str] = []
        self.notes: list[str] = []

    def run(self) -> list[Verdict]:
        """Other kernels stand in for a path that is switched off, so all is then checked again."""
        while True:
            verdicts = self._check(list(TRIALS), self._off)
            failures = [own for own in verdicts if own.outcome == FAILED and own.family in TRIALS]
            if not failures or not self._switch_off_cause(failures):
                return verdicts

    def _switch_off_cause(self, failures: Sequence[Verdict]) -> bool:
        paths = [own for own in FAST_PATHS if self._device["target"][own] and own not in self._off]
        # Two faults in one family would each hide the cure of the other.
        for tried in [[path] for path in paths] + [paths] * (len(paths) > 1):
            again = self._check([own.family for own in failures], [*self._off, *tried])
            passed = {own.family for own in again if own.outcome == OK}
            if cured := [own for own in failures if own.family in passed]:
                self._off += tried
                file = FaultFile(self._device["key"])
                file.save([*self._device["switched_off"], *self._off])
                self.notes += [
                    f"Switched off {', '.join(tried)} for this device and driver, in {file.path}. "
                    "These failed only with it:",
                    *map(_detail, cured),
                ]
                return True
        return False

    def _check(self, families: Sequence[str], off: Sequence[str]) -> list[Verdict]:
        request = {"number": self._device["number"], "thorough": True, "off": off}
        label, found = f"without {', '.join(off)}" * bool(off), []
        _show_progress(0, len(families), label)
        for verdict in children.verdicts(families, self._deadline, **request):
            found.append(verdict)
            _show_progress(min(len(found), len(families)), len(families), label)
        return found


def _show_progress(done: int, total: int, label: str) -> None:
    if sys.stderr.isatty():
        bar = ("#" * (_BAR_CELLS * done // total)).ljust(_BAR_CELLS, "-")
        end = "\n" if done == total else ""
        print(f"\r[{bar}] {done}/{total} {label}", end=end, file=sys.stderr, flush=True)


def _table(verdicts: Sequence[Verdict]) -> str:
    rows = [
        (
            own.family,
            own.outcome,
            "" if own.seconds is None else f"{own.seconds * 1e3:.3f}",
            "" if own.speed is None else f"{own.speed:.0%}",
        )
        for own in verdicts
    ]
    return format_table(("check", "verdict", "device ms", "of a copy's speed"), rows, labels=2)


def _detail(verdict: Verdict) -> str:
    return f"{verdict.family}:\n{textwrap.indent(verdict.detail, '  ')}"
