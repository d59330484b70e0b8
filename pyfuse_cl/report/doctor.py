"""The `doctor` command: checks every device, and builds the default one's ready-made kernels."""

import os
import platform
import sys
import textwrap
import time
from importlib import metadata
from typing import Any

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.native import IN_USE
from pyfuse_cl.report import children
from pyfuse_cl.report.families import SAMPLES
from pyfuse_cl.report.inventory import describe_cache
from pyfuse_cl.runtime.drivers import installation_advice

DEFAULT_SECONDS = 120.0
_BUILDING_TIMES = 5  # the time limit, for the ready-made kernels
_PACKAGES = ("pyfuse_cl", "numpy", "pyopencl", "mako")
_SETTINGS = ("PYFUSE_DEVICE", "PYFUSE_CACHE_DIR", "PYFUSE_LAUNCH_SECONDS", "PYFUSE_HELPERS")
_SETTINGS_OF_THE_LOADER = ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES")


def run_doctor(seconds: float) -> None:
    """Print the report, and raise `DeviceError` if it shows a fault."""
    children.check_seconds(seconds)
    print(describe_system(), flush=True)
    found, failure = children.list_devices(seconds)
    faulty = [device["name"] for device in found if not _examine(device, seconds)]
    if not any(device["target"]["kind"] == "gpu" for device in found):
        advice = [line for line in installation_advice().splitlines() if "GPU" in line]
        print("\nNo driver offers a GPU.", *advice, sep="\n")
    if failure:
        print(f"\nAfter listing the devices, the process {failure}")
    if found and found[0]["name"] not in faulty:
        _build_ready_kernels(seconds)
    if faulty or failure:
        raise DeviceError(f"checks failed on {', '.join(faulty) or 'a driver'}")
    print("\nEvery check passed.")


def _build_ready_kernels(seconds: float) -> None:
    def progress(built: int, total: int) -> None:
        if sys.stdout.isatty():
            print(f"  {built} of {total}", end="\r", flush=True)

    print(
        "\nBuilding the default device's ready-made kernels, so that no script has to.", flush=True
    )
    if failure := children.build_ready_kernels(_BUILDING_TIMES * seconds, progress):
        raise DeviceError(f"the process that builds them {failure}")


def describe_system() -> str:
    settings = [name for name in _SETTINGS + _SETTINGS_OF_THE_LOADER if name in os.environ]
    lines = [
        f"Python {platform.python_version()} on {platform.platform()}",
        ", ".join(f"{package} {_version_of(package)}" for package in _PACKAGES),
        f"Ops are recorded by {'compiled modules' if IN_USE else 'plain Python, which is slower'}.",
        *(f"{name}={os.environ[name]}" for name in settings),
        describe_cache(clear=False),
    ]
    return "\n".join(lines)


def describe_device(device: dict[str, Any]) -> str:
    limits = ", ".join(f"{name}={value}" for name, value in device["target"].items())
    lines = [textwrap.fill(limits, 96)]
    if device["switched_off"]:
        lines.append(f"Switched off by verify: {', '.join(device['switched_off'])}")
    return f"{device['name']} ({device['driver']})\n" + textwrap.indent("\n".join(lines), "  ")


def _version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed by pip)"


def _examine(device: dict[str, Any], seconds: float) -> bool:
    """Print one device's section, and return whether all is well with it."""
    print(f"\n{describe_device(device)}", flush=True)
    healthy = True
    for own in children.verdicts(
        list(SAMPLES), time.monotonic() + seconds, number=device["number"]
    ):
        lines = f"  {own.family:<12} {own.outcome}\n{textwrap.indent(own.detail, '    ')}"
        print(lines.rstrip(), flush=True)
        healthy = healthy and own.outcome == children.OK
    return healthy
