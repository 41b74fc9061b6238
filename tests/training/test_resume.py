import signal
import subprocess
import sys
from functools import partial

import pytest
from safetensors import SafetensorError

from hiergraph import InputError, Tagger
from hiergraph.errors import InputWarning
from hiergraph.training import checkpoint
from hiergraph.training.optimizer import Optimizers
from tests.toy import QUICK, TAXONOMY, toy_corpus

TRAIN, VALIDATION = toy_corpus(128), toy_corpus(30, seed=1)


def fit(folder, model="hybrid", resume=False, corpus=TRAIN, **settings):
    tagger = Tagger(TAXONOMY, model=model, config=QUICK[model] | {"epochs": 3} | settings, device="cpu")
    return tagger.fit(corpus, validation=VALIDATION, checkpoint=folder, resume=resume).suggest(VALIDATION.texts)


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps, with a checkpoint after each, and presses Ctrl-C at those in `stops`."""
    taken, step = type("Steps", (list,), {"stops": ()})(), Optimizers.step

    def counted(self, progress):
        taken.append(progress)
        step(self, progress)
        if len(taken) in taken.stops:
            raise KeyboardInterrupt

    monkeypatch.setattr(Optimizers, "step", counted)
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", lambda *_, **__: True)
    return taken


@pytest.mark.parametrize("model", list(QUICK))
def test_resuming_inside_and_between_epochs_gives_the_unbroken_model(tmp_path, steps, model):
    steps.stops = (3, 10)  # an epoch has four steps, and a stopped one is taken again
    for resume in (False, True):
        with pytest.raises(KeyboardInterrupt):
            fit(tmp_path, model, resume)
    resumed = fit(tmp_path, model, True)
    assert len(steps) == 12 + 2
    assert resumed == fit(tmp_path, model, True) == fit(None, model)


def test_resuming_refuses_other_data_other_settings_and_a_damaged_file(tmp_path):
    with pytest.warns(InputWarning, match="no checkpoint to resume from"):
        fit(tmp_path, resume=True)
    with pytest.raises(InputError, match=r"this has changed: the setting dim$"):
        fit(tmp_path, resume=True, dim=8)
    with pytest.raises(InputError, match="this has changed: the training documents"):
        fit(tmp_path, resume=True, corpus=toy_corpus(128, seed=5))
    (tmp_path / "state.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="cannot read the checkpoint"):
        fit(tmp_path, resume=True)


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, steps, monkeypatch):
    save = checkpoint.safetensors.torch.save_file

    def fills_up(tensors, path, metadata):
        if len(steps) <= 5:
            return save(tensors, path, metadata)
        path.write_bytes(b"half")
        raise SafetensorError("No space left on device")

    monkeypatch.setattr(checkpoint.safetensors.torch, "save_file", fills_up)
    with pytest.warns(InputWarning, match="No space left"):
        assert fit(tmp_path) == fit(tmp_path, resume=True)
    assert len(steps) == 12 + 7
    assert [path.name for path in tmp_path.iterdir()] == ["state.safetensors"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_command_survives_a_signal(cli, toy_folder, tmp_path, stop):
    data = [toy_folder / "train.jsonl", "--taxonomy", toy_folder / "taxonomy.tsv", "--val", toy_folder / "val.jsonl"]
    settings = ["--epochs", "12", "--set", "patience=99", "--set", "dim=32", "--set", "preset=fast"]
    arguments = ["train", *data, "--device", "cpu", *settings, "--out"]
    command = [sys.executable, "-m", "hiergraph", *arguments, tmp_path / "broken"]
    # A shell starts a background job with SIGINT ignored, and children inherit that.
    heed_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_sigint) as run:
        next(line for line in run.stderr if line.startswith("epoch 3/"))
        run.send_signal(stop)
        assert "Traceback" not in run.stderr.read()
    assert not (tmp_path / "broken").exists()
    assert "resuming after epoch" in cli(*arguments, tmp_path / "broken", "--resume").err
    cli(*arguments, tmp_path / "whole")
    broken, whole = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("broken", "whole")
    )
    assert broken == whole
