from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hiergraph import InputError, Tagger
from hiergraph.graphs import WeightedNeighborLoader, normalized_graph
from hiergraph.inference.arguments import as_labelled
from hiergraph.inference.predictor import find_candidates
from hiergraph.layers import LCGCNConv
from hiergraph.models.registry import MODELS
from hiergraph.scoring.query import Query
from tests.pretend_device import DEVICE, pretend_device
from tests.toy import QUICK, TAXONOMY, toy_corpus

TEST = toy_corpus(40, seed=2)
KNOWN = [labels[: row % 2] for row, labels in enumerate(TEST.labels)]
SETTINGS = [
    *((model, {}) for model in MODELS),
    ("hybrid", {"graph": True}),
    ("hvhmc", {"variant": "neg", "fan_out": None}),
    ("hector", {"label_graph": True}),
]


def test_the_pretended_device_catches_a_stray_tensor_and_a_transfer():
    with pretend_device() as transfers:
        there = torch.ones(2).to(DEVICE)
        with pytest.raises(RuntimeError, match="stray CPU tensor"):
            there + torch.ones(2)
        assert (there * 2).cpu().tolist() == [2, 2]
    assert transfers == [2]


@pytest.mark.parametrize(("model", "settings"), SETTINGS, ids=str)
def test_a_step_and_a_search_stay_on_the_device(model, settings, monkeypatch):
    examples, entry = as_labelled(TAXONOMY, toy_corpus(60), limits=[2, 3] * 30), MODELS[model]
    config = entry.config_type.resolve(QUICK[model] | settings | {"embedding_rate": None})
    monkeypatch.setattr("hiergraph.devices.check_device", str)

    def prepared(device):
        torch.manual_seed(0)
        module = resolve_name(entry.training_module)(TAXONOMY, config, examples, str(device)).to(device).eval()
        with torch.no_grad():
            scorer = module.build(module.export_weights())
        return module, find_candidates(scorer, TEST.texts, Query.given(TAXONOMY.encode(KNOWN)))

    expected = prepared("cpu")[1]
    with pretend_device() as transfers:
        module, candidates = prepared(DEVICE)
        transfers.clear()
        loss = module.train()(np.arange(32))
        loss.backward()
        assert not transfers
        assert loss.cpu().isfinite()
    assert candidates.columns.tolist() == expected.columns.tolist()
    np.testing.assert_allclose(candidates.features, expected.features, atol=0.02)


def test_running_out_of_memory_gets_advice(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("hiergraph.models.hybrid.train.HybridModule.forward", full)
    with pytest.raises(InputError, match=r"ran out of memory; lower the setting batch_size .now 256"):
        Tagger(TAXONOMY).fit(TEST)


@pytest.mark.cuda
def test_the_convolution_and_the_loader_equal_the_cpus():
    graph, conv, x = normalized_graph(TAXONOMY.to_heterodata()), LCGCNConv(8, 8), torch.randn(len(TAXONOMY), 8)
    results = []
    for device in ("cpu", "cuda"):
        batch = WeightedNeighborLoader(graph.to(device), [-1])(torch.tensor([4, 2], device=device))
        nodes = x.to(device)[batch.n_id].requires_grad_()
        out = conv.to(device)(nodes, batch.edge_index, batch.edge_weight)
        results.append((out, *torch.autograd.grad(out.square().sum(), nodes)))
    assert_close(*results, check_device=False)


@pytest.mark.cuda
@pytest.mark.parametrize(("model", "settings"), SETTINGS, ids=str)
def test_a_model_from_a_gpu_gives_the_same_answers_on_the_cpu(tmp_path, model, settings):
    tagger = Tagger(TAXONOMY, model=model, config=QUICK[model] | settings, device="cuda")
    assert tagger.fit(toy_corpus(400), validation=toy_corpus(150, seed=1)).score(TEST) > 0.8
    tagger.save(tmp_path)
    here = Tagger.load(tmp_path, device="cpu").suggest(TEST, KNOWN, top_k=3)
    for ours, theirs in zip(here, tagger.suggest(TEST, KNOWN, top_k=3), strict=True):
        assert sorted(ours["scores"].values()) == pytest.approx(sorted(theirs["scores"].values()), abs=2e-3)
