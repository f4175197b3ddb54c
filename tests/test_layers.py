"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["errors", "words", "threads", "processes"],
    ["settings", "progress"],
    ["study", "datasets"],
    ["cluster"],
    ["methods"],
    ["extraction", "evaluation"],
    ["papers"],
    ["recognition"],
    ["report"],
    ["experiments"],
    ["api"],
    ["cli"],
    ["__init__", "__main__"],
]
"""Each may import only from the lines above its own."""


def imports(root):
    """Each module under a source root, with all that it imports, lazily or not."""
    files = {
        ".".join(file.relative_to(ROOT / root).with_suffix("").parts): file
        for file in (ROOT / root).rglob("*.py")
    }
    for module, file in files.items():
        found = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                above = module.split(".")[: -node.level] if node.level else []
                base = ".".join([*above, *filter(None, [node.module])])
                names = (f"{base}.{alias.name}" for alias in node.names)
                found |= {name if name in files else base for name in names}
        yield (
            module,
            {f"{name}.__init__" if f"{name}.__init__" in files else name for name in found},
        )


def test_each_package_imports_only_those_below_it():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    for module, imported in imports("pipeline"):
        own = module.split(".")[1]
        others = {name.split(".")[1] for name in imported if name.startswith("facesphere.")}
        # The package itself holds the version, and imports nothing until it is asked.
        assert [n for n in others - {own, "__init__"} if level[n] >= level[own]] == [], module


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: found - {"facesphere.__init__"} for name, found in imports("pipeline")}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)


def test_the_numerics_know_nothing_of_the_pipeline():
    unwanted = {"facesphere", "dask", "distributed", "zarr", "rich", "pydantic"}
    for module, imported in imports("tasks"):
        assert not {name.partition(".")[0] for name in imported} & unwanted, module


def test_scripts_that_no_test_runs_import_names_that_exist():
    for folder in ("tests/benchmarks", "docs", "deploy"):
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                if isinstance(node, ast.ImportFrom) and "facesphere" in (node.module or ""):
                    names = [alias.name for alias in node.names]
                    module = __import__(node.module, fromlist=names)
                    assert [name for name in names if not hasattr(module, name)] == [], file
