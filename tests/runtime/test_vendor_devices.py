"""What is made of each vendor's reports, with stand-ins for devices that are not here."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from runtime_support import fresh_queue, read

from pyfuse_cl.runtime import commands, drivers, hardware
from pyfuse_cl.runtime import queue as queue_module
from pyfuse_cl.runtime.fast_paths import FAST_PATHS, FaultFile, without
from pyfuse_cl.runtime.hardware import WATCHED_SECONDS, target_of
from pyfuse_cl.runtime.pool import foreign_buffer


def stand_in(platform, name, **reported):
    usual = {
        "type": cl.device_type.GPU,
        "vendor": platform,
        "driver_version": "580.1",
        "opencl_c_version": "OpenCL C 1.2",
        "extensions": "",
        "single_fp_config": 0,
        "native_vector_width_float": 1,
        "max_work_group_size": 1024,
        "max_work_item_sizes": [1024] * 3,
        "max_compute_units": 96,
        "local_mem_size": 2**16,
        "max_parameter_size": 1024,
        "max_mem_alloc_size": 2**30,
        "global_mem_size": 2**32,
        "host_unified_memory": False,
        **dict.fromkeys(("available", "compiler_available", "endian_little"), True),
    }
    device = SimpleNamespace(name=name, **usual | reported)
    device.platform = SimpleNamespace(name=platform, get_devices=lambda: [device])
    return device


def nvidia(capability=9, watched=False, minor=0, **reported):
    own = {"compute_capability_major_nv": capability, "kernel_exec_timeout_nv": watched}
    own["compute_capability_minor_nv"] = minor
    return stand_in("NVIDIA CUDA", "GeForce", **own, **reported)


INTEL = "Intel(R) OpenCL Graphics"
IRIS = stand_in(INTEL, "Iris Xe", host_unified_memory=True)
RADEON = stand_in("AMD Accelerated Parallel Processing", "gfx1100")
PROCESSOR = stand_in("Intel(R) OpenCL", "Core", type=cl.device_type.CPU, host_unified_memory=True)
APPLE = stand_in("Apple", "Apple M2", host_unified_memory=True)
INTEL_MAC = stand_in("Apple", "Intel(R) Iris(TM) Plus", vendor="Intel Inc.")
MESA = stand_in("rusticl", "Mesa Intel(R) Xe Graphics", vendor="Intel")


@pytest.fixture(autouse=True)
def no_chosen_limit(monkeypatch):
    monkeypatch.delenv("PYFUSE_LAUNCH_SECONDS", raising=False)


def test_intels_execution_units_are_counted_in_eights():
    units = [target_of(own).compute_units for own in (IRIS, INTEL_MAC, PROCESSOR, RADEON, MESA)]
    assert units == [12, 12, 96, 96, 96]


def test_every_gpu_is_taken_to_have_a_watchdog_unless_its_driver_denies_it():
    for watched in (IRIS, RADEON, APPLE, MESA, nvidia(watched=True)):
        assert target_of(watched).longest_launch == WATCHED_SECONDS
    for free in (PROCESSOR, nvidia(), stand_in("Oclgrind", "Oclgrind Simulator")):
        assert target_of(free).longest_launch == 0


def test_the_environment_overrules_the_limit_on_launches(monkeypatch):
    for text, device in (("0", IRIS), ("0.002", nvidia())):
        monkeypatch.setenv("PYFUSE_LAUNCH_SECONDS", text)
        assert target_of(device).longest_launch == float(text)
    for text in ("-1", "soon", "nan", "inf"):
        monkeypatch.setenv("PYFUSE_LAUNCH_SECONDS", text)
        with pytest.raises(ValueError, match="PYFUSE_LAUNCH_SECONDS"):
            target_of(IRIS)


def test_microsofts_layer_ranks_below_real_drivers_and_its_renderer_below_the_cpu(monkeypatch):
    layered = stand_in("OpenCLOn12", "Iris Xe", global_mem_size=2**34)
    software = stand_in("OpenCLOn12", "Microsoft Basic Render Driver")
    listed = [software, layered, PROCESSOR, IRIS, RADEON]
    monkeypatch.setattr(hardware, "load_platforms", lambda: [own.platform for own in listed])
    assert hardware.usable_hardware() == [RADEON, IRIS, layered, PROCESSOR, software]


def test_assembly_is_used_only_where_the_chip_and_the_driver_have_it():
    devices = [nvidia(8), nvidia(7), nvidia(2), nvidia(6, driver_version="375.66"), RADEON]
    chips = [nvidia(major, minor=minor) for major, minor in [(8, 0), (8, 6), (9, 0), (12, 0)]]
    assert [target_of(chip).float64_mma_rows for chip in chips] == [8, 0, 16, 0]
    found = [(own.inline_ptx, own.tensor_cores) for own in map(target_of, devices)]
    assert found == [(True, True), (True, False), *[(False, False)] * 3]


def test_subgroups_are_used_only_if_their_size_can_be_required():
    offered = ["cl_intel_subgroups", "cl_intel_subgroups cl_intel_required_subgroup_size"]
    sizes = [target_of(stand_in(INTEL, "Arc", extensions=own)).subgroup_size for own in offered]
    assert sizes == [0, 16]


def test_mesa_on_a_real_gpu_is_spared_llvmpipes_limits():
    assert (target_of(MESA).loop_limit, target_of(MESA).max_group_size) == (0, 1024)


@pytest.mark.parametrize(("device", "nanoseconds"), [(APPLE, 1000), (INTEL_MAC, 24), (IRIS, 24)])
def test_ticks_of_apples_clock_become_nanoseconds(monkeypatch, device, nanoseconds):
    monkeypatch.setattr(cl, "CommandQueue", type("Queue", (), {"__init__": lambda *_: None}))
    monkeypatch.setattr(commands.process, "drained_at_exit", set())
    clock = SimpleNamespace(queued=0, start=24, end=48)
    event = SimpleNamespace(get_info=lambda _: 0, profile=clock)
    _, start, end = commands.EventTimer(commands.Commands(device, None, "context"), event).times()
    assert end - start == pytest.approx(nanoseconds)


@pytest.mark.parametrize("elevated", [False, True])
def test_an_administrator_on_windows_is_told_why_the_cpu_runtime_is_missing(monkeypatch, elevated):
    windows = SimpleNamespace(shell32=SimpleNamespace(IsUserAnAdmin=lambda: elevated))
    monkeypatch.setattr(ctypes, "windll", windows, raising=False)
    monkeypatch.setattr(drivers, "_intel_wheel", lambda: "intelocl64.dll")
    assert ("as administrator" in drivers.installation_advice()) == elevated


def test_no_fill_reaches_two_gibibytes(monkeypatch):
    queue, fills, size = fresh_queue(), [], 2**32 + 8
    monkeypatch.setattr(cl, "enqueue_fill_buffer", lambda *given: fills.append(given[-2:]))
    queue.clear(foreign_buffer(SimpleNamespace(size=size)), size)
    assert max(length for _, length in fills) < 2**31
    assert [start for start, _ in fills] + [size] == [0] + [sum(fill) for fill in fills]


def test_a_fill_in_pieces_clears_just_what_was_asked(monkeypatch):
    monkeypatch.setattr(queue_module, "_MOST_FILLED_BYTES", 2**15)
    queue = fresh_queue()
    buffer = queue.upload(np.ones(100_010, np.uint8))
    queue.clear(buffer, 100_003)
    assert read(queue, buffer, 100_010, np.uint8).tolist() == [0] * 100_003 + [1] * 7


def test_a_gpu_that_shares_the_hosts_memory_stages_nothing(monkeypatch):
    assert [target_of(own).shares_memory for own in (IRIS, APPLE, RADEON)] == [True, True, False]
    queue, data = fresh_queue(kind="gpu", shares_memory=True), np.arange(2**21, dtype=np.float32)
    monkeypatch.setattr(queue.staging, "take", lambda _: pytest.fail("a second copy was made"))
    np.testing.assert_array_equal(read(queue, queue.upload(data), data.size), data)


def test_without_its_assembly_nvidia_gets_only_the_groups_that_it_reports():
    target = without(target_of(nvidia()), ["inline_ptx"])
    assert (target.inline_ptx, target.max_group_size) == (False, 256)


@pytest.mark.parametrize("damage", [b"", b"{", b"7", b"\xff"])
def test_a_damaged_list_of_faults_switches_every_path_off(monkeypatch, tmp_path, damage):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    file = FaultFile("key")
    assert file.load() == []
    file.save(["wide_atomics", "kind"])
    assert file.load() == ["wide_atomics"]
    file.path.write_bytes(damage)
    assert file.load() == list(FAST_PATHS)
