"""What the drivers say of their devices: which are usable, which is best, and their limits."""

import hashlib
import re
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Literal

import pyopencl as cl

from pyfuse_cl import config
from pyfuse_cl.runtime.drivers import load_platforms
from pyfuse_cl.target import Target

_VENDOR_BY_PLATFORM_WORD = {
    "portable computing language": "pocl",
    "rusticl": "mesa",
    "clover": "mesa",
    "nvidia": "nvidia",
    "amd": "amd",
    "intel": "intel",
}
_SIMULATORS = ("oclgrind", "llvmpipe", "emulation", "basic render driver")
_EXECUTION_UNITS = 8  # of Intel's have the 64 lanes of one compute unit elsewhere
_SUBGROUP_EXTENSIONS = {"cl_intel_subgroups", "cl_intel_required_subgroup_size"}
_SUBGROUP_SIZE = 16  # the one size that all Intel's GPUs offer
_FLOAT64_MMA_ROWS = {(8, 0): 8, (9, 0): 16}  # Other chips gain nothing by it.

WATCHED_SECONDS = 0.05
"""Intel's Linux driver resets a GPU that does not yield in 0.64 s, and Windows in 2 s. The margin
is for estimates that are too low."""


def usable_hardware() -> list[cl.Device]:
    """Every device that can compile OpenCL C 1.2, once each, best first."""
    found: dict[tuple[str, str, int], cl.Device] = {}
    for platform in load_platforms():
        # A driver may be registered twice, while one driver may list two identical cards.
        seen: Counter[str] = Counter()
        try:
            for hardware in filter(_is_usable, platform.get_devices()):
                found.setdefault((platform.name, hardware.name, seen[hardware.name]), hardware)
                seen[hardware.name] += 1
        except cl.Error:
            continue  # A driver whose hardware is absent must not hide the others.
    return sorted(found.values(), key=_rank)


def kind_of(hardware: cl.Device) -> Literal["gpu", "cpu"]:
    is_cpu = hardware.type & cl.device_type.CPU and not hardware.type & cl.device_type.GPU
    return "cpu" if is_cpu else "gpu"


def vendor_of(hardware: cl.Device) -> str:
    """Who wrote the driver, which matters more to a kernel than who made the chip."""
    name = hardware.platform.name.lower()
    return next((v for word, v in _VENDOR_BY_PLATFORM_WORD.items() if word in name), "generic")


def identity_of(hardware: cl.Device) -> dict[str, str]:
    return {
        "platform": f"{hardware.platform.name} {hardware.platform.version}",
        "driver": hardware.driver_version,
        "device": hardware.name.strip(),
    }


def key_for(identity: Mapping[str, object]) -> str:
    """A name for a file about one device and driver."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def is_llvmpipe(hardware: cl.Device) -> bool:
    return "llvmpipe" in hardware.name


def nanoseconds_per_tick(hardware: cl.Device) -> float:
    """Apple's own GPUs time events by a clock of 24 MHz, and report its ticks as nanoseconds."""
    return 125 / 3 if hardware.platform.name == "Apple" and hardware.name.startswith("Apple") else 1


