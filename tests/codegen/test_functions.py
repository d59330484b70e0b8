"""Every loop of every op, and every cast, run on the default device against NumPy and SciPy."""

import dataclasses
import functools
import itertools
import re
from fractions import Fraction

import numpy as np
import pytest
import targets

from benchmarks.accuracy import (
    BOUNDS,
    Case,
    Source,
    evaluate,
    kernel_source,
    operands,
    reference,
    sample,
    special_values,
    ulp_errors,
)
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.spelling import literal, register_dtype, register_type, storage_type
from pyfuse_cl.ops import OPS
from pyfuse_cl.runtime import driver_of, find_device, queue_of, with_target
from pyfuse_cl.target import Target

COUNT = 8192
DTYPES = [np.dtype(code) for code in "?bhiqBHIQefd"]
BOOL, FLOAT16, FLOAT32, FLOAT64 = (np.dtype(code) for code in ("?", "f2", "f4", "f8"))
OWN_ON_CPU = [name for name, op in OPS.items() if "f" in op.overloads and op.overloads["f"].on_cpu]


def loops(op):
    if op.name == "where":
        return [(BOOL, dtype, dtype, dtype) for dtype in DTYPES]
    if op.name == "fma":
        return [(dtype,) * 4 for dtype in DTYPES]
    if op.name == "bitcast":
        return [(a, b) for a, b in itertools.product(DTYPES, DTYPES) if a.itemsize == b.itemsize]
    if op.name == "mul_hi":
        return [(np.dtype(code),) * 3 for code in ("u4", "u8")]
    if op.name == "philox":
        return []  # tests/test_random_numbers.py has its known answers
    if op.ufunc is None:
        return []  # tests/test_distributions.py has the samplers' tests of fit
    listed = (tuple(map(np.dtype, codes.replace("->", ""))) for codes in op.ufunc.types)
    return list(dict.fromkeys(loop for loop in listed if all(dtype in DTYPES for dtype in loop)))


CASES = [Case(name, loop[:-1], loop[-1]) for name, op in OPS.items() for loop in loops(op)]
CASES += [Case("astype", (source,), result) for source in DTYPES for result in DTYPES]


def uses_float64(case):
    return FLOAT64 in (*case.dtypes, case.result)


@functools.cache
def device_as(**changes):
    device = find_device(None)
    if changes["kind"] == "cpu":
        targets.skip_on_llvmpipe("takes minutes to compile these vectors, and is planned as a GPU")
    return with_target(device, dataclasses.replace(driver_of(device)[1], **changes))


def runnable(cases):
    has_float64 = driver_of(find_device(None))[1].float64
    return [case for case in cases if has_float64 or not uses_float64(case)]


@functools.cache
def results(kind, width):
    return evaluate(device_as(kind=kind), runnable(CASES), width, COUNT)


def exact_result(case, args):
    """NumPy's result, or the documented one where NumPy raises or depends on the processor."""
    name, dtype, a = case.name, case.result, args[0]
    if name == "astype" and a.dtype.kind == "f" and dtype.kind in "iu":
        return np.array([truncated(value, dtype) for value in a.tolist()], np.uint64).astype(dtype)
    if name == "astype":
        return a.astype(dtype)
    if name == "bitcast":
        return a.view(np.uint8) != 0 if dtype == BOOL else a.view(dtype)
    if name == "fma":
        return a * args[1] + args[2]
    if name == "mul_hi":
        return ((a.astype(object) * args[1].astype(object)) >> 8 * dtype.itemsize).astype(dtype)
    if name == "reciprocal" and dtype.kind in "iu":
        return np.where(a == 0, a, np.reciprocal(a))
    if name == "pow" and dtype.kind == "i":
        of_negative = np.where(np.abs(a) == 1, a ** (args[1] & 1), 0)
        return np.where(args[1] < 0, of_negative, a ** np.maximum(args[1], 0))
    return {"where": np.where, "round": np.round}.get(name, OPS[name].ufunc)(*args)


def truncated(value, dtype):
    """The bits that x86 gives, through a signed conversion of 32 or 64 bits."""
    limit = 2 ** (8 * max(dtype.itemsize, 4) - 1)
    if dtype.kind == "u" and dtype.itemsize >= 4 and value >= limit:
        return int(value) if value < 2 * limit else 0
    return (int(value) if abs(value) < limit else -limit) % 2**64


def differs(actual, expected):
    if actual.dtype.kind != "f":
        return actual.view(f"u{actual.itemsize}") != expected.view(f"u{actual.itemsize}")
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return ~(same | (np.isnan(actual) & np.isnan(expected)))


