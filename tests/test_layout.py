"""The order of imports, and who may touch Ultralytics' private names. Ruff's SLF001 holds the rest of that rule."""

import ast
import inspect
import re
import sys
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name
from support import declared

PACKAGE = Path(__file__).parents[1] / "ultralytics_aero"
# A part imports only from itself and from later lines.
ORDER = [
    "cli",
    "quickstart",
    "plugin",
    "surveying pruning",
    "benchmarking",
    "adapter",
    "export",
    "train",
    "infer",
    "runtime",
    "metrics",
    "labels",
    "images",
    "nn",
    "arguments extras",
    "errors offline shipped __version__",
]
RANKS = {part: rank for rank, line in enumerate(ORDER) for part in line.split()}
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
    for file in PACKAGE.rglob("*.py")
    if file != PACKAGE / "__init__.py"
}


def imported(module):
    """Yield the full name of everything that a module imports, also within functions."""
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    return [(module, name.split(".")) for module in FILES for name in imported(module)]


def test_imports_point_only_down_the_list(imports):
    pairs = {(module, name[1]) for module, name in imports if name[0] == PACKAGE.name and name[1:]}
    own = {module: module.split(".")[1] for module in FILES}
    assert [(m, part) for m, part in pairs if part != own[m] and RANKS.get(part, -1) <= RANKS[own[m]]] == []


def test_only_the_plugin_and_the_adapter_patch_temporarily(imports):
    users = {module.split(".")[1] for module, name in imports if name[:3] == [PACKAGE.name, "adapter", "patches"]}
    assert users <= {"adapter", "plugin"}


def test_no_class_elsewhere_uses_a_private_name_that_it_inherits_from_ultralytics():
    checked = set()
    for module in (m for m in FILES if not re.search(r"\.(adapter|plugin|__init__|openvino)\b", m)):
        for _, cls in inspect.getmembers(import_module(module), inspect.isclass):
            bases = [base for base in cls.__mro__ if base.__module__.startswith("ultralytics.")]
            if cls.__module__ == module and bases:
                checked.add(cls.__name__)
                theirs = {name for base in bases for name in vars(base)}
                assert not theirs & set(re.findall(r"(?:\.|def )(_[a-z]\w*)", inspect.getsource(cls))), cls
    assert {"AeroDecoder", "AeroModel"} <= checked


def test_everything_that_is_imported_is_declared(imports):
    outside = {name[0] for _, name in imports} - sys.stdlib_module_names - {PACKAGE.name}
    providers, wanted = packages_distributions(), {canonicalize_name(needed.name) for needed in declared()}
    installed = outside & providers.keys()
    assert {"PIL", "cv2", "yaml"} <= installed
    assert [name for name in installed if not wanted & set(map(canonicalize_name, providers[name]))] == []