def target_of(hardware: cl.Device) -> Target:
    kind, vendor = kind_of(hardware), vendor_of(hardware)
    float32, flags = hardware.single_fp_config, cl.device_fp_config
    # Intel's CPU runtime honours the option for correct rounding, and uses the processor's fused
    # multiply-add, but reports neither.
    intel_cpu = (vendor, kind) == ("intel", "cpu")
    native_floats = max(1, hardware.native_vector_width_float)
    largest_group = min(hardware.max_work_group_size, hardware.max_work_item_sizes[0])
    extensions, capability = set(hardware.extensions.split()), _ptx_capability(hardware)
    real_gpu = kind == "gpu" and not _is_simulator(hardware)
    has_subgroups = vendor == "intel" and extensions >= _SUBGROUP_EXTENSIONS
    if is_llvmpipe(hardware):
        # It runs work-items in SIMD lanes and cuts long loops short, so it is planned for as a GPU.
        # It reports groups of 1,024 for the device, and then 32 for every kernel.
        kind, largest_group = "gpu", min(largest_group, 32)
    memory_bytes = min(hardware.global_mem_size, config.device_memory() or sys.maxsize)
    return Target(
        kind=kind,
        vendor=vendor,
        compute_units=_compute_units(hardware),
        max_group_size=largest_group,
        local_bytes=hardware.local_mem_size,
        argument_bytes=hardware.max_parameter_size,
        max_buffer_bytes=min(hardware.max_mem_alloc_size, memory_bytes),
        memory_bytes=memory_bytes,
        native_floats=native_floats,
        float64="cl_khr_fp64" in extensions,
        exact_division=intel_cpu or bool(float32 & flags.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        subnormals=bool(float32 & flags.DENORM),
        fma=bool(float32 & flags.FMA) or (intel_cpu and native_floats >= 8),
        wide_atomics="cl_khr_int64_base_atomics" in extensions,
        tensor_cores=capability >= (8, 0),
        float64_mma_rows=_FLOAT64_MMA_ROWS.get(capability, 0),
        fills_local_memory=capability == (9, 0) and _release(hardware) >= 580,
        inline_ptx=capability >= (3, 0),
        subgroup_size=_SUBGROUP_SIZE if has_subgroups else 0,
        shares_memory=real_gpu and bool(hardware.host_unified_memory),
        longest_launch=_longest_launch(hardware, real_gpu),
        loop_limit=65535 if is_llvmpipe(hardware) else 0,
    )


def _is_simulator(hardware: cl.Device) -> bool:
    return any(word in hardware.name.lower() for word in _SIMULATORS)


def _compute_units(hardware: cl.Device) -> int:
    """For an Intel GPU, Intel's and Apple's drivers count execution units."""
    driver_counts_them = vendor_of(hardware) == "intel" or hardware.platform.name == "Apple"
    if driver_counts_them and kind_of(hardware) == "gpu" and "intel" in hardware.vendor.lower():
        return max(hardware.max_compute_units // _EXECUTION_UNITS, 1)
    return hardware.max_compute_units


def _release(hardware: cl.Device) -> int:
    """The number that the driver's version starts with, or 0."""
    digits = re.match(r"\d+", hardware.driver_version)
    return int(digits[0]) if digits else 0


def _ptx_capability(hardware: cl.Device) -> tuple[int, int]:
    """NVIDIA's compute capability, or zeros if the driver would not take the kernels' assembly.

    `shfl.sync` and `vote.sync` came with PTX 6.0, in driver 384.
    """
    if vendor_of(hardware) != "nvidia" or 0 < _release(hardware) < 384:
        return 0, 0
    return hardware.compute_capability_major_nv, hardware.compute_capability_minor_nv


def _longest_launch(hardware: cl.Device, real_gpu: bool) -> float:
    """Only NVIDIA's driver says whether there is a watchdog, so any other GPU may have one."""
    if (chosen := config.longest_launch()) is not None:
        return chosen
    watched = real_gpu and (vendor_of(hardware) != "nvidia" or hardware.kernel_exec_timeout_nv)
    return WATCHED_SECONDS if watched else 0


def _is_usable(hardware: cl.Device) -> bool:
    version = re.search(r"(\d+)\.(\d+)", hardware.opencl_c_version)
    return bool(
        hardware.available
        and hardware.compiler_available
        and hardware.endian_little
        and version
        and (int(version[1]), int(version[2])) >= (1, 2)
    )


def _rank(hardware: cl.Device) -> tuple[int, bool, int, int]:
    """Separate GPUs, then integrated ones, then CPUs, then simulators. Smaller is better."""
    vendor = vendor_of(hardware)
    if _is_simulator(hardware):
        tier = 6
    elif hardware.platform.name == "OpenCLOn12":
        tier = 2  # Microsoft's layer over Direct3D lists each GPU again, with fewer features.
    elif kind_of(hardware) == "gpu":
        tier = 1 if hardware.host_unified_memory else 0
    else:
        tier = {"intel": 3, "pocl": 4}.get(vendor, 5)
    # Whole gibibytes, so that identical cards keep their driver's order.
    gibibytes = round(hardware.global_mem_size / 2**30)
    return tier, vendor in ("mesa", "pocl"), -gibibytes, -hardware.max_compute_units
