"""Where a worker keeps its results: on the device while they fit, and then on the host."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np
import zict
from dask.typing import Key
from numpy.typing import NDArray

from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.dask.results import arrays_in, replaced, stored_bytes
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import is_element
from pyfuse_cl.handle.form import Role


class HostCopy:
    def __init__(self, x: Array) -> None:
        self.shape, self.is_element = x.shape, is_element(x)
        distinct = tuple([slice(None if stride else 1) for stride in x.strides])
        self.values: NDArray[Any] = np.asarray(x[distinct] if x.ndim else x)

    def __sizeof__(self) -> int:
        """Dask goes by it to spill to disk."""
        return self.values.nbytes

    def restored(self) -> Array:
        x = transfer.as_array(self.values)
        if self.is_element:
            return storage.copy(x, role=Role.SCALAR)
        return x if x.shape == self.shape else broadcast_to(x, self.shape)


def _device_bytes(_: Key, value: object) -> int:
    return sum(map(stored_bytes, arrays_in(value)))


class DeviceStore(MutableMapping[Key, Any]):
    """Results with arrays of ours, up to `limit` bytes, before `host`, the worker's own mapping.

    Those used longest ago move to `host`, which may move them on to disk.
    """

    def __init__(self, host: MutableMapping[Key, Any], limit: int) -> None:
        self._host = host
        copies = zict.Func(
            lambda value: replaced(value, Array, HostCopy),
            lambda value: replaced(value, HostCopy, HostCopy.restored),
            host,
        )
        self._tiers = zict.Buffer({}, copies, limit, weight=_device_bytes)
        self._ours: set[Key] = set()

    def __setitem__(self, key: Key, value: Any) -> None:
        if key in self:
            del self[key]
        if arrays_in(value):
            self._ours.add(key)
        self._holder(key)[key] = value

    def __getitem__(self, key: Key) -> Any:
        return self._holder(key)[key]

    def __delitem__(self, key: Key) -> None:
        del self._holder(key)[key]
        self._ours.discard(key)

    def __contains__(self, key: object) -> bool:
        return key in self._tiers

    def __iter__(self) -> Iterator[Key]:
        return iter(self._tiers)

    def __len__(self) -> int:
        return len(self._tiers)

    def __getattr__(self, name: str) -> Any:
        """The worker's monitor of host memory uses the `fast` and `evict` of the host's mapping."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._host, name)

    def _holder(self, key: Key) -> MutableMapping[Key, Any]:
        return self._tiers if key in self._ours else self._host
