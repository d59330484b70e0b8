"""The templates under Oclgrind's checks, on PoCL, and on rusticl, which has no float64."""

import glob
import shutil
import textwrap

import numpy as np
import pytest
import targets

import pyfuse_cl as pf

PRELUDE = """
import interpreter_cases, kernel_cases, targets
from kernel_cases import CASES
from pyfuse_cl.runtime import find_device

def check(target, names, dtype="float32"):
    device = targets.imposed(target)
    for name in names:
        if CASES[name].suits(targets.target_of(device)):
            kernel_cases.check(name, device, dtype, slice(-1, None))
    print(device.name)

def interpret(target):
    for case in interpreter_cases.CASES:
        interpreter_cases.check(case, targets.imposed(target), columns=151)
"""
FAMILIES = ["stencil", "nested-reusing-a-counter", "scan-along", "matmul", "shared-folds"]
LLVMPIPE = {"LP_CL": "1", "RUSTICL_ENABLE": "llvmpipe", "PYFUSE_DEVICE": "llvmpipe"}


def run(code, **options):
    return targets.run_python("-c", PRELUDE + textwrap.dedent(code), **options)


def oclgrind_log(code, tmp_path, *options):
    targets.need(shutil.which("oclgrind"), "Oclgrind")
    log = tmp_path / "log"
    launcher = ["oclgrind", "--data-races", "--check-api", "--log", log, *options]
    assert "Oclgrind" in run(code, launcher=launcher, PYFUSE_DEVICE="oclgrind")
    return log.read_text()


@pytest.mark.parametrize("target", ["SMALL_GPU", "CPU"])
def test_oclgrind_finds_no_race_and_no_bad_access(target, tmp_path):
    code = f"""
        slow = ("wide", "matmul-long", "matmul-8x8")
        check(targets.{target}, [name for name in CASES if not name.startswith(slow)])
    """
    assert oclgrind_log(code, tmp_path) == ""


@pytest.mark.parametrize("target", ["SMALL_GPU", "CPU"])
def test_nor_does_it_in_the_ready_made_kernels(target, tmp_path):
    code = f"""
        import numpy as np, pyfuse_cl as pf
        interpret(targets.{target})
        host, device = np.ones((90, 60), "float32"), targets.imposed(targets.{target})
        with targets.running(device, "ready"):
            x = pf.asarray(host, device=device)
            x[1:] += x[:-1].cumsum(1)
            assert pf.fft.rfft(x[:9].T @ x[:9])[0, 0].real == 60 + 16 * (1830 + 60)
        print(device.name)
    """
    # Optimised, they call intrinsics of LLVM's that it lacks.
    assert oclgrind_log(code, tmp_path, "--build-options", "-cl-opt-disable") == ""


@pytest.mark.parametrize("name", ["along", "scan-along", "matmul"])
def test_oclgrind_catches_a_dropped_barrier(name, tmp_path):
    code = f"""
        import contextlib
        from pyfuse_cl.codegen import launch
        named = launch.named
        launch.named = lambda text: named(text.replace("barrier(CLK_LOCAL_MEM_FENCE);", "", 1))
        with contextlib.suppress(AssertionError):
            check(targets.SMALL_GPU, [{name!r}])
        print(find_device(None).name)
    """
    assert "data race" in oclgrind_log(code, tmp_path)


def installed(driver):
    return glob.glob(f"/etc/OpenCL/vendors/{driver}*.icd")


@pytest.mark.parametrize("target", ["CPU", "SMALL_GPU"])
@pytest.mark.sampled(2)
def test_each_family_runs_on_pocl(target):
    targets.need(installed("pocl"), "PoCL")
    code = f"check(targets.{target}, {FAMILIES}); interpret(targets.{target})"
    assert run(code, PYFUSE_DEVICE="pocl")


def test_pocl_keeps_the_last_columns_of_a_product_of_narrow_integers():
    targets.need(installed("pocl"), "PoCL")
    code = 'for dtype in ("int8", "int16"): check(targets.CPU, ["matmul"], dtype)'
    assert run(code, PYFUSE_DEVICE="pocl")


@pytest.mark.parametrize("seed", [23, 140217], ids=["lost-store", "store-by-an-idle-item"])
@pytest.mark.sampled(2)
def test_pocl_writes_the_last_element_after_barriers_in_a_shared_kernel(seed):
    targets.need(installed("pocl"), "PoCL")
    code = f"from scripts import fuzz; fuzz.check({seed}); print(find_device(None).name)"
    assert run(code, PYFUSE_DEVICE="pocl")


def test_each_work_item_keeps_its_own_negation_past_a_barrier():
    host = np.arange(3 * 257, dtype="float32").reshape(3, 257)
    with pf.Stream(targets.imposed(targets.SMALL_GPU)), pf.profile() as profile:
        negated = -pf.asarray(host)
        found = np.asarray(negated - negated.max(1, keepdims=True))
    np.testing.assert_array_equal(found, host[:, :1] - host)
    assert profile.launches == 1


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
        native = targets.target_of(find_device(None))
        assert not native.float64
        check(native, {FAMILIES})
        check(targets.CPU, {FAMILIES})
    """
    assert "llvmpipe" in run(code, **LLVMPIPE)


def test_rusticl_chooses_rightly_between_a_byte_and_a_constant():
    targets.need(installed("rusticl"), "rusticl")
    code = """
        import pyfuse_cl as pf
        x = pf.asarray([-128, -1, 9], "int8")
        print((x // 7).tolist(), (x**127).tolist(), pf.maximum.accumulate(x).tolist())
    """
    assert run(code, **LLVMPIPE) == "[-19, -1, 1] [0, -1, 57] [-128, -1, 9]"


def test_a_loop_that_llvmpipe_cuts_short_fails_its_arrays_and_no_other():
    targets.need(installed("rusticl"), "rusticl")
    code = """
        import numpy as np, pyfuse_cl as pf, pytest
        device = targets.imposed(targets.CPU)  # Its work-items have long loops.
        kept, updated = (pf.asarray(np.ones(2**24, "int8"), device=device) for _ in range(2))
        updated += 1
        for failed in (kept + 1, updated, updated[:3] + 1, updated):
            with pytest.raises(pf.errors.DeviceError, match="65,535 loop iterations"):
                np.asarray(failed)
        print(np.asarray(kept).sum(), (kept[-3:] + 1).tolist())
    """
    assert run(code, **LLVMPIPE) == f"{2**24} [2, 2, 2]"
