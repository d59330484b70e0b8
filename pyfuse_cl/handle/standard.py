"""The Array API standard's ways from an array to its namespace and to other libraries."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle import namespace, transfer
from pyfuse_cl.runtime import devices

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

API_VERSION = "2025.12"
DLPACK_HOST = (1, 0)

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", API_VERSION)
_DLPACK_OPENCL = 4


def array_namespace(api_version: str | None) -> ModuleType:
    if api_version is not None and api_version not in _API_VERSIONS:
        known = ", ".join(_API_VERSIONS)
        raise ValueError(f"version {api_version!r} of the standard is not one of {known}")
    return namespace.package


def dlpack_device(x: Array) -> tuple[int, int]:
    """A device that `devices()` does not list, such as a user's own queue, counts as the first."""
    listed = devices()
    return _DLPACK_OPENCL, listed.index(x.device) if x.device in listed else 0


def dlpack_capsule(
    x: Array,
    stream: object,
    max_version: tuple[int, int] | None,
    dl_device: tuple[Any, int] | None,
    copy: bool | None,
) -> Any:
    """A capsule of a copy on the host: DLPack has no field for an OpenCL buffer's context."""
    if stream is not None:
        raise ValueError("__dlpack__ takes no stream, since it copies to the host")
    if copy is False:
        raise BufferError("copy=False, but DLPack export copies the array to the host")
    if dl_device is not None:
        kind, number = dl_device
        if (getattr(kind, "value", kind), number) != DLPACK_HOST:
            raise BufferError(f"DLPack export is to the host only, not to device {dl_device}")
    # Asking NumPy for a copy is the only way to set the flag that tells the consumer of one.
    host = transfer.to_host(x)
    if max_version is None or max_version[0] < 1:
        return host.__dlpack__()
    return host.__dlpack__(max_version=max_version, copy=True)
