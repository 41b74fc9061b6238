import json
import shutil

import pytest

from hiergraph import InputError, Tagger


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("part", ["model.json", "taxonomy.json", "vocabulary.json", "weights.safetensors"])
@pytest.mark.parametrize("missing", [True, False])
def test_a_damaged_part_is_named(folder, part, missing):
    if missing:
        (folder / part).unlink()
    else:
        (folder / part).write_bytes((folder / part).read_bytes()[:-9])
    with pytest.raises(InputError, match=part):
        Tagger.load(folder)


def test_a_missing_model_and_a_newer_format_are_told_apart(folder):
    with pytest.raises(InputError, match="no such model folder"):
        Tagger.load(folder / "absent")
    manifest = json.loads((folder / "model.json").read_text()) | {"format_version": 99}
    (folder / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="needs a newer hiergraph"):
        Tagger.load(folder)


def test_only_a_model_is_replaced(trained, folder, tmp_path):
    trained("hvhmc").save(folder)
    assert Tagger.load(folder).model == "hvhmc"
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    for target, cause in (
        (folder, "would delete notes.txt"),
        (folder / "notes.txt", "is a file"),
        (tmp_path, "no model"),
    ):
        with pytest.raises(InputError, match=cause):
            trained("hybrid").save(target)
    assert contents(folder) == before


def test_a_failed_save_leaves_the_old_model(trained, folder, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained("hvhmc").save(folder)
    assert contents(folder) == before
    assert [path.name for path in folder.parent.iterdir()] == ["model"]
