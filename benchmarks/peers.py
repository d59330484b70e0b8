"""One adapter for each library. A library is imported only in the process that times it."""

import ctypes
import ctypes.util
import functools
import importlib.metadata
import importlib.util
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.reference import FUNCTIONS, NUMPY, numpy_like_namespace, put
from benchmarks.workloads import WORKLOADS


class Peer:
    """NumPy itself, and the interface of the others."""

    module = "numpy"
    workloads = tuple(WORKLOADS)
    processes = 1  # How many may share the compiling.
    compiles_per_shape = False  # If so, it is checked only at the size that is timed.
    xp = NUMPY
    device_name = "host"

    def __init__(self, device, scratch):
        """`device` describes the one that pyfuse_cl uses; `scratch` is a folder for caches."""

    @classmethod
    def installed(cls, device):
        return importlib.util.find_spec(cls.module) is not None

    def version(self):
        return getattr(importlib.import_module(self.module), "__version__", "")

    def upload(self, host):
        return np.array(host)

    def download(self, array):
        return np.asarray(array)

    def function(self, run):
        """A callable that submits one call of a workload, and returns its results."""
        return functools.partial(run, self.xp)

    def wait(self, results):
        """Block until the device has finished."""

    def settle(self):
        """Wait for whatever it still compiles, after a first call."""

    def counts(self, call):
        """What the library can say about warm calls."""
        return {}

    def release(self):
        """Free cached device memory, which the other processes may need."""


class Pyfuse(Peer):
    module = "pyfuse_cl"
    processes = 2
    fuse = True

    def __init__(self, device, scratch):
        os.environ["PYFUSE_CACHE_DIR"] = str(scratch)
        import pyfuse_cl as pf
        from pyfuse_cl.runtime import find_device, queue_of

        self.pf = pf
        self.xp = SimpleNamespace(
            **{name: getattr(pf, name) for name in (*FUNCTIONS, "cumulative_sum")},
            erf=pf.special.erf,
            put=put,
        )
        self.device_name = device["name"]
        self.upload = pf.asarray
        self.release = queue_of(find_device(None)).pool.release_idle
        self.stream = pf.Stream(fuse=self.fuse)
        self.stream.__enter__()  # For the life of the process.

    def function(self, run):
        recorded, flush = self.recorded(run), self.pf.flush

        def call(*arrays):
            results = recorded(*arrays)
            flush(*results)
            return results

        return call

    def recorded(self, run):
        return functools.partial(run, self.xp)

    def wait(self, results):
        self.pf.synchronize()

    def settle(self):
        self.pf.wait_for_plans()

    def counts(self, call):
        with self.pf.profile() as first:
            self.wait(call())
        with self.pf.profile() as second:
            self.wait(call())
        return {
            "launches": second.launches,
            "warm_searches": first.searches + second.searches,
            "warm_compiles": first.compiles + second.compiles,
            "peak_bytes": second.peak_bytes,
            "kernel_seconds": {label: each.seconds for label, each in second.kernels.items()},
        }


class PyfuseUnfused(Pyfuse):
    fuse = False


class PyfuseReady(Pyfuse):
    """As on a first run, before any plan has arrived."""

    def __init__(self, device, scratch):
        super().__init__(device, Path(scratch, "ready"))
        from pyfuse_cl.stream.dispatch import Dispatcher

        Dispatcher._is_due = lambda *_: False

    def settle(self):
        pass


class PyfuseJit(Pyfuse):
    @classmethod
    def installed(cls, device):
        return hasattr(importlib.import_module(cls.module), "jit")

    def recorded(self, run):
        xp = self.xp
        return self.pf.jit(lambda *arrays: run(xp, *arrays))


