"""Runs kernels that use NVIDIA's matrix units on Intel's CPU runtime, whose subgroups act as warps.

Each instruction is replaced by OpenCL C that does what the PTX manual says.
"""

import dataclasses
import functools
import re

import pytest
import targets

from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.runtime import find_device, queue_of, with_target

_PRELUDE = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#ifndef LANE
#define LANE ((uint)get_local_id(0) % 32)
#define FROM(value, lane) intel_sub_group_shuffle(value, (uint)(lane))
__attribute__((noinline)) double2 m8n8k4(double2 sums, double a, double b) {
    for (uint term = 0; term < 4; ++term) {
        const uint column = LANE % 4 * 8 + term;
        const double2 pair = (double2)(FROM(b, column), FROM(b, column + 4));
        sums = fma((double2)(FROM(a, LANE / 4 * 4 + term)), pair, sums);
    }
    return sums;
}
__attribute__((noinline)) double4 m16n8k8(double4 sums, double4 a, double2 b) {
    for (int n = 0; n < 2; ++n, a = a.s2301, b = b.s10) {
        sums = (double4)(m8n8k4(sums.lo, a.s0, b.s0), m8n8k4(sums.hi, a.s1, b.s0));
    }
    return sums;
}
inline float2 halves(uint word) { return vload_half2(0, (const half *)&word); }
__attribute__((noinline)) float4 m16n8k16(float4 sums, uint4 a, uint2 b) {
    for (uint n = 0; n < 8; ++n) {
        const uint row = LANE / 4 * 4 + n % 4, column = LANE % 4 * 8 + n % 4, w = n < 4 ? b.x : b.y;
        const uint2 rows = n < 4 ? a.lo : a.hi;
        const float2 p = halves(FROM(rows.x, row)), q = halves(FROM(rows.y, row));
        const float2 x = halves(FROM(w, column)), y = halves(FROM(w, column + 4));
        sums += (float4)(p.x, p.x, q.x, q.x) * (float4)(x.x, y.x, x.x, y.x);
        sums += (float4)(p.y, p.y, q.y, q.y) * (float4)(x.y, y.y, x.y, y.y);
    }
    return sums;
}
__attribute__((noinline)) uint ldmatrix(__local const void *own, uint matrix, bool turned) {
    __local const ushort *lines[2];
    for (uint n = 0; n < 2; ++n) {
        const uint lane = 8 * matrix + (turned ? LANE % 4 * 2 + n : LANE / 4);
        lines[n] = (__local const ushort *)FROM((ulong)own, lane);
    }
    const uint first = turned ? LANE / 4 : LANE % 4 * 2;
    return upsample(lines[1][first + !turned], lines[0][first]);
}
#endif
"""
_ASSEMBLY = re.compile(r'__asm__(?: __volatile__)?\("(.*?);"(.*?)\);$', re.S | re.M)
_OPERAND = re.compile(r'"[=+]?[rlfd]"\((.*?)\)\s*(?=, "|:|$)', re.S)


def _vector(kind, names):
    return f"({kind}{len(names)})({', '.join(names)})" if names[1:] else names[0]


def _emulated(match):
    instruction, names = match[1], _OPERAND.findall(match[2])
    names = [name.removeprefix("(uint)(size_t)") for name in names]
    if instruction.startswith("mma"):
        shape = instruction.split(".")[3]
        real, factor = ("float", "uint") if shape == "m16n8k16" else ("double", "double")
        sums, a = (2, 1) if shape == "m8n8k4" else (4, 4)
        operands = [_vector(factor, own) for own in (names[sums : sums + a], names[sums + a :])]
        call = f"{shape}({_vector(real, names[:sums])}, {', '.join(operands)})"
        spread = ", ".join(f"{name} = added.s{n}" for n, name in enumerate(names[:sums]))
        return f"{{ const {real}{sums} added = {call}; {spread}; }}"
    if instruction.startswith("ldmatrix"):
        turned = int(".trans" in instruction)
        return " ".join(f"{names[n]} = ldmatrix({names[4]}, {n}, {turned});" for n in range(4))
    if copied := re.search(r"\], (\d+), %2", instruction):
        into, source = f"((__local uchar *){names[0]})", f"((__global const uchar *)({names[1]}))"
        return (
            f"for (int b = 0; b < {copied[1]}; ++b) {into}[b] = b < ({names[2]}) ? {source}[b] : 0;"
        )
    return {
        "cp": "",  # The copies that it would wait for are made at once.
        "shfl": "result = FROM(value, source & 31);",
        "rcp": f"{names[:1] and names[0]} = 1 / {names[1:] and names[1]};",
    }[instruction.partition(".")[0]]


def _rewritten(source):
    text = _ASSEMBLY.sub(_emulated, source.text)
    in_warps = "__attribute__((intel_reqd_sub_group_size(32))) __kernel"
    return Source(source.name, _PRELUDE + text.replace("__kernel", in_warps))


@functools.cache
def _device(rows):
    native = find_device(None)
    real = targets.target_of(native)
    older = {"float64_mma_rows": 8, "fills_local_memory": False} if rows == 8 else {}
    if real.float64_mma_rows >= rows:
        return with_target(native, dataclasses.replace(real, **older))
    if (real.vendor, real.kind) != ("intel", "cpu"):
        return None
    sizes = {name: getattr(real, name) for name in ("max_buffer_bytes", "memory_bytes")}
    target = dataclasses.replace(targets.TARGETS["nvidia"], **older, **sizes)
    device = with_target(native, dataclasses.replace(target, compute_units=2))
    queue = queue_of(device)
    build = queue.build
    queue.build = lambda sources, fast_math: build(list(map(_rewritten, sources)), fast_math)
    return device


def device_with_matrix_units(rows=16):
    """The default device if it has them, or else their emulation. With 8 rows, an A100's."""
    return _device(rows) or pytest.skip("the default device has no matrix units, nor subgroups")
