"""Measures each inexact function's error on the default device, and prints a Markdown table.

    python -m benchmarks.accuracy

It needs SciPy. The tests use the same kernels, inputs, references and bounds.
"""

import argparse
import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray

from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.spelling import register_dtype, register_type
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import DType
from pyfuse_cl.runtime import Device, driver_of, find_device, queue_of

Array = NDArray[Any]

# The most error in float32 or float64, in units in the last place (ULP). For a built-in it is
# what the OpenCL specification allows.
BOUNDS = {
    **dict.fromkeys(["hypot", "log10"], 1),
    **dict.fromkeys(["cbrt", "log1p", "pow"], 2),
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2"], 3),
    **dict.fromkeys(["sin", "cos", "asin", "acos", "sinh", "cosh", "asinh", "acosh"], 4),
    **dict.fromkeys(["tan", "atan", "tanh", "atanh", "erfinv"], 5),
    "atan2": 6,
    **dict.fromkeys(["logaddexp", "logaddexp2"], 8),
    **dict.fromkeys(["erf", "erfc", "gammaln"], 16),
}
# These cancel near their zeros, so the unit there is that of 1.
_ABSOLUTE_UNDER_ONE = ("logaddexp", "logaddexp2", "gammaln")
# SciPy loses digits in erfc's tail, drops the sign of erfinv(-0.0), and overflows in the gammaln of
# subnormals.
_SPECIAL_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "erfinv": lambda x: np.copysign(scipy.special.erfinv(x), x),
    "gammaln": lambda x: np.where(abs(x) < 1e-300, -np.log(abs(x)), scipy.special.gammaln(x)),
}
_CASES_PER_KERNEL = 24
_GROUP_SIZE = 8


class Case(NamedTuple):
    """One loop of an op, or "astype"."""

    name: str
    dtypes: tuple[DType, ...]
    result: DType

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.dtypes))}) -> {self.result}"


class Source(NamedTuple):
    name: str
    text: str


def special_values(dtype: DType) -> Array:
    """At most 64 values at which functions tend to go wrong."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        bits, limits = 8 * dtype.itemsize, np.iinfo(dtype)
        sizes = [0, 1, 2, 3, 6, 7, 24, 127, 150, 277, 1075, 2049, 65519, 65520, 2**24 + 1]
        sizes += [bits - 1, bits, bits + 1, 2**32, 2**53 + 1, 2**60 + 2**36 + 1]
        edges = [limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 2 + 1]
        values = {*sizes, *(-size for size in sizes), *edges}
        return np.array(sorted(v for v in values if limits.min <= v <= limits.max), dtype)
    info = np.finfo(dtype)
    tiny, epsilon = float(info.smallest_normal), float(info.eps)
    magnitudes = [0, info.smallest_subnormal, tiny / 3, tiny, 2.0**-25, 1e-4, 0.1, 0.5, 0.625]
    magnitudes += [1 - epsilon / 2, 1, 1 + epsilon, 1 + 2**-11 + 2**-40, 1.5, 2, 2.5, 3, 4, 44]
    magnitudes += [88.7, 100, 255.5, 710, 65519.99, 65520, 2.0**31, 3e9, 2.0**63, info.max, np.inf]
    with np.errstate(over="ignore"):
        positive = np.array(magnitudes, np.float64).astype(dtype)
    return np.concatenate([positive, -positive, np.array([np.nan], dtype)])


@functools.cache
def sample(dtype: DType, position: int, count: int) -> Array:
    """Values for one operand. The first two hold every pair of special values between them.

    They are shuffled, since in some vector built-ins an extreme lane disturbs the others.
    """
    order = np.random.default_rng(count).permutation(count)
    rng = np.random.default_rng(position)
    grid = np.resize(special_values(dtype), 64)
    start = (np.repeat(grid, 64), np.tile(grid, 64), rng.choice(grid, 64 * 64))[position]
    share = (count - start.size) // 4
    if dtype.kind == "b":
        return np.concatenate([start, rng.random(4 * share) < 0.5])[order]
    ranges: list[Array]
    any_bits = np.frombuffer(rng.bytes(share * dtype.itemsize), dtype)
    if dtype.kind == "f":
        any_bits = np.where(np.isnan(any_bits), dtype.type(np.nan), any_bits)
        ranges = [rng.uniform(-reach, reach, share) for reach in (1, 5, 110)]
    else:
        ranges = [rng.integers(-reach, reach, share) for reach in (10, 70, 10**5)]
    return np.concatenate([start, any_bits, *(values.astype(dtype) for values in ranges)])[order]


def operands(case: Case, count: int) -> list[Array]:
    return [sample(dtype, position, count) for position, dtype in enumerate(case.dtypes)]


def kernel_source(library: Library, cases: Sequence[Case], width: int) -> Source:
    """A kernel that reads each operand, and writes each result, as one column of registers."""

    def column(buffer: str, dtype: DType, start: int) -> str:
        return f"(__global {register_type(dtype, width)} *)({buffer} + {start} * count)"

    blocks, read, written = [], 0, 0
    for case in cases:
        names, lines = "abc"[: len(case.dtypes)], []
        for name, dtype in zip(names, case.dtypes, strict=True):
            lines.append(
                f"{register_type(dtype, width)} {name} = ({column('in', dtype, read)})[i];"
            )
            read += register_dtype(dtype).itemsize
        if case.name == "astype":
            value = library.cast("a", case.dtypes[0], case.result, width)
        else:
            value = library.call(OPS[case.name], case.dtypes, case.result, list(names), width)
        lines.append(f"({column('out', case.result, written)})[i] = {value};")
        written += register_dtype(case.result).itemsize
        blocks.append("    {\n        " + "\n        ".join(lines) + "\n    }\n")
    body = "    const size_t i = get_global_id(0);\n" + "".join(blocks)
    head = "#pragma OPENCL FP_CONTRACT OFF\n"
    if any(np.float64 in (*case.dtypes, case.result) for case in cases):
        head += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    head += library.source()
    name = "cases_" + hashlib.sha256((head + body).encode()).hexdigest()[:16]
    signature = f"__kernel void {name}(__global uchar *in, __global uchar *out, ulong count)"
    return Source(name, f"{head}{signature}\n{{\n{body}}}\n")


def evaluate(
    device: Device, cases: Sequence[Case], width: int, count: int, fast_math: bool = False
) -> dict[Case, Array]:
    """Each case's results for `operands(case, count)`, as its registers hold them."""
    queue = queue_of(device)
    step = _CASES_PER_KERNEL
    batches = [cases[start : start + step] for start in range(0, len(cases), step)]
    sources = [kernel_source(Library(queue.target, fast_math), batch, width) for batch in batches]
    results = {}
    for batch, kernel in zip(batches, queue.build(sources, fast_math), strict=True):
        columns = itertools.chain.from_iterable(operands(case, count) for case in batch)
        data = np.concatenate([c.astype(register_dtype(c.dtype)).view(np.uint8) for c in columns])
        ends = np.cumsum([count * register_dtype(case.result).itemsize for case in batch])
        out = np.empty(ends[-1], np.uint8)
        buffers = [queue.upload(data), queue.allocate(out.size)]
        groups = count // width // _GROUP_SIZE
        kernel.launch(buffers, np.uint64(count).tobytes(), groups, _GROUP_SIZE, "cases", 0)
        queue.download(buffers[1], 0, out).wait()
        for case, raw in zip(batch, np.split(out, ends[:-1]), strict=True):
            results[case] = raw.view(register_dtype(case.result))
    return results


