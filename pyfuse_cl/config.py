"""Every setting, read from the environment when it is needed."""

import contextlib
import math
import os
import sys
from pathlib import Path


def default_device() -> str | None:
    """The text that chooses the default device, if the user gave any."""
    return os.environ.get("PYFUSE_DEVICE", "").strip() or None


def collective_timeout() -> float:
    """The seconds for which a rank waits for another."""
    text = os.environ.get("PYFUSE_COLLECTIVE_TIMEOUT", "").strip() or "600"
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"PYFUSE_COLLECTIVE_TIMEOUT={text!r} is not a positive number of seconds")


def longest_launch() -> float | None:
    """The estimated seconds that a launch may take, if the user gave any. 0 is no limit."""
    if not (text := os.environ.get("PYFUSE_LAUNCH_SECONDS", "").strip()):
        return None
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ValueError(f"PYFUSE_LAUNCH_SECONDS={text!r} is not a number of seconds, or 0")


def break_even() -> int | None:
    """The elements from which the drop-in uses the device, if the user gave any."""
    text = os.environ.get("PYFUSE_BREAK_EVEN", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"PYFUSE_BREAK_EVEN={text!r} is not a number of elements")
    return min(max(int(text), 1), 2**62) if text else None


def device_memory() -> int | None:
    """The most bytes to use on a device, if the user gave any."""
    if not (text := os.environ.get("PYFUSE_MEMORY_MB", "").strip()):
        return None
    if not text.isdecimal() or not int(text):
        raise ValueError(f"PYFUSE_MEMORY_MB={text!r} is not a positive number of megabytes")
    return int(text) * 2**20


def helpers() -> int | None:
    """The most processes that may plan in the background, if the user gave any."""
    text = os.environ.get("PYFUSE_HELPERS", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"PYFUSE_HELPERS={text!r} is not a number of processes")
    return int(text) if text else None


def included_packages() -> list[str]:
    """The installed packages that count as the user's own code."""
    return os.environ.get("PYFUSE_INCLUDE", "").replace(",", " ").split()


def is_checked() -> bool:
    """Whether memory is poisoned before each use, and each flush checked for lost arrays."""
    return os.environ.get("PYFUSE_CHECKED", "").strip() not in ("", "0")


def launched_ranks() -> int | None:
    """How many processes an MPI launcher started: 0 if it does not say, and None without one."""
    for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    return 0 if any(name in os.environ for name in ("PMIX_RANK", "PMI_RANK", "PMI_ID")) else None


def cache_folder() -> Path:
    """Where compiled kernels are kept. The folder may not exist yet."""
    if chosen := os.environ.get("PYFUSE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Caches"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "pyfuse_cl")
