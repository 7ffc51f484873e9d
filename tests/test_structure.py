"""The source keeps the shape that docs/development.md describes."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import fairicl

SOURCE = Path(fairicl.__file__).parent
MODULES = {
    str(file.relative_to(SOURCE)): ast.parse(file.read_text("utf-8"))
    for file in sorted(SOURCE.rglob("*.py"))
}
DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def test_no_imports_form_a_circle():
    graph = grimp.build_graph("fairicl", cache_dir=None)
    needs = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # The top package only offers names from below, lazily.
    del needs["fairicl"]
    # This raises CycleError, with the circle, if there is one.
    assert set(TopologicalSorter(needs).static_order()) >= set(needs)


def test_no_type_name_is_defined_twice():
    def public_types(module):
        for node in module.body:
            if isinstance(node, ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                yield node.targets[0].id

    names = Counter(name for module in MODULES.values() for name in public_types(module))
    repeated = [name for name, count in names.items() if count > 1]
    assert [name for name in repeated if name[0].isupper() and not name.isupper()] == []


@pytest.mark.parametrize("package", ["experiment", "results", "comparison", "reporting", "sweep"])
def test_shared_code_names_neither_swaps_nor_twins(package):
    files = [file for file in (SOURCE / package).rglob("*") if file.suffix in (".py", ".html")]
    naming = [file.name for file in files if re.search(r"(?i)swap|twin", file.read_text("utf-8"))]
    assert files and naming == []


def test_every_public_definition_has_a_docstring():
    def undocumented(parent, path):
        for node in parent.body:
            if not isinstance(node, DEFINITIONS) or node.name.startswith("_"):
                continue
            is_overload = any(ast.unparse(mark) == "overload" for mark in node.decorator_list)
            if not (ast.get_docstring(node) or is_overload):
                yield f"{path}:{node.name}"
            if isinstance(node, ast.ClassDef):
                yield from undocumented(node, f"{path}:{node.name}")

    missing = [path for path, module in MODULES.items() if not ast.get_docstring(module)]
    missing += [name for path, module in MODULES.items() for name in undocumented(module, path)]
    assert missing == []
