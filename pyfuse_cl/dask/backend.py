"""What `dask.config.set({"array.backend": "pyfuse_cl"})` selects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch
from dask.utils import Dispatch

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.creation.from_shape import empty
from pyfuse_cl.dask.generators import ChunkGenerator
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_array

to_device = Dispatch("to_pyfuse_cl")
to_device.register((np.ndarray, np.generic, Array), asarray)


def _creation(name: str, keyword: str) -> Any:
    """Dask's own function, which makes chunks like the array that `keyword` gives it."""

    def create(*arguments: Any, **options: Any) -> Any:
        like = empty(0)
        if options.get(keyword) is None:
            options[keyword] = like
        if name in ("empty", "ones", "zeros") and options.get("dtype") is None:
            options["dtype"] = like.dtype  # which is float32 on a device without float64
        return getattr(array_creation_dispatch.dispatch("numpy"), name)(*arguments, **options)

    create.__name__ = name
    return staticmethod(create)


class Backend(ArrayBackendEntrypoint):
    RandomState = ChunkGenerator
    default_bit_generator = ChunkGenerator

    arange = _creation("arange", "like")
    empty = _creation("empty", "meta")
    full = _creation("full", "meta")
    ones = _creation("ones", "meta")
    zeros = _creation("zeros", "meta")

    @classmethod
    def to_backend_dispatch(cls) -> Callable[..., Array]:
        return to_device

    @staticmethod
    def to_backend(data: Any, **options: Any) -> Any:
        if is_array(data._meta):
            return data
        # Dask would swallow the error for a dtype that the device lacks, and meet it in a task.
        meta = to_device(data._meta, dtype=options.pop("dtype", None))
        return data.map_blocks(_uploaded, meta.dtype, meta=meta, dtype=meta.dtype, **options)


def _uploaded(chunk: Any, dtype: np.dtype[Any]) -> Any:
    return to_device(chunk, dtype=dtype)
