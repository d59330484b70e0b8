"""Dask's entry point for sizes, which loads pyfuse_cl's back end when a worker first holds a chunk.

Every process that uses Dask imports this, so it lies outside the package and imports none of it.
"""

from typing import Any


def _load() -> None:
    import pyfuse_cl.dask  # noqa: F401


def register(sizeof: Any) -> None:
    sizeof.register_lazy("pyfuse_cl", _load)
