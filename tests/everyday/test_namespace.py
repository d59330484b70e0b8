"""Completion and type checkers see the public names, and no others."""

import inspect
import rlcompleter
from pathlib import Path

import pytest

import pyfuse_cl as pf

ROOT = Path(__file__).parents[2]
MODULES = ["collective", "fft", "lib", "lib.stride_tricks", "linalg", "random", "special"]


def completions(prefix):
    matches = rlcompleter.Completer({"pf": pf}).attr_matches(prefix)
    return {match.removeprefix(prefix).rstrip("()") for match in matches}


def without_dunders(names):
    return {name for name in names if not name.startswith("__")}


def test_completion_offers_only_public_names():
    assert sorted(dir(pf)) == sorted({*pf.__all__, "errors", "__version__"})
    assert completions("pf.") == {"errors", *without_dunders(pf.__all__)}
    assert not {"api", "handle", "native", "stream", "annotations", "np"} & set(dir(pf))


@pytest.mark.parametrize("path", MODULES)
def test_completion_in_a_module_offers_only_its_public_names(path):
    module = eval(f"pf.{path}")
    assert completions(f"pf.{path}.") == set(dir(module)) == set(module.__all__)
    assert path == "lib" or not any(inspect.ismodule(getattr(module, n)) for n in dir(module))


def test_completion_among_the_errors_offers_only_errors():
    assert completions("pf.errors.") == without_dunders(dir(pf.errors))
    assert all(issubclass(getattr(pf.errors, n), Exception) for n in completions("pf.errors."))


def test_a_type_checker_sees_each_public_name_and_no_misspelt_one(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    names = [*pf.__all__, *[f"{path}.{n}" for path in MODULES for n in eval(f"pf.{path}").__all__]]
    program = tmp_path / "program.py"
    program.write_text(
        "from typing import assert_type\n"
        "import pyfuse_cl as pf\n"
        "from pyfuse_cl import zeros\n"
        "assert_type(pf.sum(zeros(3)), pf.Array)\n"
        "assert_type(pf.linalg.norm(pf.arcsin(pf.pi)), pf.Array)\n"
        "assert_type(pf.errors.BuildError(), pf.errors.BuildError)\n"
        "pf.nonsense  # type: ignore[attr-defined]\n"
        "pf.linalg.nonsense  # type: ignore[attr-defined]\n"
        "pf.sum(zeros(3), axes=0)  # type: ignore[call-arg]\n"
        + "".join(f"pf.{name}\n" for name in names)
    )
    monkeypatch.chdir(ROOT)  # The project's settings are strict, so a needless `ignore` fails.
    report, _, status = mypy.run([str(program)])
    assert status == 0, report
