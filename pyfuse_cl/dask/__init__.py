"""Dask arrays whose chunks are on a device. Importing this registers the back end."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError('pyfuse_cl.dask needs Dask: pip install "pyfuse_cl[dask]"') from error

from pyfuse_cl.dask import dispatches as _dispatches

__all__: list[str] = []

_dispatches.register()
