"""The templates under Oclgrind's checks, on PoCL, and on rusticl, which has no float64."""

import glob
import shutil
import textwrap

import pytest
import targets

PRELUDE = """
import dataclasses, kernel_cases, targets
from kernel_cases import CASES
from pyfuse_cl.runtime import find_device

def check(target, names, dtype="float32"):
    device = targets.imposed(target)
    for name in names:
        if CASES[name].suits(targets.target_of(device)):
            kernel_cases.check(name, device, dtype, slice(-1, None))
    print(device.name)
"""
FAMILIES = ["stencil", "nested-reusing-a-counter", "scan-along", "matmul", "shared-folds"]
LLVMPIPE = {"LP_CL": "1", "RUSTICL_ENABLE": "llvmpipe", "PYFUSE_DEVICE": "llvmpipe"}


def run(code, **options):
    return targets.run_python("-c", PRELUDE + textwrap.dedent(code), **options)


def oclgrind_log(code, tmp_path):
    targets.need(shutil.which("oclgrind"), "Oclgrind")
    log = tmp_path / "log"
    launcher = ["oclgrind", "--data-races", "--check-api", "--log", log]
    assert "Oclgrind" in run(code, launcher=launcher, PYFUSE_DEVICE="oclgrind")
    return log.read_text()


@pytest.mark.parametrize("target", ["SMALL_GPU", "CPU"])
def test_oclgrind_finds_no_race_and_no_bad_access(target, tmp_path):
    code = f"""
        slow = ("wide", "matmul-long", "matmul-8x8")
        check(targets.{target}, [name for name in CASES if not name.startswith(slow)])
    """
    assert oclgrind_log(code, tmp_path) == ""


@pytest.mark.parametrize("name", ["along", "scan-along", "matmul"])
def test_oclgrind_catches_a_dropped_barrier(name, tmp_path):
    code = f"""
        import contextlib
        from pyfuse_cl.codegen import launch
        named = launch._named
        launch._named = lambda text: named(text.replace("barrier(CLK_LOCAL_MEM_FENCE);", "", 1))
        with contextlib.suppress(AssertionError):
            check(targets.SMALL_GPU, [{name!r}])
        print(find_device(None).name)
    """
    assert "data race" in oclgrind_log(code, tmp_path)


def installed(driver):
    return glob.glob(f"/etc/OpenCL/vendors/{driver}*.icd")


@pytest.mark.parametrize("target", ["SMALL_GPU", "CPU"])
def test_each_family_runs_on_pocl(target):
    targets.need(installed("pocl"), "PoCL")
    assert run(f"check(targets.{target}, {FAMILIES})", PYFUSE_DEVICE="pocl")


def test_pocl_keeps_the_last_columns_of_a_product_of_narrow_integers():
    targets.need(installed("pocl"), "PoCL")
    code = 'for dtype in ("int8", "int16"): check(targets.CPU, ["matmul"], dtype)'
    assert run(code, PYFUSE_DEVICE="pocl")


def test_pocl_writes_the_last_element_after_barriers_in_a_shared_kernel():
    targets.need(installed("pocl"), "PoCL")
    code = "from scripts import fuzz; fuzz.check(23); print(find_device(None).name)"
    assert run(code, PYFUSE_DEVICE="pocl")


def test_tanh_saturates_where_the_built_in_stops_short_of_one():
    targets.need(installed("pocl"), "PoCL")
    code = """
        import pyfuse_cl as pf
        with pf.Stream(targets.imposed(targets.SMALL_GPU)):
            print(pf.tanh(pf.asarray([11, -100, float("inf"), float("nan")], "float32")).tolist())
    """
    assert run(code, PYFUSE_DEVICE="pocl").strip() == "[1.0, -1.0, 1.0, nan]"


def test_each_family_runs_on_rusticl_without_float64():
    targets.need(installed("rusticl"), "rusticl")
    code = f"""
        import pyfuse_cl as pf
        pf.asarray([1])  # First use warns, and in `check` a warning is an error.
        native = targets.target_of(find_device(None))
        assert not native.float64
        check(native, {FAMILIES})
        check(dataclasses.replace(targets.SMALL_GPU, max_group_size=32), {FAMILIES})
    """
    assert "llvmpipe" in run(code, **LLVMPIPE)


def test_llvmpipe_warns_once_that_it_cuts_long_loops_short():
    targets.need(installed("rusticl"), "rusticl")
    code = """
        import warnings, pyfuse_cl as pf
        with warnings.catch_warnings(record=True, action="always") as caught:
            pf.asarray([1]), pf.asarray([2])
        print(*(warning.message for warning in caught))
    """
    assert run(code, **LLVMPIPE).count("65,535 iterations") == 1
