"""Every setting, read from the environment when it is needed."""

import os
import sys
from pathlib import Path


def default_device() -> str | None:
    """The text that chooses the default device, if the user gave any."""
    return os.environ.get("PYFUSE_DEVICE", "").strip() or None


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
