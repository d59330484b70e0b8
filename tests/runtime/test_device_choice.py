import copy
import dataclasses
from types import SimpleNamespace

import pyopencl as cl
import pytest
from runtime_support import output_of, start_python

from pyfuse_cl.runtime import devices, find_device, hardware, queue_of, with_target


def test_text_selects_by_kind_position_or_part_of_a_name():
    best = devices()[0]
    for text in (best.kind, best.kind.upper(), f"{best.kind}:0", best.name, best.name[1:].upper()):
        assert find_device(text) is best
    of_kind = [device for device in devices() if device.kind == best.kind]
    assert find_device(f"{best.kind}:{len(of_kind) - 1}") is of_kind[-1]


@pytest.mark.parametrize("text", ["no such device", "cpu:99", "gpu:-1", ""])
def test_unknown_text_lists_the_devices(text):
    with pytest.raises(ValueError, match="matches no device") as caught:
        find_device(text)
    assert devices()[0].name in str(caught.value)


def test_other_types_are_refused():
    with pytest.raises(TypeError, match="not int"):
        find_device(0)


def test_the_environment_sets_the_default(monkeypatch):
    monkeypatch.delenv("PYFUSE_DEVICE", raising=False)
    assert find_device(None) is devices()[0]
    monkeypatch.setenv("PYFUSE_DEVICE", devices()[-1].name)
    assert find_device(None).name == devices()[-1].name
    monkeypatch.setenv("PYFUSE_DEVICE", "no such device")
    with pytest.raises(ValueError, match="PYFUSE_DEVICE"):
        find_device(None)


def test_a_device_shows_only_its_name_and_kind():
    device = devices()[0]
    assert [name for name in dir(device) if not name.startswith("_")] == ["kind", "name"]
    assert copy.deepcopy(device) == device


def test_an_imposed_target_makes_a_distinct_device():
    device = find_device(None)
    target = dataclasses.replace(queue_of(device).target, argument_bytes=256)
    other = with_target(device, target)
    assert other != device
    assert queue_of(other) is queue_of(other) is not queue_of(device)
    assert (queue_of(other).target, queue_of(other).device) == (target, other)


def mock_platform(name, *described):
    platform = SimpleNamespace(name=name)
    platform.get_devices = lambda: [
        SimpleNamespace(
            platform=platform,
            name=device_name,
            type=kind,
            host_unified_memory=device_name != "card",
            opencl_c_version=f"OpenCL C {version}",
            available=True,
            compiler_available=True,
            endian_little=True,
            global_mem_size=2**32,
            max_compute_units=8,
        )
        for device_name, kind, version in described
    ]
    return platform


def test_devices_are_ranked_and_a_driver_registered_twice_counts_once(monkeypatch):
    gpu, cpu = cl.device_type.GPU, cl.device_type.CPU
    pocl = mock_platform("Portable Computing Language", ("pocl", cpu, "1.2"))
    platforms = [
        pocl,
        pocl,
        mock_platform("Clover", ("too old", gpu, "1.1")),
        mock_platform("Intel(R) OpenCL", ("intel", cpu, "3.0"), ("integrated", gpu, "3.0")),
        mock_platform("NVIDIA CUDA", ("card", gpu, "1.2"), ("card", gpu, "1.2")),
    ]
    monkeypatch.setattr(hardware, "load_platforms", lambda: platforms)
    names = [device.name for device in hardware.usable_hardware()]
    assert names == ["card", "card", "integrated", "intel", "pocl"]


def test_with_no_driver_the_error_says_what_to_install(tmp_path):
    script = """
        from pyfuse_cl.errors import NoDeviceError
        from pyfuse_cl.runtime import drivers
        drivers._intel_wheel = lambda: None
        try:
            find_device(None)
        except NoDeviceError as error:
            print(error)
        assert os.environ["OCL_ICD_FILENAMES"] == ""
    """
    message = output_of(start_python(script, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES=""))
    assert "No OpenCL 1.2 device" in message
    assert "pocl" in message