class PyOpenCLArray(Peer):
    module = "pyopencl"
    # It has no broadcasting, no reduction along an axis, and no arithmetic on strided views.
    workloads = ("gelu", "gelu_small", "black_scholes", "mean_squared_error", "mandelbrot", "adam")

    def __init__(self, device, scratch):
        import pyopencl as cl
        from pyopencl import array, clmath, tools

        from pyfuse_cl.runtime import find_device

        hardware = find_device(None)._hardware
        self.device_name = device["name"]
        self.context = cl.Context([hardware])
        self.queue = cl.CommandQueue(self.context)
        pool = tools.MemoryPool(tools.ImmediateAllocator(self.queue))
        self.release = pool.free_held
        self.upload = lambda host: array.to_device(self.queue, np.asarray(host), allocator=pool)
        self.xp = SimpleNamespace(
            **{name: getattr(clmath, name) for name in ("sqrt", "log", "exp", "erf")},
            where=array.if_positive,
            mean=lambda x: array.sum(x) / np.float32(x.size),
        )

    def download(self, array):
        return array.get()

    def wait(self, results):
        self.queue.finish()


class CLBlast(PyOpenCLArray):
    """The matrix product of `dense_gelu` alone, with no bias and no GELU."""

    workloads = ("dense_gelu",)
    compiles_per_shape = True

    @staticmethod
    def library():
        return ctypes.CDLL(ctypes.util.find_library("clblast") or "libclblast.so.1")

    @classmethod
    def installed(cls, device):
        try:
            cls.library()
        except OSError:
            return False
        return True

    def version(self):
        return ""

    def function(self, run):
        size, pointer, real = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_float
        matrix = [pointer, size, size]
        sgemm = self.library().CLBlastSgemm
        sgemm.argtypes = [
            *[ctypes.c_int] * 3, *[size] * 3, real, *matrix, *matrix, real, *matrix, *[pointer] * 2
        ]  # fmt: skip
        queue = pointer(self.queue.int_ptr)
        layout = (101, 111, 111)  # Row-major, and neither matrix transposed.

        def call(x, w, bias):
            n = len(x)
            product = x._new_like_me()
            a, b, c = ((each.base_data.int_ptr, 0, n) for each in (x, w, product))
            status = sgemm(*layout, n, n, n, 1, *a, *b, 0, *c, ctypes.byref(queue), None)
            if status:
                raise RuntimeError(f"CLBlastSgemm returned {status}")
            return (product,)

        return call


class CuPy(Peer):
    module = "cupy"

    @classmethod
    def installed(cls, device):
        return device["vendor"] == "nvidia" and super().installed(device)

    def __init__(self, device, scratch):
        os.environ["CUPY_CACHE_DIR"] = str(scratch)
        import cupy
        from cupyx.scipy.special import erf

        self.xp = numpy_like_namespace(cupy, erf)
        self.device_name = "cuda"
        self.upload, self.download = cupy.asarray, cupy.asnumpy
        self.release = cupy.get_default_memory_pool().free_all_blocks
        self.wait = lambda results: cupy.cuda.runtime.deviceSynchronize()


class _TorchNamespace:
    """Plain methods, which torch.compile can trace through."""

    def __init__(self, torch):
        self.sqrt, self.log, self.exp, self.erf = torch.sqrt, torch.log, torch.exp, torch.erf
        self.where = torch.where

    def sum(self, x, axis, keepdims=False):
        return x.sum(dim=axis, keepdim=keepdims)

    def mean(self, x, axis=None, keepdims=False):
        return x.mean() if axis is None else x.mean(dim=axis, keepdim=keepdims)

    def max(self, x, axis, keepdims=False):
        return x.amax(dim=axis, keepdim=keepdims)

    def argmin(self, x, axis):
        return x.argmin(dim=axis)

    def cumulative_sum(self, x, axis):
        return x.cumsum(axis)

    def put(self, array, index, value):
        return put(array, index, value)


