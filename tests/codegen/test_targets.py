"""Kernels for devices that are not here: within their limits, compiled offline, and simulated."""

import dataclasses
import re
import shutil
import struct
import subprocess

import demanding_programs
import dry_runs
import kernel_cases
import numpy as np
import pytest
import targets
import vendor_compilers
from kernel_cases import CASES
from targets import TARGETS

import pyfuse_cl as pf
from benchmarks.workloads import adam
from pyfuse_cl.codegen.interpreter import NARROW, interpreter_source, parts
from pyfuse_cl.codegen.launch import launches
from pyfuse_cl.codegen.ready import fourier_source, product_source
from pyfuse_cl.stream import plans, tape_for

SPIR = ["-target", "spir64", "-emit-llvm", "-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"]
WIDE_ATOMICS = ["-Xclang", "-cl-ext=+cl_khr_int64_base_atomics"]
COMPILERS = {
    "nvidia": ["-target", "nvptx64-nvidia-nvcl", "-Dasm=__asm__", *WIDE_ATOMICS],
    "opencl-1.2-minimum": SPIR,
}
LITTLE_LOCAL_MEMORY = dataclasses.replace(
    TARGETS["amd-rdna"], local_bytes=32 * 1024, max_group_size=1024
)
ELEMENT_BYTES = {"char": 1, "short": 2, "int": 4, "float": 4, "long": 8, "double": 8}


def rendered(plan, target):
    steps = ([part.schedule for part in step.parts] for step in plan.steps)
    return [launch for schedules in steps for launch in launches(schedules, target)]


def local_bytes(text):
    arrays = re.findall(r"__local u?([a-z]+)(\d*) \w+\[(\d+)\];", text)
    return sum(ELEMENT_BYTES[name] * int(width or 1) * int(n) for name, width, n in arrays)


def assert_within_limits(launch, target):
    formats = launch.size_format, launch.scalar_format
    arguments = 8 * len(launch.buffers) + sum(map(struct.calcsize, formats))
    assert arguments <= target.argument_bytes
    assert local_bytes(launch.source.text) <= target.local_bytes
    assert launch.group_size <= target.max_group_size


@pytest.mark.parametrize("name", TARGETS)
def test_every_family_fits_the_target_and_compiles_offline(name, tmp_path, thorough):
    target, sources = TARGETS[name], {}
    dtypes = [dtype for dtype in kernel_cases.DTYPES if target.float64 or dtype != "d"]
    for number, case in enumerate(CASES.values(), list(TARGETS).index(name)):
        dtype = dtypes[number % len(dtypes)]
        dtype = dtype if dtype.char not in case.unsuited else dtypes[0]
        if case.suits(target):
            with kernel_cases.forcing(case, targets.pretend(target)):
                *_, hosts = kernel_cases.inputs(case, target, dtype)
                for launch in rendered(kernel_cases.planned(case, hosts)[1], target):
                    assert_within_limits(launch, target)
                    sources[launch.source.name] = launch.source.text
                tape_for(None).pending.clear()  # Leaving the stream would run an index check.
    ready = [product_source(np.dtype("f"), target), fourier_source(np.dtype("f"), target)]
    names = list(parts()) if thorough else [NARROW, "int8"]
    ready += [interpreter_source(parts()[own], target) for own in names if "float64" not in own]
    assert ("asm" in "".join(sources.values())) == target.inline_ptx
    if name in vendor_compilers.CHIPS and not thorough:  # test_vendor_compilers.py has each family.
        sources, ready = dict(list(sources.items())[::8]), ready[:3]
    for program in (sources, *(dict([source]) for source in ready)):
        assert_compiles_offline(program, name, tmp_path)


def assert_compiles_offline(sources, name, tmp_path):
    target, text = TARGETS[name], "\n".join(sources.values())
    assert target.float64 or "double" not in text
    assert target.inline_ptx or "asm" not in text
    assert "cl_khr_fp16" not in text

    if name in vendor_compilers.CHIPS:
        targets.need(not vendor_compilers.missing(name), vendor_compilers.missing(name))
        for usage in vendor_compilers.usage(name, sources).values():
            assert usage.local_bytes <= target.local_bytes
        return
    targets.need(shutil.which("clang-19"), "clang-19")
    command = ["clang-19", "-x", "cl", "-cl-std=CL1.2", "-O0", "-w", "-S", *COMPILERS[name]]
    built = subprocess.run(
        [*command, "-o", tmp_path / "out", "-"], input=text, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    assert all(kernel in (tmp_path / "out").read_text() for kernel in sources)


def many_arrays(make):
    return [sum(make(1000) for _ in range(300))]


def many_scalars(make):
    x = make(1000).astype("int64")
    for step in range(400):
        x = x * 3 + step
    return [x]


def many_offsets(make):
    x = make(80, 90)
    return [sum(x[i : i + 50, j : j + 50] for i in range(18) for j in range(18))]


def many_regions(make):
    return [pf.concat([make(9, 5 + n) for n in range(60)], axis=1)]


def many_small_kernels(make):
    return adam(pf, *[make(7 + n // 4, 9) for n in range(120)])


def many_kinds_of_fold(make):
    x = make(20000, 64)
    folds = [f(x.astype(d), axis=0) for d in "bhilBHILf" for f in (pf.argmax, pf.min)]
    return folds + [pf.argmin(make(70 + n, 8).astype(d), axis=0) for n, d in enumerate("bhilLf")]


def folds_that_share_a_launch(make):
    folds = (pf.argmin(make(300, 8).astype(d), axis=0) for d in "bhilBHILf")
    return list(folds)


@pytest.mark.parametrize("name", ["intel-integrated", "nvidia", "little-local-memory"])
@pytest.mark.parametrize(
    "program",
    [
        many_arrays,
        many_scalars,
        many_offsets,
        many_regions,
        many_small_kernels,
        many_kinds_of_fold,
        folds_that_share_a_launch,
    ],
)
def test_large_programs_stay_within_the_limits_on_arguments_and_local_memory(name, program):
    target = TARGETS.get(name, LITTLE_LOCAL_MEMORY)
    device = targets.pretend(target)
    results = program(lambda *shape: pf.asarray(np.ones(shape, "float32"), device=device))
    windows = plans([x._cell for x in results])
    found = [launch for _, plan in windows for launch in rendered(plan, target)]
    assert 0 < len(found) < 30
    for launch in found:
        assert_within_limits(launch, target)


@pytest.mark.parametrize("name", TARGETS)
def test_the_longest_transforms_fit_each_target(name):
    target = TARGETS[name]
    for shape, axis in [((9, 4096), 1), ((2, 4200), 1), ((512, 40), 0), ((2**15, 3), 0)]:
        z = pf.asarray(np.zeros(shape, "c8"), device=targets.pretend(target))
        for launch in rendered(targets.plan_of(pf.fft.fft(z, axis=axis)), target):
            assert_within_limits(launch, target)


@pytest.mark.parametrize("name", demanding_programs.PROGRAMS)
def test_every_family_fits_the_least_local_memory_that_opencl_allows(name):
    with dry_runs.watching(dry_runs.dry_device(LITTLE_LOCAL_MEMORY)) as seen:
        for dtype in demanding_programs.PROGRAMS[name][0]:
            demanding_programs.run(name, dtype)
    assert max(map(local_bytes, seen.sources.values())) <= LITTLE_LOCAL_MEMORY.local_bytes
