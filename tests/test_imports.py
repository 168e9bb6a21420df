"""Lazy imports."""

import ast
from pathlib import Path

import dprep

FUNCTIONS = ast.FunctionDef, ast.Lambda


def test_no_function_that_is_pickled_by_value_names_a_lazy_import():
    lazy_anywhere, found = set(), set()
    for path in Path(dprep.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text())
        imports = (node.names for node in tree.body if getattr(node, "is_lazy", False))
        lazy = {(name.asname or name.name).split(".")[0] for names in imports for name in names}
        nested = {*within(outer, FUNCTIONS) for outer in within(tree, FUNCTIONS)}
        for function in nested.union(within(tree, ast.Lambda)):
            found |= {(path.name, n.id) for n in within(function, ast.Name) if n.id in lazy}
        lazy_anywhere |= lazy
    assert "numba" in lazy_anywhere and not found


def within(node, kinds):
    return [each for each in ast.walk(node) if isinstance(each, kinds) and each is not node]
