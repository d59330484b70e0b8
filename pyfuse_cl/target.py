"""A frozen record of what a device can do: all that planning and rendering know of it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Target:
    """The defaults are the least that an OpenCL 1.2 GPU is likely to offer."""

    kind: Literal["gpu", "cpu"] = "gpu"
    vendor: str = "generic"  # "nvidia", "amd", "intel", "pocl", "mesa" or "generic"
    compute_units: int = 8  # each runs whole work-groups
    max_group_size: int = 256
    local_bytes: int = 32 * 1024
    argument_bytes: int = 1024
    max_buffer_bytes: int = 128 * 2**20
    memory_bytes: int = 512 * 2**20
    native_floats: int = 1  # float32 values in one SIMD register
    float64: bool = False
    exact_division: bool = False  # float32 division and sqrt can be correctly rounded
    subnormals: bool = False  # float32 keeps them
    fma: bool = False  # fused multiply-add runs in hardware
    wide_atomics: bool = False  # 64-bit integers can be added atomically
    tensor_cores: bool = False  # with `inline_ptx`: `mma.sync` takes 16 float16 terms at a time
    float64_mma_rows: int = 0  # with `inline_ptx`: 8 or 16, if `mma.sync` is fast for float64
    fills_local_memory: bool = False  # a kernel may take every byte; some drivers keep a few
    inline_ptx: bool = False  # NVIDIA's assembly is accepted, and 32 work-items run in step
    subgroup_size: int = 0  # if not 0, Intel's shuffles reach among this many work-items
    shares_memory: bool = False  # a GPU whose memory is the host's
    longest_launch: float = 0  # if not 0, work is split into launches of these estimated seconds
    loop_limit: int = 0  # if not 0, a work-item is stopped after this many turns of its loops
    tuned: tuple[tuple[str, float], ...] = ()  # measured fields of `Tuning`, over its defaults
