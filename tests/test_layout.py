import ast

import pytest

from tests.toy import ROOT

ORDER = [
    "errors",
    "batching",
    "native",
    "processes",
    "io",
    "lookup",
    "taxonomy",
    "corpus",
    "metrics",
    "text",
    "graphs",
    "datasets",
    "layers",
    "models",
    "decision",
    "training",
    "arguments",
    "storage",
    "tagger",
    "review",
    "cli",
    "__main__",
]
PUBLIC = {"Corpus": "corpus", "InputError": "errors", "Tagger": "tagger", "Taxonomy": "taxonomy"}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "hiergraph":
            yield from (PUBLIC.get(alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("hiergraph."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize(
    "part",
    [
        path.stem
        for path in sorted((ROOT / "hiergraph").iterdir())
        if path.stem not in ("__init__", "__pycache__", "py")
    ],
)
def test_imports_run_one_way(part):
    files = [*ROOT.glob(f"hiergraph/{part}.py"), *ROOT.glob(f"hiergraph/{part}/**/*.py")]
    allowed = {"layers"} if part == "layers" else set(ORDER[: ORDER.index(part) + 1])
    assert {each for file in files for each in imported_parts(file)} <= allowed
