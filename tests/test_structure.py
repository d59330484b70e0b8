"""Rules for the source that import-linter's contracts cannot state."""

import ast
import graphlib
import re
from pathlib import Path

import grimp
import pytest

PACKAGE = Path(__file__).parent.parent / "pyfuse_cl"


def imports(*, for_annotations):
    graph = grimp.build_graph(
        "pyfuse_cl", exclude_type_checking_imports=not for_annotations, cache_dir=None
    )
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def circle_in(edges):
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_files_import_each_other_in_a_circle_at_run_time():
    edges = imports(for_annotations=False)
    assert "pyfuse_cl.handle.elementwise" in edges["pyfuse_cl.handle.array"]
    assert circle_in(edges) is None


def test_annotations_make_no_circle_except_by_naming_the_array():
    edges = imports(for_annotations=True)
    assert circle_in(edges)
    for module, imported in edges.items():
        if module.startswith("pyfuse_cl.handle."):
            imported.discard("pyfuse_cl.handle.array")
    assert circle_in(edges) is None


def attributes_used(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            yield node.attr


@pytest.mark.parametrize("field", ["_cell", "_form", "_offset", "_owns", "_selection"])
def test_only_handle_reads_the_private_fields_of_an_array(field):
    readers = [path for path in PACKAGE.rglob("*.py") if field in attributes_used(path)]
    assert {path.parent.name for path in readers} == {"handle"}


def test_arrays_are_recognised_only_by_the_function_that_settles_them():
    pattern = re.compile(r"isinstance\(\w+, Array\)|type\(\w+\) is (not )?Array\b")
    assert [path.name for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text())] == []
