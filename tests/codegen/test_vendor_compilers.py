"""Under Intel's and AMD's own compilers, the default schedules fit each GPU and spill nothing."""

import dataclasses
import functools

import demanding_programs
import dry_runs
import numpy as np
import pytest
import targets
import vendor_compilers
from demanding_programs import PROGRAMS
from targets import TARGETS

import pyfuse_cl as pf
from pyfuse_cl.fusion import fusers


def sources_of(name, target, dtypes=None):
    with dry_runs.watching(dry_runs.dry_device(target)) as seen:
        for dtype in dtypes or PROGRAMS[name][0]:
            if target.float64 or dtype not in "dD":
                demanding_programs.run(name, dtype)
    assert seen.sources
    return seen.sources


def compiled(record, sources):
    targets.need(not vendor_compilers.missing(record), vendor_compilers.missing(record))
    return vendor_compilers.usage(record, sources)


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("record", vendor_compilers.CHIPS)
@pytest.mark.sampled(4)
def test_no_family_spills_or_passes_the_local_memory(record, name):
    for kernel, usage in compiled(record, sources_of(name, TARGETS[record])).items():
        assert not usage.spilled, (kernel, usage)
        assert usage.local_bytes <= TARGETS[record].local_bytes, (kernel, usage)


def test_the_programs_reach_every_family(monkeypatch):
    chosen, fuse = set(), dry_runs.watchdog.groups_at_once

    def noting(schedules, groups, target):
        chosen.update(own.kernel.routine or type(own) for own in schedules)
        return fuse(schedules, groups, target)

    monkeypatch.setattr(dry_runs.watchdog, "groups_at_once", noting)
    for name, (dtypes, _) in PROGRAMS.items():
        sources_of(name, TARGETS["intel-integrated"], dtypes[0])
    assert len(chosen) == len(fusers.FAMILIES)


def test_intels_patch_is_the_largest_that_its_compiler_keeps_in_registers():
    target = TARGETS["intel-integrated"]
    larger = dataclasses.replace(target, tuned=(("matmul_patch", 8),))
    (default,), (other,) = (
        compiled("intel-integrated", sources_of("matmul-odd", own, "f")).values()
        for own in (target, larger)
    )
    assert (default.simd, default.spilled) == (16, 0)
    assert other.simd == 8
    assert other.spilled


@pytest.mark.parametrize("record", ["amd-rdna", "intel-arc"])
def test_a_planted_spill_and_a_planted_error_are_seen(record):
    hoarder = """
        __kernel void hoarder(__global float16 *x, int n) {
            __local float shared[128];
            float16 held[20];
            shared[get_local_id(0)] = x[1].s0;
            #pragma unroll
            for (int i = 0; i < 20; ++i) held[i] = x[i * n + get_global_id(0)];
            barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (int i = 0; i < 20; ++i) x[i * n + get_global_id(0)] = held[19 - i] + shared[n];
        }
    """
    (usage,) = compiled(record, {"hoarder": hoarder}).values()
    assert usage.spilled
    assert usage.local_bytes == 512
    with pytest.raises(vendor_compilers.CompileError, match="undeclared"):
        compiled(record, {"hoarder": hoarder.replace("int n", "int m")})


@pytest.mark.parametrize("record", ["intel-arc", "amd-rdna"])
@pytest.mark.parametrize("count", [30, 100])
def test_a_kernel_that_holds_many_values_is_narrowed_or_divided(record, count):
    with dry_runs.watching(dry_runs.dry_device(TARGETS[record])) as seen:
        x = pf.asarray(np.zeros(2**20, "float32"))
        shifted = [x[4 * k : 4 * k + 2**19] for k in range(count)]
        shared = sum(shifted)
        pf.flush(functools.reduce(lambda total, own: total * shared + own, shifted[::-1]))
    assert not any(usage.spilled for usage in compiled(record, seen.sources).values())


def test_intels_compiler_survives_a_mask_joined_with_itself():
    with dry_runs.watching(dry_runs.dry_device(TARGETS["intel-integrated"])) as seen:
        x = pf.asarray(np.zeros(999, "float32"))
        first, second = x[::2] > 1, x[::-2] > 1
        pf.flush(first, first | first, first + first >= second & second)
        pf.flush(pf.any(pf.full((2, 40), 3.0), axis=0), first.astype("u1") | first.astype("u1"))
    assert compiled("intel-integrated", seen.sources)
