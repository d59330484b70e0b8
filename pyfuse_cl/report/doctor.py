"""The `doctor` command. Broken drivers abort or hang, so only child processes load them."""

import json
import os
import platform
import signal
import subprocess
import sys
import textwrap
import time
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from pyfuse_cl.errors import DeviceError, NoDeviceError
from pyfuse_cl.native import IN_USE
from pyfuse_cl.report.examination import PREFIX
from pyfuse_cl.report.families import SAMPLES
from pyfuse_cl.report.inventory import describe_cache
from pyfuse_cl.runtime.drivers import installation_advice

DEFAULT_SECONDS = 120.0
_CHILD = (sys.executable, "-m", "pyfuse_cl.report.examination")
_PACKAGES = ("pyfuse_cl", "numpy", "pyopencl", "mako")
_SETTINGS = ("PYFUSE_DEVICE", "PYFUSE_CACHE_DIR", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES")
_ERROR_LINES = 12


class _Outcome(NamedTuple):
    facts: list[dict[str, Any]]
    failure: str | None  # how the child ended, unless that was normally


def run_doctor(seconds: float) -> None:
    """Print the report, and raise `DeviceError` if it shows a fault."""
    if not 0 < seconds <= 86400:
        raise ValueError(f"--seconds must be positive and at most a day, not {seconds:g}")
    print(_describe_system(), flush=True)
    found, failure = _run_child([], seconds)
    if failure and not found:
        print(f"\nListing the devices {failure}")
        raise DeviceError(
            "an OpenCL driver failed while loading. Reinstall it, or leave it out: on Linux, point "
            "OCL_ICD_VENDORS at a folder that holds only the other files of /etc/OpenCL/vendors."
        )
    if not found:
        raise NoDeviceError(f"No OpenCL 1.2 device was found.\n{installation_advice()}")
    faulty = [
        device["name"]
        for number, device in enumerate(found)
        if not _examine(number, device, seconds)
    ]
    if not any(device["target"]["kind"] == "gpu" for device in found):
        advice = [line for line in installation_advice().splitlines() if "GPU" in line]
        print("\nNo driver offers a GPU.", *advice, sep="\n")
    if failure:
        print(f"\nAfter listing the devices, the process {failure}")
    if faulty or failure:
        raise DeviceError(f"checks failed on {', '.join(faulty) or 'a driver'}")
    print("\nEvery check passed.")


def _describe_system() -> str:
    lines = [
        f"Python {platform.python_version()} on {platform.platform()}",
        ", ".join(f"{package} {_version_of(package)}" for package in _PACKAGES),
        f"Ops are recorded by {'compiled modules' if IN_USE else 'plain Python, which is slower'}.",
        *(f"{name}={os.environ[name]}" for name in _SETTINGS if name in os.environ),
        describe_cache(clear=False),
    ]
    return "\n".join(lines)


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed by pip)"


def _examine(number: int, device: dict[str, Any], seconds: float) -> bool:
    """Print one device's section, and return whether all is well with it."""
    limits = ", ".join(f"{name}={value}" for name, value in device["target"].items())
    print(f"\n{device['name']} ({device['driver']})")
    print(textwrap.indent(textwrap.fill(limits, 96), "  "), flush=True)
    deadline, remaining, healthy = time.monotonic() + seconds, list(SAMPLES), True
    while remaining and (left := deadline - time.monotonic()) > 0:
        facts, failure = _run_child([str(number), *remaining], left)
        for fact in facts:
            remaining.remove(fact["family"])
            _show(fact["family"], "ok" if fact["right"] else "FAILED", fact["detail"])
            healthy = healthy and fact["right"]
        if failure or remaining:
            # A new child takes up the families after the one that ended this one.
            blamed = remaining.pop(0) if remaining else "exit"
            _show(blamed, "FAILED", f"The process {failure or 'ended early'}")
            healthy = False
    for family in remaining:
        _show(family, "not run", "")
    return healthy and not remaining


def _show(family: str, verdict: str, detail: str) -> None:
    print(f"  {family:<12} {verdict}\n{textwrap.indent(detail, '    ')}".rstrip(), flush=True)


def _run_child(arguments: list[str], seconds: float) -> _Outcome:
    # The child must find this copy of the package, installed or not.
    path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
    try:
        child = subprocess.run(
            [*_CHILD, *arguments],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired as late:
        output, errors = late.stdout or b"", late.stderr or b""
        failure: str | None = "was stopped at the time limit"
    else:
        output, errors, failure = child.stdout, child.stderr, _ending(child.returncode)
    if failure:
        last_words = errors.decode(errors="replace").splitlines()[-_ERROR_LINES:]
        failure = "\n".join([failure, *last_words])
    whole_lines = output.decode(errors="replace").split("\n")[:-1]
    facts = [json.loads(line[len(PREFIX) :]) for line in whole_lines if line.startswith(PREFIX)]
    return _Outcome(facts, failure)


def _ending(status: int) -> str | None:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None