def reference(case: Case, count: int) -> Array:
    """An inexact function in more precision than the case has, where the host offers that."""
    with np.errstate(all="ignore"):
        args = [column.astype(np.float64) for column in operands(case, count)]
        if case.name in _SPECIAL_FUNCTIONS:
            return np.asarray(_SPECIAL_FUNCTIONS[case.name](*args))
        function: Any = OPS[case.name].ufunc
        # The C library's `long double` pow mishandles some infinite operands.
        finite = np.isfinite(args).all(axis=0)
        precise = np.longdouble if case.result == np.float64 else np.float64
        refined = function(*(x.astype(precise) for x in args))
        return np.asarray(np.where(finite, refined, function(*args)))


def ulp_errors(case: Case, actual: Array, expected: Array) -> Array:
    """Infinite where a NaN or the sign of a zero is wrong. Infinity is one past the most finite."""
    info = np.finfo(case.result)
    with np.errstate(all="ignore"):
        least = 1 if case.name in _ABSOLUTE_UNDER_ONE else info.smallest_normal
        size = np.clip(np.abs(expected), least, info.max)
        unit = np.ldexp(np.ones_like(size), np.frexp(size)[1] - 1 - info.nmant)
        most = info.max / unit
        scaled = [np.clip(x / unit, -most - 1, most + 1) for x in (actual, expected)]
        errors: Array = np.abs(scaled[0] - scaled[1]).astype(np.float64)
    errors[np.isnan(errors)] = np.inf
    errors[np.isnan(actual) & np.isnan(expected)] = 0
    if case.name not in _ABSOLUTE_UNDER_ONE:
        errors[(actual == 0) & (expected == 0) & (np.signbit(actual) != np.signbit(expected))] = (
            np.inf
        )
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the error of each inexact function.")
    parser.add_argument("--power", type=int, default=18, choices=range(13, 22), help="2**N inputs")
    count = 2 ** parser.parse_args().power
    device = find_device(None)
    driver, target = driver_of(device)
    dtypes = [np.dtype(name) for name in ("f2", "f4", "f8") if name != "f8" or target.float64]
    print(f"{device.name}, {driver}; {count:,} inputs for each function and dtype.\n")
    print(f"| Function | Bound | {' | '.join(map(str, dtypes))} |")
    print("|---|--:|" + "--:|" * len(dtypes))
    for name, bound in sorted(BOUNDS.items()):
        cases = [Case(name, (dtype,) * OPS[name].arity, dtype) for dtype in dtypes]
        results = evaluate(device, cases, 4, count)
        worst = [ulp_errors(case, results[case], reference(case, count)).max() for case in cases]
        print(f"| `{name}` | {bound} | {' | '.join(f'{error:.2f}' for error in worst)} |")


if __name__ == "__main__":
    main()