def mistakes(case, actual, target):
    """Which results are wrong, and what was expected."""
    args = operands(case, COUNT)
    if case.name in BOUNDS and case.result.kind == "f":
        expected = reference(case, COUNT)
        bound = 1 if case.result == FLOAT16 else BOUNDS[case.name]
        unrounded = differs(actual, actual.astype(case.result).astype(actual.dtype))
        return (ulp_errors(case, actual, expected) > bound) | unrounded, expected
    expected = exact_result(case, args).astype(actual.dtype)
    wrong = differs(actual, expected)
    if case.name in ("maximum", "minimum", "fmax", "fmin", "nextafter"):
        # NumPy's choice between zeros of opposite sign varies with dtype, version and processor.
        wrong &= (args[0] != args[1]) | (actual != expected)
    if case.name == "bitcast" and case.dtypes[0] == FLOAT16 and case.result.kind != "f":
        # A float16 is held as a float32, and a driver's conversion may give any NaN for a NaN.
        wrong &= ~(np.isnan(args[0]) & np.isnan(actual.view(FLOAT16)))
    if case.name == "fma" and case.result.kind == "f":
        expected = rounded_fma(*args, target).astype(case.result).astype(actual.dtype)
        wrong = differs(actual, expected)
    return wrong, expected


def meets_a_subnormal(case, expected):
    pairs = zip([*operands(case, COUNT), expected], [*case.dtypes, case.result], strict=True)
    columns = [abs(column) for column, dtype in pairs if dtype == FLOAT32]
    if case.name in ("fmod", "remainder", "floor_divide") and columns:
        columns.append(np.spacing(columns[1]))  # They work in units of the divisor's last bit.
    return np.any([(x > 0) & (x < np.finfo(FLOAT32).smallest_normal) for x in columns], axis=0)


def rounded_fma(a, b, c, target):
    register = register_dtype(a.dtype)
    separate = a.astype(register) * b.astype(register) + c.astype(register)
    if not target.fma:
        return separate
    fused = np.where(np.isfinite(a) & np.isfinite(b) & np.isinf(c), c, separate)
    for i in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & np.isfinite(c)):
        x, y, z = (Fraction(float(column[i])) for column in (a, b, c))
        if exact := x * y + z:
            fused[i] = nearest(exact, register)
    return fused


def nearest(exact, dtype):
    info, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    last_bit = max(exponent, info.minexp) - info.nmant
    magnitude = np.ldexp(float(round(size / Fraction(2) ** last_bit)), last_bit)
    return -magnitude if exact < 0 else magnitude


def report(case, wrong, actual, expected):
    i = np.flatnonzero(wrong)[0]
    inputs = ", ".join(str(column[i]) for column in operands(case, COUNT))
    return f"{case}: {wrong.sum()} wrong; of {inputs}: {actual[i]!s}, not {expected[i]!s}"


def assert_right(computed, target):
    failures = []
    for case, actual in computed.items():
        with np.errstate(all="ignore"):
            wrong, expected = mistakes(case, actual, target)
            if not target.subnormals:
                wrong &= ~meets_a_subnormal(case, expected)
        if wrong.any():
            failures.append(report(case, wrong, actual, expected))
    assert not failures, "\n".join(failures)


def assert_same(computed, baseline):
    failures = [
        report(case, wrong, actual, baseline[case])
        for case, actual in computed.items()
        if (wrong := differs(actual, baseline[case])).any()
    ]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(("kind", "width"), [("cpu", 16), ("gpu", 1)])
def test_every_loop_and_cast_matches_numpy(kind, width):
    assert_right(results(kind, width), queue_of(device_as(kind=kind)).target)


def test_inexact_functions_have_the_same_bits_in_a_scalar_as_in_a_vector_on_a_cpu():
    cases = [case for case in runnable(CASES) if case.name in BOUNDS and case.result != FLOAT16]
    assert_same(evaluate(device_as(kind="cpu"), cases, 1, COUNT), results("cpu", 16))


@pytest.mark.parametrize(
    ("kind", "width", "baseline"), [("cpu", 2, 16), ("cpu", 4, 16), ("cpu", 8, 16), ("gpu", 4, 1)]
)
def test_other_widths_give_the_same_bits(kind, width, baseline):
    # The stride shares no factor with the counts of loops, so it visits every dtype.
    cases = runnable(CASES)[width::17]
    assert_same(evaluate(device_as(kind=kind), cases, width, COUNT), results(kind, baseline))


