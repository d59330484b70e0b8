"""The features of a device that kernels can do without, and those that `verify` found faulty."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyfuse_cl.runtime.disk_cache import DiskCache
from pyfuse_cl.target import Target

FAST_PATHS = (
    "tensor_cores",
    "float64_mma_rows",
    "subgroup_size",
    "wide_atomics",
    "shares_memory",
    "inline_ptx",
)
"""Fields of a `Target`. Those that are missed least come first."""

_NVIDIA_GROUP = 256  # the limit that it reports for every kernel, which only `inline_ptx` overrules


def without(target: Target, paths: Collection[str]) -> Target:
    changes: dict[str, Any] = {path: getattr(Target(), path) for path in paths}
    if target.inline_ptx and "inline_ptx" in paths:
        changes["max_group_size"] = min(target.max_group_size, _NVIDIA_GROUP)
    return replace(target, **changes)


class FaultFile:
    """The paths that are switched off for one device and driver, whose `device_key` it takes."""

    def __init__(self, key: str) -> None:
        self._store, self._name = DiskCache(most_bytes=2**20, subfolder="faults"), f"{key}.json"

    @property
    def path(self) -> Path:
        return self._store.folder / self._name

    def load(self) -> list[str]:
        """A damaged file switches all of them off, since some fault made it be written."""
        content = self._store.read_file(self._name)
        if content is None:
            return []
        try:
            stored = json.loads(content)
        except (ValueError, RecursionError):
            stored = None
        return [path for path in FAST_PATHS if not isinstance(stored, list) or path in stored]

    def save(self, paths: Collection[str]) -> None:
        self._store.keep_file(self._name, json.dumps(list(paths)).encode())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
