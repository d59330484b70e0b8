"""Loading the OpenCL drivers, and saying what to install when there are none."""

import ctypes
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

import pyopencl as cl

_LOADER_VARIABLE = "OCL_ICD_FILENAMES"


def load_platforms() -> list[cl.Platform]:
    """Every platform, including those that are installed but not registered with the loader."""
    original = os.environ.get(_LOADER_VARIABLE)
    libraries = [name for name in (original, _intel_wheel(), _unregistered_nvidia()) if name]
    # The loader reads the variable once, and aborts the process if it is empty.
    _set_loader_variable(os.pathsep.join(libraries) or None)
    try:
        return list(cl.get_platforms())
    except cl.Error:
        return []
    finally:
        _set_loader_variable(original)


def installation_advice() -> str:
    """What would give this machine an OpenCL device."""
    advice = []
    if sys.platform == "linux":
        advice += _linux_advice()
    elif sys.platform == "darwin":
        advice.append("macOS includes OpenCL, but not in most virtual machines.")
    else:
        advice.append("For a GPU: install its maker's graphics driver, which includes OpenCL.")
    if _is_elevated() and _intel_wheel():
        advice.append(
            "For the CPU: Intel's runtime is installed, but Windows hides it from a process that "
            "runs as administrator. Use an ordinary shell."
        )
    elif platform.machine().lower() in ("x86_64", "amd64") and sys.platform != "darwin":
        advice.append("For the CPU: pip install intel-opencl-rt intel-cmplr-lib-rt")
    advice.append(f"For the CPU, open source: {_pocl_command()}")
    return "\n".join(f"  {line}" for line in advice)


def _is_elevated() -> bool:
    """On Windows, the loader then ignores every environment variable."""
    windows = getattr(ctypes, "windll", None)
    return bool(windows and windows.shell32.IsUserAnAdmin())


def _set_loader_variable(value: str | None) -> None:
    if value is None:
        os.environ.pop(_LOADER_VARIABLE, None)
    else:
        os.environ[_LOADER_VARIABLE] = value


def _intel_wheel() -> str | None:
    """The library of Intel's pip runtime, whose own registration names a path that is not there."""
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    for file in files:
        if file.name in ("libintelocl.so", "intelocl64.dll"):
            return str(Path(file.locate()).resolve())
    return None


def _unregistered_nvidia() -> str | None:
    """Containers get NVIDIA's library from the host, but usually not the file that registers it."""
    if "OCL_ICD_VENDORS" in os.environ or not os.path.exists("/dev/nvidiactl"):
        return None
    registered = any(Path("/etc/OpenCL/vendors").glob("*nvidia*.icd"))
    return None if registered else "libnvidia-opencl.so.1"


def _linux_advice() -> list[str]:
    by_pci_vendor = {
        "0x10de": "For the NVIDIA GPU: install NVIDIA's driver, with its libnvidia-opencl.so.1.",
        "0x1002": "For the AMD GPU: install ROCm's OpenCL runtime (rocm-opencl-runtime).",
        "0x8086": "For the Intel GPU: install Intel's compute runtime (intel-opencl-icd).",
    }
    try:
        present = {
            path.read_text().strip() for path in Path("/sys/class/drm").glob("card*/device/vendor")
        }
    except OSError:
        present = set()
    found = [line for vendor, line in by_pci_vendor.items() if vendor in present]
    return found or ["For a GPU: install its maker's OpenCL driver."]


def _pocl_command() -> str:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    families = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    commands = {
        "debian": "sudo apt install pocl-opencl-icd",
        "fedora": "sudo dnf install pocl",
        "arch": "sudo pacman -S pocl",
    }
    return next(
        (command for family, command in commands.items() if family in families),
        "conda install -c conda-forge pocl",
    )
