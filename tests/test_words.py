"""The source keeps to plain words: each name is defined once, and each public one is explained."""

import ast
from collections import Counter
from pathlib import Path

import hpctui

MODULES = {path: ast.parse(path.read_text()) for path in Path(hpctui.__file__).parent.rglob("*.py")}
DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_module_and_every_public_class_and_function_has_a_docstring():
    public = (
        (path, node)
        for path, tree in MODULES.items()
        # Of a function's overloads, the last has the body.
        for node in [tree, *{each.name: each for each in tree.body if isinstance(each, DEFINITIONS)}.values()]
        if not getattr(node, "name", "").startswith("_")
    )
    assert [f"{path.name}:{getattr(node, 'name', '')}" for path, node in public if not ast.get_docstring(node)] == []
