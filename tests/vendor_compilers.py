"""Intel's and AMD's GPU compilers, which need no GPU, and what they say that each kernel takes."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

OPTIONS = ["-cl-std=CL1.2", "-w", "-cl-fp32-correctly-rounded-divide-sqrt"]  # as at run time
CHIPS = {
    "amd-cdna": "gfx90a",
    "amd-rdna": "gfx1030",
    "intel-arc": "dg2-g10",
    "intel-integrated": "tgllp",
}
"""For each of those in `targets.TARGETS`."""


class Usage(NamedTuple):
    registers: int  # vector registers. Intel gives every kernel the same number
    spilled: int  # by the compiler's own count
    private_bytes: int  # of memory for each work-item's spills and indexed arrays
    local_bytes: int
    simd: int


class CompileError(Exception):
    pass


def _amd_libraries():
    return next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)


def missing(name):
    """The Debian packages that this record's compiler lacks, if any."""
    if name.startswith("intel"):
        return None if shutil.which("ocloc") else "intel-opencl-icd"
    return None if shutil.which("clang-19") and _amd_libraries() else "clang-19, rocm-device-libs"


def usage(name, sources):
    """Compiles kernels, given as a text for each name. As at run time, an interpreter is alone."""
    programs, found = {}, {}
    for kernel, text in sources.items():
        programs.setdefault(kernel if kernel.startswith("interpreter") else "", []).append(text)
    for texts in programs.values():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernels.cl").write_text("\n".join(texts))
            found |= (_intel if name.startswith("intel") else _amd)(CHIPS[name], Path(folder))
    return {kernel: found[kernel] for kernel in sources}


def _output(command, folder):
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if built.returncode:
        raise CompileError(f"status {built.returncode}\n{built.stdout}{built.stderr}")
    return (folder / "built").read_bytes().decode("latin-1"), built.stdout


def _number(field, text):
    return int(re.search(rf"\b{field}: +(\d+)", text)[1])


def _intel(chip, folder):
    command = ["ocloc", "compile", "-file", "kernels.cl", "-device", chip, "--format", "zebin"]
    command += ["-output", "built", "-output_no_suffix", "-options", " ".join(OPTIONS)]
    binary, log = _output(command, folder)
    spills = dict(re.findall(r"kernel (\w+) +compiled SIMD\d+ .* spilled around (\d+)", log))
    notes = binary.partition("\nkernels:\n")[2]
    found = {}
    for entry in re.split(r"^\S", notes, maxsplit=1, flags=re.M)[0].split("  - name:")[1:]:
        buffers = re.findall(r"usage: +(\w+)\s+size: +(\d+)", entry)
        kernel, simd = entry.split()[0], _number("simd_size", entry)
        found[kernel] = Usage(
            registers=_number("grf_count", entry),
            spilled=int(spills.get(kernel, 0)),
            private_bytes=sum(
                int(n) // (1 if use == "private_space" else simd) for use, n in buffers
            ),
            local_bytes=_number("slm_size", entry) if "slm_size" in entry else 0,
            simd=simd,
        )
    return found


def _amd(chip, folder):
    command = ["clang-19", "-O3", *OPTIONS, "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-S"]
    command += [f"--rocm-device-lib-path={_amd_libraries()}", "-o", "built", "kernels.cl"]
    notes = _output(command, folder)[0].partition("\namdhsa.kernels:")[2]
    return {
        re.search(r"\.symbol: +(\w+)", entry)[1]: Usage(
            registers=_number("vgpr_count", entry),
            spilled=_number("vgpr_spill_count", entry),
            private_bytes=_number("private_segment_fixed_size", entry),
            local_bytes=_number("group_segment_fixed_size", entry),
            simd=_number("wavefront_size", entry),
        )
        for entry in notes.partition("\namdhsa.")[0].split("\n  - ")[1:]
    }
