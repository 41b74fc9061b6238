import doctest
from importlib import import_module

import pytest
from torch import nn

from hiergraph import layers
from tests.toy import ROOT

MODULES_WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted((ROOT / "hiergraph").rglob("*.py"))
    if any(line.strip().startswith(">>> ") for line in file.read_text(encoding="utf-8").splitlines())
]
LAYERS = [name for name in layers.__all__ if nn.Module in getattr(getattr(layers, name), "__mro__", ())]


def test_examples_and_layers_are_found():
    # Pytest would only skip the tests below if their lists were empty.
    assert "hiergraph.taxonomy" in MODULES_WITH_EXAMPLES
    assert "LCGCNConv" in LAYERS


@pytest.mark.parametrize("module", MODULES_WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(module), verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("name", LAYERS)
def test_layer_links_its_paper(name):
    assert "](https://" in getattr(layers, name).__doc__