def test_a_cpu_with_short_vectors_and_no_fma_is_as_accurate():
    device = device_as(kind="cpu", native_floats=4, fma=False)
    cases = [Case(name, (FLOAT32,), FLOAT32) for name in [*OWN_ON_CPU, "erfinv", "gammaln", "cbrt"]]
    cases.append(Case("fma", (FLOAT32,) * 3, FLOAT32))
    assert_right(evaluate(device, cases, 16, COUNT), queue_of(device).target)


def test_the_inline_cpu_functions_are_within_three_ulp():
    for name in ("exp", "log", "erf", "tanh", "sin", "cos"):
        case = Case(name, (FLOAT32,), FLOAT32)
        assert ulp_errors(case, results("cpu", 16)[case], reference(case, COUNT)).max() <= 3, name


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_fast_math_is_close_for_ordinary_operands(kind):
    cases = [Case(name, (FLOAT32,), FLOAT32) for name in OWN_ON_CPU]
    x = sample(FLOAT32, 0, COUNT)
    ordinary = (x > 0.01) & (x < 1.5)
    for case, actual in evaluate(device_as(kind=kind), cases, 4, COUNT, fast_math=True).items():
        expected = reference(case, COUNT)
        np.testing.assert_allclose(actual[ordinary], expected[ordinary], rtol=1e-3, atol=1e-4)


def test_literals_are_exact_and_have_the_size_of_their_register():
    queue = queue_of(find_device(None))
    dtypes = [dtype for dtype in DTYPES if dtype != FLOAT64 or queue.target.float64]
    lines, expected = [], b""
    for dtype in dtypes:
        values = np.concatenate([special_values(dtype), sample(dtype, 0, COUNT)[:64]])
        name = register_type(dtype)
        for value in values:
            text = literal(value, dtype)
            place = f"*(__global {name} *)(out + {len(expected)})"
            lines.append(f"{place} = sizeof({text}) == sizeof({name}) ? {text} : 99;")
            expected += value.astype(register_dtype(dtype)).tobytes()
        padding = range(len(expected), -(-len(expected) // 8) * 8)
        lines += [f"out[{position}] = 0;" for position in padding]
        expected += bytes(len(padding))
    text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" * queue.target.float64
    text += "__kernel void literals(__global uchar *out, int unused) {" + "\n".join(lines) + "}"
    (kernel,) = queue.build([Source("literals", text)], False)
    buffer, out = queue.allocate(len(expected)), np.empty(len(expected), np.uint8)
    kernel.launch([buffer], bytes(4), 1, 1, "literals", 0)
    queue.download(buffer, 0, out).wait()
    assert out.tobytes() == expected


@pytest.mark.parametrize(("kind", "width"), [("cpu", 16), ("cpu", 1), ("gpu", 4)])
def test_no_double_appears_without_a_float64(kind, width):
    cases = [case for case in CASES if not uses_float64(case)]
    text = kernel_source(Library(Target(kind=kind), False), cases, width).text
    numbers = re.findall(r"(?<![\w.])(?:0x\w+p|\d+\.\d*e?)[-+]?\d*f?", text)
    assert "double" not in text
    assert numbers
    assert [number for number in numbers if not number.endswith("f")] == []


def test_simple_ops_are_plain_c():
    library = Library(Target(kind="cpu"), False)
    assert library.call(OPS["add"], (FLOAT32,) * 2, FLOAT32, ["x", "y"], 16) == "x + y"
    assert library.call(OPS["less"], (FLOAT32,) * 2, BOOL, ["x", "y"], 1) == "(uchar)(x < y)"
    assert library.cast("x", FLOAT16, FLOAT32, 16) == "x"
    assert library.source() == ""


def test_float16_is_stored_as_half_and_held_as_float():
    assert (storage_type(FLOAT16), register_type(FLOAT16, 4)) == ("half", "float4")
    assert (storage_type(BOOL), register_type(BOOL, 16)) == ("uchar", "uchar16")


def test_what_has_no_c_is_refused():
    library = Library(Target(), False)
    with pytest.raises(TypeError, match="sin is not defined for bool"):
        library.call(OPS["sin"], (BOOL,), BOOL, ["x"], 1)
    with pytest.raises(TypeError, match="sizes differ"):
        library.call(OPS["bitcast"], (FLOAT32,), FLOAT64, ["x"], 1)
    with pytest.raises(TypeError, match="no type for complex64"):
        register_type(np.dtype("complex64"))
