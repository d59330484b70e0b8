"""The public face of a device, and how text chooses one."""

import functools
import re
import threading
from typing import Any, Literal

import pyopencl as cl

from pyfuse_cl import config
from pyfuse_cl.errors import NoDeviceError
from pyfuse_cl.forking import free_in_children
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.drivers import installation_advice
from pyfuse_cl.runtime.fast_paths import FaultFile, without
from pyfuse_cl.runtime.hardware import (
    identity_of,
    key_for,
    kind_of,
    target_of,
    usable_hardware,
    vendor_of,
)
from pyfuse_cl.runtime.tuned import TuningFile
from pyfuse_cl.target import Target

_lock = free_in_children(threading.Lock())
_devices: list["Device"] = []
_turn = 0


class Device:
    """An OpenCL device. `devices()` lists them; each is equal only to itself."""

    __slots__ = ("_hardware", "_kind", "_lender", "_name", "_queue", "_target")

    def __init__(self, hardware: cl.Device, target: Target, lender: "Device | None" = None) -> None:
        self._hardware = hardware
        self._lender = lender  # the device whose context this one uses
        self._name = " ".join(hardware.name.split())
        self._kind = kind_of(hardware)
        self._target = target
        self._queue: Any = None  # made by `queue_of`

    @property
    def name(self) -> str:
        """The name that the driver gives it."""
        return self._name

    @property
    def kind(self) -> Literal["gpu", "cpu"]:
        """Either "gpu" or "cpu"."""
        return self._kind

    def __repr__(self) -> str:
        return f"<Device {self._kind}: {self._name}>"

    def __copy__(self) -> "Device":
        return self

    def __deepcopy__(self, memo: object) -> "Device":
        return self


def devices() -> list[Device]:
    """Every OpenCL device of every platform, once each, best first."""
    if process.forked:
        raise process.fork_error()
    with _lock:
        if not _devices:
            process.drivers_loaded = True
            _devices.extend([Device(found, _kept_target(found)) for found in usable_hardware()])
    if not _devices:
        raise NoDeviceError(f"No OpenCL 1.2 device was found.\n{installation_advice()}")
    return list(_devices)


def _kept_target(hardware: cl.Device) -> Target:
    """What the driver reports, with all that `verify` and `tune` have learnt."""
    faulty = FaultFile(key_for(identity_of(hardware))).load()
    return TuningFile(hardware, without(target_of(hardware), faulty)).load()


def find_device(spec: Device | str | None) -> Device:
    """The device that `spec` means. None is the one in PYFUSE_DEVICE, or else the best."""
    if isinstance(spec, Device):
        return spec
    if spec is None:
        chosen = config.default_device()
        return _best_device() if chosen is None else _device_matching(chosen, "PYFUSE_DEVICE")
    if isinstance(spec, str):
        return _device_matching(spec, "device")
    raise TypeError(f"device must be a Device, a str or None, not {type(spec).__name__}")


def with_target(device: Device, target: Target, *, own_context: bool = False) -> Device:
    """A distinct device on the same hardware, that plans for `target`.

    It borrows the context unless told not to: on NVIDIA each one takes half a gigabyte.
    """
    return Device(device._hardware, target, None if own_context else device)


def driver_of(device: Device) -> tuple[str, Target]:
    """The driver's name and version, and the device's limits, without making a context."""
    hardware = device._hardware
    return f"{hardware.platform.name} {hardware.driver_version}", device._target


def key_of(device: Device) -> str:
    return key_for(identity_of(device._hardware))


def tuning_file_of(device: Device) -> TuningFile:
    """Where the device's tuned values are kept for later processes."""
    return TuningFile(device._hardware, device._target)


def take_gpu_in_turn(turn: int) -> None:
    """Make the default a GPU of the best device's driver, so that processes can spread out."""
    global _turn
    _turn = turn
    _best_device.cache_clear()


@functools.cache
def _best_device() -> Device:
    best = devices()[0]
    platform = best._hardware.platform
    gpus = [d for d in devices() if d.kind == "gpu" and d._hardware.platform == platform]
    return gpus[_turn % len(gpus)] if best in gpus else best


@functools.lru_cache(maxsize=64)
def _device_matching(text: str, origin: str) -> Device:
    wanted, position = text.strip().lower(), 0
    matches = _devices_described_by(wanted)
    if not matches and (numbered := re.fullmatch(r"(.+):(\d+)", wanted)):
        matches, position = _devices_described_by(numbered[1]), int(numbered[2])
    if position >= len(matches):
        listing = "".join(f"\n  {device.kind}: {device.name}" for device in devices())
        raise ValueError(f"{origin}={text!r} matches no device. There are:{listing}")
    return matches[position]


def _devices_described_by(wanted: str) -> list[Device]:
    """By kind, else by whole name, else by part of a name, else by driver."""
    everything = devices() if wanted else []
    if wanted in ("gpu", "cpu"):
        return [device for device in everything if device.kind == wanted]
    return (
        [device for device in everything if wanted == device.name.lower()]
        or [device for device in everything if wanted in device.name.lower()]
        or [
            device
            for device in everything
            if wanted == vendor_of(device._hardware)
            or wanted in device._hardware.platform.name.lower()
        ]
    )
