"""The compiled modules are used all together or not at all, and plain Python gives the same."""

import shutil
from pathlib import Path

import pytest
import targets

from pyfuse_cl import native

PACKAGE = Path(native.__file__).parent
KINDS = """
import importlib, pyfuse_cl as pf
from pathlib import Path
names = [".".join(path.relative_to(Path(pf.__file__).parents[1]).with_suffix("").parts)
         for path in Path(pf.__file__).parent.rglob("*.pxd")]
assert (pf.asarray([1, 2], "int32") * 2 + 1).tolist() == [3, 5]
print(sorted({importlib.import_module(name).__file__.endswith(".py") for name in names}))
"""


def test_a_setting_chooses_plain_python():
    assert targets.run_python("-c", KINDS, PYFUSE_NATIVE="0") == "[True]"


def test_a_change_to_one_source_sets_every_compiled_module_aside(tmp_path):
    if not native.is_wanted():
        pytest.skip("PYFUSE_NATIVE is 0")
    targets.need(native.IN_USE, "A current build of the compiled modules")
    copy = shutil.copytree(PACKAGE, tmp_path / "pyfuse_cl")
    shutil.copytree(targets.ROOT / "templates", copy / "templates", dirs_exist_ok=True)
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{KINDS}"
    assert targets.run_python("-c", code) == "[False]"
    with (copy / "layout.py").open("a") as source:
        source.write("\n")
    assert targets.run_python("-c", code) == "[True]"
