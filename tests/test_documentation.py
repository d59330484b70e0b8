"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import numpy as np
import pytest

import pyfuse_cl as pf
from benchmarks import page as benchmark_page
from pyfuse_cl.scipy.coverage import COVERED

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_each_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("activations.npy", np.linspace(-2, 2, 100, dtype=np.float32))
    names = {"np": np, "pf": pf, "__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, str(page), "exec"), names)
    arrays = [value for value in names.values() if isinstance(value, pf.Array)]
    assert all(np.asarray(array).shape == array.shape for array in arrays)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_reference_has_every_public_name_that_numpy_lacks():
    reference = (ROOT / "docs" / "api.md").read_text()
    own = [name for name in pf.__all__ if not hasattr(np, name)]
    for name in (*own, *pf.special.__all__, *pf.collective.__all__):
        assert re.search(rf"`{name}[`(]", reference), name


def test_the_scipy_page_has_every_covered_name():
    page = (ROOT / "docs" / "scipy.md").read_text()
    names = {name for own in COVERED.values() for name in own} | set(pf.scipy.special.__all__)
    assert [x for x in names - set(pf.special.__all__) if f"`{x}`" not in page] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_the_benchmark_page_shows_the_stored_results():
    text = (ROOT / "docs" / "benchmarks.md").read_text()
    assert benchmark_page.filled(text) == text


def test_the_architecture_page_names_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    paths = set(re.findall(r"`(\w+/[\w/]+\.(?:py|mako))`", page))
    assert len(paths) > 30
    assert [
        p for p in paths if not ((ROOT / p).exists() or (ROOT / "pyfuse_cl" / p).exists())
    ] == []
