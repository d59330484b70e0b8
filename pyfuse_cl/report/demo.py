"""The `demo` command: one function under four ways of planning it, and a whole program."""

import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.evaluation import flush, wait_for_plans
from pyfuse_cl.handle import Array
from pyfuse_cl.report.profile import profile
from pyfuse_cl.report.table import format_table
from pyfuse_cl.runtime import Device, find_device, queue_of
from pyfuse_cl.special import erf
from pyfuse_cl.stream import Stream

_Program = Callable[[Array, Array], tuple[Array, ...]]

_CHECKED_VALUES = 100_000
_BATCHES = 5
_CALLS_PER_BATCH = 5
_WAVE_STEPS = 200


def _gelu(x: Array, _: Array) -> tuple[Array, ...]:
    return (x * (erf(x / 2**0.5) + 1) / 2,)


def _interrupted_gelu(x: Array, other: Array) -> tuple[Array, ...]:
    t = erf(x / 2**0.5)
    unrelated = other * other
    return x * (t + 1) / 2, unrelated


def wave(u: Any, steps: int) -> Any:
    """A wave on a grid, with a source and reflecting edges, for NumPy's arrays or ours."""
    old, middle = u.copy(), len(u) // 2
    for step in range(steps):
        new = 2 * u - old
        new[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        new[0], new[-1], new[:, 0], new[:, -1] = new[1], new[-2], 0, 0
        new[middle, middle] = math.sin(0.1 * step)
        old, u = u, new
    return u


_VARIANTS: dict[str, tuple[_Program, dict[str, bool]]] = {
    "unfused (fuse=False)": (_gelu, {"fuse": False}),
    "fused": (_gelu, {}),
    "unrelated op in the middle, reorder=False": (_interrupted_gelu, {"reorder": False}),
    "unrelated op in the middle, reordered": (_interrupted_gelu, {}),
}


def run_demo(file: Path | None, elements: int | None, device_text: str | None) -> None:
    """Run, check and time both programs, and print what happened."""
    device = find_device(device_text)
    host = _random_values(device, elements) if file is None else _values_in(file, device)
    _show_gelu(host, device)
    _show_wave(max(min(math.isqrt(host.size) // 4, 1000), 3), device)


def _show_gelu(host: NDArray[Any], device: Device) -> None:
    host_other = np.linspace(-1, 1, 63 * 48, dtype=np.float32).reshape(63, 48)
    x, other = asarray(host, device=device), asarray(host_other, device=device)
    print(f"y = x * (erf(x / sqrt(2)) + 1) / 2 on {device.name}")
    print(f"x is {host.dtype}, of shape {host.shape} ({host.nbytes / 2**20:.1f} MiB)\n", flush=True)

    rows, times, worst_error = [], [], 0.0
    for name, (program, options) in _VARIANTS.items():
        with Stream(device, **options):
            flush(*program(x, other))
            wait_for_plans()
            with profile() as counted:
                results = program(x, other)
                flush(*results)
            worst_error = max(worst_error, _checked_error(name, host, np.asarray(results[0])))
            if len(results) > 1 and not np.array_equal(np.asarray(results[1]), host_other**2):
                raise ArithmeticError(f"{name}: the unrelated result is wrong")
            del results
            times.append(_seconds_per_call(program, x, other))
        speed = f"{times[0] / times[-1]:.1f}x"
        rows.append((name, str(counted.launches), f"{times[-1] * 1e3:.3f}", speed))
    print(format_table(("", "launches", "ms", "speed"), rows))
    print(f"\nAll four agree with float64 on the host, to {worst_error:.1e}.", flush=True)


def _show_wave(side: int, device: Device) -> None:
    print(
        f"\nA whole program: {_WAVE_STEPS} steps of a wave on a {side} x {side} grid\n", flush=True
    )
    host = np.random.default_rng(0).standard_normal((side, side), dtype=np.float32)
    start = time.perf_counter()
    expected = wave(host, _WAVE_STEPS)
    seconds = time.perf_counter() - start
    rows = [("NumPy", "", f"{seconds * 1e3:.1f}", "1.0x")]
    for name in ("the same lines, first run", "the same lines, with plans"):
        with profile() as counted:
            start = time.perf_counter()
            result = np.asarray(wave(asarray(host, device=device), _WAVE_STEPS))
            own = time.perf_counter() - start
        if not np.array_equal(result, expected):
            raise ArithmeticError(f"{name}: the wave is wrong")
        wait_for_plans()
        rows.append((name, str(counted.launches), f"{own * 1e3:.1f}", f"{seconds / own:.1f}x"))
    print(format_table(("", "launches", "ms", "speed"), rows))
    print("\nBoth runs give NumPy's result to the bit.")


def _random_values(device: Device, elements: int | None) -> NDArray[Any]:
    if elements is None:
        # Larger than the device's caches, and small enough for the unfused temporaries to fit.
        target = queue_of(device).target
        wanted = 2**26 if device.kind == "gpu" else 2**24
        elements = min(wanted, target.memory_bytes // 64, target.max_buffer_bytes // 4)
    if elements < 1:
        raise ValueError(f"--elements must be positive, not {elements}")
    return np.random.default_rng(0).standard_normal(elements, dtype=np.float32)


def _values_in(file: Path, device: Device) -> NDArray[Any]:
    """The file's array: float64 if it is so and the device has that, and otherwise float32."""
    try:
        values = np.lib.format.open_memmap(file, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{file} is not a .npy file of numbers: {error}") from error
    if values.dtype.kind not in "biuf" or not values.size:
        raise ValueError(
            f"{file} holds {values.size} values of {values.dtype}; the demo needs real numbers"
        )
    wide = values.dtype.type is np.float64 and queue_of(device).target.float64
    return np.asarray(values, dtype=np.float64 if wide else np.float32)


def _checked_error(name: str, host: NDArray[Any], result: NDArray[Any]) -> float:
    """The largest error over evenly spaced values, relative to max(1, |x|). Raises if too large."""
    positions = np.linspace(0, host.size - 1, min(host.size, _CHECKED_VALUES)).astype(np.int64)
    x, got = host.flat[positions].astype(np.float64), result.flat[positions]
    with np.errstate(all="ignore"):
        factor = np.array([math.erf(value / 2**0.5) for value in x]) + 1
        # Rounded here, so that a product that overflows on the device does so on the host.
        expected = (x * factor).astype(host.dtype) / 2
        same = (got == expected) | (np.isnan(got) & np.isnan(expected))
        error = float(np.where(same, 0, abs(got - expected) / np.maximum(1, abs(x))).max())
    if not error <= 16 * np.finfo(host.dtype).eps:  # OpenCL allows erf an error of 16 ULP.
        raise ArithmeticError(f"{name}: the result is wrong, by {error:.1e}")
    return error


def _seconds_per_call(program: _Program, x: Array, other: Array) -> float:
    queue = queue_of(x.device)
    times = []
    for _ in range(_BATCHES):
        start = time.perf_counter()
        for _ in range(_CALLS_PER_BATCH):
            flush(*program(x, other))
        queue.marker().wait()
        times.append((time.perf_counter() - start) / _CALLS_PER_BATCH)
    return statistics.median(times)
