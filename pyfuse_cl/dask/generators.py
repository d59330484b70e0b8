"""The random numbers of one chunk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.transfer import as_array, on_the_host
from pyfuse_cl.random import Generator, RandomState


class ChunkGenerator(RandomState):
    """Serves Dask as a bit generator and as a `RandomState`. Each chunk has one of its own."""

    @property
    def _seed_seq(self) -> np.random.SeedSequence:
        return self._seeds

    def __dask_tokenize__(self) -> object:
        return "pyfuse_cl", int(self._key)

    def random(self, size: Any = None, dtype: Any = float, out: None = None) -> Array:
        if out is not None:
            raise TypeError("a Dask array of random numbers cannot be written to `out`")
        return super().random(size, dtype)

    def choice(self, *arguments: Any, **options: Any) -> Array:
        """Dask keeps this very object in the graph, so a second run must not find it advanced."""
        return Generator(self._seeds).choice(*arguments, **options)

    def __getattr__(self, name: str) -> Callable[..., Array]:
        """NumPy draws from the distributions that the device lacks."""
        if name.startswith("_") or not (
            hasattr(np.random.Generator, name) or hasattr(np.random.RandomState, name)
        ):
            raise AttributeError(name)
        kind = np.random.Generator if hasattr(np.random.Generator, name) else np.random.RandomState

        def draw(*arguments: Any, **options: Any) -> Array:
            method = getattr(kind(np.random.PCG64(self._seeds)), name)
            options = {key: on_the_host(value) for key, value in options.items()}
            events.count("host_calls")
            return as_array(method(*on_the_host(arguments), **options))

        return draw
