"""No imports form a circle, and a type's name leads to one definition."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import fairicl


def test_no_imports_form_a_circle():
    graph = grimp.build_graph("fairicl", cache_dir=None)
    needs = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # The top package only offers names from below, lazily.
    del needs["fairicl"]
    order = list(TopologicalSorter(needs).static_order())
    assert len(order) > 200


def test_no_type_name_is_defined_twice():
    def public_types(file):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                yield node.targets[0].id

    files = Path(fairicl.__file__).parent.rglob("*.py")
    names = Counter(name for file in files for name in public_types(file))
    assert [
        n for n, count in names.items() if count > 1 and n[0].isupper() and not n.isupper()
    ] == []
