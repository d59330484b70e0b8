"""A device's tuned values on disk. A file that is wrong in any way means the defaults."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pyopencl as cl

from pyfuse_cl.fusion.tuning import choices_for, default_tuning
from pyfuse_cl.runtime.disk_cache import DiskCache
from pyfuse_cl.runtime.hardware import identity_of, key_for
from pyfuse_cl.target import Target

_VERSION = 1


class TuningFile:
    """One file for each device and driver."""

    def __init__(self, hardware: cl.Device, target: Target) -> None:
        self._target = replace(target, tuned=())
        self._store = DiskCache(most_bytes=2**20, subfolder="tuning")
        identity = {**identity_of(hardware), "compute_units": target.compute_units}
        self._name = key_for(identity) + ".json"
        # Values were only shown to beat these defaults, so a release that changes them starts anew.
        self._header = {
            "version": _VERSION,
            **identity,
            "defaults": asdict(default_tuning(target)),
        }

    @property
    def path(self) -> Path:
        return self._store.folder / self._name

    def load(self) -> Target:
        """The device's target, with the stored values if every one is among its choices."""
        try:
            stored = json.loads(self._store.read_file(self._name) or "null")
        except (ValueError, RecursionError):
            return self._target
        values = stored.pop("tuned", None) if isinstance(stored, dict) else None
        if stored != self._header or not isinstance(values, dict):
            return self._target
        choices = choices_for(self._target)
        for name, value in values.items():
            if type(value) not in (int, float) or value not in choices.get(name, ()):
                return self._target
        return replace(self._target, tuned=tuple(sorted(values.items())))

    def save(self, tuned: tuple[tuple[str, float], ...]) -> None:
        content = json.dumps({**self._header, "tuned": dict(tuned)}, indent=1) + "\n"
        self._store.keep_file(self._name, content.encode())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
