"""The built-in corpus: docstrings of the installed libraries, labelled by package and subpackage."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset, seeded_split
from hiergraph.taxonomy import Label, Taxonomy

_PACKAGES = ("networkx", "scipy", "sklearn", "torch_geometric")
_LEVELS, _FEWEST_DOCUMENTS, _FEWEST_WORDS, _MOST_WORDS = 3, 25, 15, 150
# Examples and cross-references spell out the package's name.
_GIVEAWAY = re.compile(r"^\s*(>>>|Examples?:?$|See Also|References|\.\. code-block)", re.MULTILINE)


def read_docstrings(packages: Sequence[str] = _PACKAGES) -> Dataset:
    """Build a dataset from the packages' docstrings. A subpackage with few is merged into its parent."""
    paths = {text: path for package in packages for path, text in _docstrings(package)}
    counts = Counter(path[:depth] for path in paths.values() for depth in range(1, len(path) + 1))
    kept = {path for path, count in counts.items() if count >= _FEWEST_DOCUMENTS or len(path) == 1}
    taxonomy = Taxonomy(Label(".".join(path), path[-1], (".".join(path[:-1]),) if path[1:] else ()) for path in kept)
    labels = [[".".join(max(kept & {path[:1], path[:2], path}))] for path in paths.values()]
    return seeded_split(Corpus(taxonomy, texts=list(paths), labels=labels), 0.1, 0.1)


def _docstrings(package: str) -> Iterator[tuple[tuple[str, ...], str]]:
    spec = find_spec(package)
    for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
        for file in sorted(folder.rglob("*.py")):
            parts = file.relative_to(folder).parent.parts
            if {"tests", "externals", "_external", "_lib"}.isdisjoint(parts):
                path = (package, *(part for part in parts if not part.startswith("_")))[:_LEVELS]
                yield from ((path, text) for text in _texts(file))


def _texts(file: Path) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):  # about other people's escape sequences
        nodes = ast.parse(file.read_bytes()).body
    for node in nodes:  # grows by each class's members
        if isinstance(node, ast.ClassDef):
            nodes.extend(node.body)
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            words = _GIVEAWAY.split(ast.get_docstring(node) or "")[0].split()
            if len(words) >= _FEWEST_WORDS:
                yield " ".join(words[:_MOST_WORDS])
