"""Subtracts each month's mean from a record of any size, with a Dask worker for each device.

python docs/examples/anomaly_dask.py record.npy anomaly.npy
python docs/examples/anomaly_dask.py record.npy anomaly.npy --devices gpu:0 gpu:1 --limit 4GiB

The record has a row for each month, in order, and a column for each place.
"""

import argparse

import dask.array as da
import numpy as np
import xarray
from distributed import Client

from pyfuse_cl.dask.cluster import local_cluster


def read(path, block_info=None):
    """Each worker reads its own chunks, so the record never passes through the client."""
    index = tuple(slice(*ends) for ends in block_info[None]["array-location"])
    return np.array(np.load(path, mmap_mode="r")[index], np.float32)


def write(chunk, path, block_info=None):
    index = tuple(slice(*ends) for ends in block_info[0]["array-location"])
    np.load(path, mmap_mode="r+")[index] = np.asarray(chunk)
    return np.ones((1, 1), bool)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("record", help="a .npy file")
    parser.add_argument("output", help="a .npy file for the anomalies")
    parser.add_argument("--devices", nargs="+", help="by default, every GPU")
    parser.add_argument("--limit", help="the bytes of chunks to keep on each device")
    parser.add_argument("--chunk", default="128MiB", help="the bytes of a chunk")
    options = parser.parse_args()
    try:
        shape = np.load(options.record, mmap_mode="r").shape
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if len(shape) != 2:
        parser.error(f"the record must have two axes, but its shape is {shape}")

    chunks = da.core.normalize_chunks((-1, "auto"), shape, options.chunk, np.float32)
    record = da.map_blocks(read, options.record, chunks=chunks, meta=np.empty((0, 0), np.float32))
    months = xarray.DataArray(
        record.to_backend("pyfuse_cl"),
        dims=("time", "place"),
        coords={"month": ("time", np.arange(shape[0]) % 12)},
    ).groupby("month")
    anomaly = (months - months.mean()).data

    np.lib.format.open_memmap(options.output, "w+", np.float32, shape)
    written = anomaly.map_blocks(write, options.output, chunks=(1, 1), meta=np.empty((0, 0), bool))
    cluster = local_cluster(options.devices, device_memory_limit=options.limit)
    with cluster, Client(cluster):
        print(f"chunks written: {written.sum().compute()}")


if __name__ == "__main__":
    main()