class Torch(Peer):
    module = "torch"

    def __init__(self, device, scratch):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(scratch)
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # The processes are the parallelism.
        import torch

        self.torch = torch
        self.xp = _TorchNamespace(torch)
        self.device_name = "cuda" if device["kind"] == "gpu" else "cpu"
        torch.set_float32_matmul_precision("highest")
        if self.device_name == "cuda":
            torch.cuda.init()
            self.release = torch.cuda.empty_cache
            self.wait = lambda results: torch.cuda.synchronize()

    def upload(self, host):
        return self.torch.from_numpy(host).to(self.device_name, copy=True)

    def download(self, array):
        return array.cpu().numpy()


class TorchCompile(Torch):
    processes = 6
    compiles_per_shape = True

    def function(self, run):
        return functools.partial(self.torch.compile(run, dynamic=False, fullgraph=True), self.xp)


class JaxJit(Peer):
    module = "jax"
    processes = 2
    compiles_per_shape = True

    def __init__(self, device, scratch):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if device["kind"] == "cpu":
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax
        import jax.scipy.special

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.jax = jax
        self.xp = numpy_like_namespace(jax.numpy, jax.scipy.special.erf)
        self.xp.put = lambda array, index, value: array.at[index].set(value)
        self.device_name = jax.devices(device["kind"])[0].device_kind
        self.upload = lambda host: jax.device_put(np.asarray(host))
        self.wait = jax.block_until_ready

    def function(self, run):
        return self.jax.jit(functools.partial(run, self.xp))


class Tinygrad(Peer):
    """On OpenCL, under TinyJit, without its beam search."""

    module = "tinygrad"
    processes = 2
    compiles_per_shape = True

    def __init__(self, device, scratch):
        os.environ.update(DEV="CL", CACHEDB=str(scratch / f"{os.getpid()}.db"))
        if device["vendor"] == "nvidia":
            # It takes the first platform, so that must be the only one.
            vendors = Path(scratch, f"vendors-{os.getpid()}")
            vendors.mkdir()
            (vendors / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
            os.environ["OCL_ICD_VENDORS"] = str(vendors)
            os.environ.pop("OCL_ICD_FILENAMES", None)
        import tinygrad

        self.tinygrad = tinygrad
        tensor, backend = tinygrad.Tensor, tinygrad.Device["CL"]
        self.device_name = backend.device_name
        self.release = backend.allocator.free_cache
        self.wait = lambda results: backend.synchronize()
        self.upload = lambda host: tensor(np.array(host)).contiguous().realize()

        def reduction(method):
            return lambda x, axis=None, keepdims=False: method(x, axis=axis, keepdim=keepdims)

        def padded_put(array, index, value):
            """It refuses to assign to a tensor that is still being read."""
            bounds = (each.indices(n) for each, n in zip(index, array.shape, strict=True))
            margins = [(b[0], n - b[1]) for b, n in zip(bounds, array.shape, strict=True)]
            inside = value.ones_like(dtype="bool").pad(margins)
            return inside.where(value.pad(margins), array).contiguous()

        self.xp = SimpleNamespace(
            **{name: getattr(tensor, name) for name in ("sqrt", "log", "exp", "erf", "where")},
            **{name: reduction(getattr(tensor, name)) for name in ("sum", "mean", "max", "argmin")},
            cumulative_sum=tensor.cumsum,
            put=padded_put,
        )

    def version(self):
        return importlib.metadata.version("tinygrad")

    def download(self, array):
        return array.numpy()

    def function(self, run):
        def call(*arrays):
            results = run(self.xp, *arrays)
            self.tinygrad.Tensor.realize(*results)
            return results

        return self.tinygrad.TinyJit(call)


PEERS = {
    "pyfuse": Pyfuse,
    "pyfuse.jit": PyfuseJit,
    "pyfuse.ready": PyfuseReady,
    "pyfuse.unfused": PyfuseUnfused,
    "numpy": Peer,
    "pyopencl.array": PyOpenCLArray,
    "cupy": CuPy,
    "torch": Torch,
    "torch.compile": TorchCompile,
    "jax.jit": JaxJit,
    "tinygrad": Tinygrad,
    "clblast": CLBlast,
}
