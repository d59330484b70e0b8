"""Source in, kernels out: from memory, else from disk, else from the compiler."""

import contextlib
import hashlib
import importlib
import sqlite3
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Sequence

import pyopencl as cl

# PyOpenCL's public Program adds a cache of pickles, include paths, and warnings about build logs.
from pyopencl._cl import _Program

from pyfuse_cl import events
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.errors import BuildError
from pyfuse_cl.forking import free_in_children
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.commands import Commands
from pyfuse_cl.runtime.compiled_kernel import CompiledKernel
from pyfuse_cl.runtime.disk_cache import DiskCache
from pyfuse_cl.runtime.hardware import is_llvmpipe, target_of, vendor_of
from pyfuse_cl.runtime.mesa import WatchedKernel, guarded
from pyfuse_cl.runtime.pool import Pool

MOST_KERNELS_IN_MEMORY = 2048
_MOST_LOADED_PROGRAMS = 16

_disk = DiskCache()
_pyopencl_setting_lock = free_in_children(threading.Lock())


class Programs:
    """The compiled kernels of one context.

    A source's name identifies its text. Kernels that are compiled together share a binary. On disk,
    each one's entry holds that binary's key, so it is found whatever it is next asked for with.
    """

    def __init__(self, commands: Commands, pool: Pool, group_limit: int) -> None:
        hardware = commands.hardware
        self._commands = commands
        self._pool = pool
        self._group_limit = group_limit
        self._is_mesa = vendor_of(hardware) == "mesa"
        self._watches_loops = self._is_mesa and is_llvmpipe(hardware)
        self._driver = (
            hardware.platform.name,
            hardware.platform.version,
            hardware.name,
            hardware.version,
            hardware.driver_version,
            # One name can cover processors with different instruction sets.
            str(hardware.native_vector_width_float),
            str(hardware.native_vector_width_int),
        )
        exact = target_of(hardware).exact_division
        self._options = {
            False: "-cl-std=CL1.2 -w" + " -cl-fp32-correctly-rounded-divide-sqrt" * exact,
            # Relaxed math, but infinities and NaN keep their meaning.
            True: "-cl-std=CL1.2 -w -cl-unsafe-math-optimizations",
        }
        self._kernels: OrderedDict[tuple[str, bool], CompiledKernel] = OrderedDict()
        self._loaded: OrderedDict[str, _Program] = OrderedDict()
        self._lock = threading.Lock()

    def build(
        self, sources: Sequence[Source], fast_math: bool, keeps: bool = True
    ) -> list[CompiledKernel]:
        if process.forked:
            raise process.fork_error()
        options = self._options[fast_math]
        if self._is_mesa:
            sources = [guarded(source.name, source.text, self._watches_loops) for source in sources]
        with self._lock:
            found: dict[str, CompiledKernel] = {}
            missing = []
            for name, source in {source.name: source for source in sources}.items():
                kernel = self._kernels.pop((name, fast_math), None) or self._load(source, options)
                if kernel is None:
                    missing.append(source)
                else:
                    found[name] = self._kernels[name, fast_math] = kernel
            if missing:
                for source, kernel in zip(
                    missing, self._compile(missing, options, keeps), strict=True
                ):
                    found[source.name] = self._kernels[source.name, fast_math] = kernel
            while len(self._kernels) > MOST_KERNELS_IN_MEMORY:
                self._kernels.popitem(last=False)
        return [found[source.name] for source in sources]

    def _key(self, source: Source, options: str) -> str:
        parts = (*self._driver, options, source.name, source.text)
        return hashlib.sha256("\0".join(parts).encode()).hexdigest() + ".kernel"

    def _kernel_of(self, program: _Program, name: str) -> CompiledKernel:
        kind = WatchedKernel if self._watches_loops else CompiledKernel
        return kind(_create_kernel(program, name), self._commands, self._pool, self._group_limit)

    def _load(self, source: Source, options: str) -> CompiledKernel | None:
        entry = _disk.get(self._key(source, options))
        if entry is None:
            return None
        binary_key = entry.decode()
        hardware = [self._commands.hardware]
        try:
            program = self._loaded.pop(binary_key, None)
            if program is None:
                binary = _disk.get(binary_key)
                if binary is None:
                    return None
                program = _Program(self._commands.context, hardware, [binary])
                program._build(options.encode(), hardware)
            self._loaded[binary_key] = program
            if len(self._loaded) > _MOST_LOADED_PROGRAMS:
                self._loaded.popitem(last=False)
            return self._kernel_of(program, source.name)
        except cl.Error:
            return None  # The driver no longer accepts its own binary.

    def _compile(
        self, sources: Sequence[Source], options: str, keeps: bool
    ) -> list[CompiledKernel]:
        text = "\n".join(source.text for source in sources)
        try:
            program = _Program(self._commands.context, text)
        except cl.Error as error:
            raise self._commands.failure(error) from error
        try:
            with events.activity("compile", len(sources)):
                program._build(options.encode(), [self._commands.hardware])
            kernels = [self._kernel_of(program, source.name) for source in sources]
        except cl.Error as error:
            raise self._build_error(error, program, text, options) from error
        events.count("compiles", len(sources))
        with contextlib.suppress(cl.Error):  # Some drivers cannot export a binary.
            if keeps:
                self._save(program, sources, options)
        return kernels

    def _save(self, program: _Program, sources: Sequence[Source], options: str) -> None:
        binaries = program.get_info(cl.program_info.BINARIES)
        if not isinstance(binaries, list) or not binaries[0]:
            return
        binary_key = hashlib.sha256(binaries[0]).hexdigest() + ".binary"
        if _disk.put(binary_key, binaries[0]):
            for source in sources:
                _disk.put(self._key(source, options), binary_key.encode())

    def _build_error(
        self, error: cl.Error, program: _Program, text: str, options: str
    ) -> BuildError:
        try:
            log = str(program.get_build_info(self._commands.hardware, cl.program_build_info.LOG))
        except cl.Error:
            log = ""
        return BuildError(
            f"A kernel failed to build on {self._commands.name} ({self._driver[1]}): {error}\n"
            f"Options: {options}\nSource: {_save_source(text)}\nLog:\n{log.strip() or '(empty)'}"
        )


def _create_kernel(program: _Program, name: str) -> cl.Kernel:
    """Keep PyOpenCL from storing a pickled call wrapper, which goes unused, for every kernel."""
    with _pyopencl_setting_lock:
        setting = getattr(cl, "_PYOPENCL_NO_CACHE", True)
        try:
            importlib.import_module("pyopencl.invoker")
        except (OSError, sqlite3.Error):
            setting = True  # The import opens that store, which needs a writable home folder.
        vars(cl)["_PYOPENCL_NO_CACHE"] = True
        try:
            return cl.Kernel(program, name)
        finally:
            vars(cl)["_PYOPENCL_NO_CACHE"] = setting


def _save_source(text: str) -> str:
    content = text.encode()
    name = f"failed-{hashlib.sha256(content).hexdigest()[:16]}.cl"
    if path := _disk.write_file(name, content):
        return str(path)
    try:
        with tempfile.NamedTemporaryFile(prefix="pyfuse_cl-", suffix=".cl", delete=False) as file:
            file.write(content)
    except OSError as error:
        return f"could not be saved ({error})"
    return file.name
