from importlib import import_module
from pkgutil import resolve_name
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hiergraph import InputError, Tagger
from hiergraph.experts.expert import CommonInputs
from hiergraph.graphs import WeightedNeighborLoader, normalized_graph
from hiergraph.inference.arguments import as_labelled
from hiergraph.inference.batches import find_candidates
from hiergraph.layers import LCGCNConv
from hiergraph.models.registry import MODELS
from hiergraph.nn import processes
from hiergraph.scoring.query import Query
from hiergraph.training.optimizer import Optimizers
from tests.pretend_device import DEVICE, Far, pretend_device
from tests.toy import QUICK, TAXONOMY, toy_corpus

TEST = toy_corpus(40, seed=2)
KNOWN = [labels[: row % 2] for row, labels in enumerate(TEST.labels)]
SETTINGS = [
    *((model, {}) for model in MODELS),
    ("hybrid", {"graph": True}),
    ("hvhmc", {"variant": "neg", "fan_out": None}),
    ("hector", {"label_graph": True, "norm_first": False, "beam_per_prefix": True}),
]


def test_the_pretended_device_catches_a_stray_tensor_and_a_transfer():
    with pretend_device() as record:
        there = torch.ones(2).to(DEVICE)
        with pytest.raises(RuntimeError, match="stray CPU tensor"):
            there + torch.ones(2)
        assert (there * 2).cpu().tolist() == [2, 2]
    assert (record.transfers, record.uploads) == ([2], 1)


@pytest.mark.parametrize(("model", "settings"), SETTINGS, ids=str)
def test_a_step_and_a_search_stay_on_the_device(model, settings, monkeypatch):
    examples, entry = as_labelled(TAXONOMY, toy_corpus(60), limits=[2, 3] * 30), MODELS[model]
    config = entry.config_type.resolve(QUICK[model] | settings)
    monkeypatch.setattr("hiergraph.devices.check_device", str)

    def prepared(device):
        torch.manual_seed(0)
        module = (
            resolve_name(entry.training_module)(TAXONOMY, config, examples, str(device), CommonInputs())
            .to(device)
            .eval()
        )
        with torch.no_grad():
            scorer = module.build(module.export_weights())
        return module, find_candidates(scorer, TEST.texts, Query.given(TAXONOMY.encode(KNOWN)))

    expected = prepared("cpu")[1]
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_, **__: None)
    with pretend_device() as record:
        module, candidates = prepared(DEVICE)
        optimizers, losses = Optimizers(module, config), []
        for _ in range(2):
            record.transfers, record.uploads = [], 0
            losses.append(module.train()(np.arange(32)))
            losses[-1].backward()
            optimizers.step(0.2)
        assert (record.transfers, record.uploads) == ([], 1)
        assert all(loss.cpu().isfinite() for loss in losses)
    assert candidates.columns.tolist() == expected.columns.tolist()
    np.testing.assert_allclose(candidates.features, expected.features, atol=0.02)


@pytest.mark.parametrize(("model", "settings"), SETTINGS, ids=str)
def test_steps_under_autocast_lower_the_loss(model, settings):
    entry, config = MODELS[model], MODELS[model].config_type.resolve(QUICK[model] | settings)
    module = resolve_name(entry.training_module)(
        TAXONOMY, config, as_labelled(TAXONOMY, toy_corpus(32)), "cpu", CommonInputs()
    )
    optimizers, losses = Optimizers(module, config), []
    for _ in range(12):
        with torch.autocast("cpu", torch.bfloat16):
            losses.append(module(np.arange(32)))
        losses[-1].backward()
        optimizers.step(0.2)
    assert losses[-1] < losses[0]


def test_processes_exchange_only_tensors_of_the_device(monkeypatch):
    """NCCL takes no other."""

    def all_gather(parts, own):
        assert own.device == DEVICE
        parts[:] = [own] * len(parts)

    monkeypatch.setattr(processes, "count", lambda: 2)
    monkeypatch.setattr("torch.distributed.all_reduce", lambda flat: flat.mul_(2))
    monkeypatch.setattr("torch.distributed.all_gather", all_gather)
    monkeypatch.setattr("torch.sparse_coo_tensor", Mock())
    with pretend_device():
        weight, rows, values = torch.ones(2).to(DEVICE), torch.tensor([[2]]).to(DEVICE), torch.ones(1, 4).to(DEVICE)
        gradient = Mock(_nnz=lambda: 1, _indices=lambda: rows, _values=lambda: values)
        monkeypatch.setattr(Far, "tolist", lambda tensor: tensor.host.tolist(), raising=False)
        processes.sum_gradients([weight], [Mock(device=DEVICE, grad=gradient, size=lambda _: 4)])
        assert torch.sparse_coo_tensor.call_args[0][0].tolist() == [[2, 2]]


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
