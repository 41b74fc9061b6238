import pytest

from hiergraph import InputError, Tagger, Taxonomy, review
from hiergraph.io.taxonomies.label_map import read_label_map
from hiergraph.review.successors import Changes
from hiergraph.taxonomy import Label
from tests.toy import QUICK, TAXONOMY, assert_consistent, toy_corpus, write_taxonomy

TEST = toy_corpus(40, seed=2)
NEXT = Taxonomy(
    [
        *(label for label in TAXONOMY if label.id in ("science", "arts", "physics", "biology", "optics", "acoustics")),
        Label("sport", "Games"),
        Label("music", "Music", ("arts",)),
        Label("j2", "Swing", ("music",), ("jazz",)),
        Label("contests", "Contests", ("sport",)),
        Label("crafts", "Crafts"),
        Label("painting", "Painting", ("crafts",)),
        Label("opera", "Comic opera", ("music",)),
        Label("folk", "Folk", ("music",)),
    ]
)
MAP = {"tennis": "contests", "rowing": "contests"}


def about(*labels):
    return " ".join(f"x{number}{id}" for id in TAXONOMY.close(labels) for number in range(3))


@pytest.mark.parametrize("model", list(QUICK))
def test_the_same_taxonomy_changes_no_answer(trained, model):
    updated, changes = review.update(trained(model), TAXONOMY)
    known = [labels[:1] for labels in TEST.labels]
    assert changes == Changes()
    for options in ({}, {"known": known}, {"known": known, "from_level": 2}):
        for ours, theirs in zip(
            updated.suggest(TEST.texts, **options), trained(model).suggest(TEST.texts, **options), strict=True
        ):
            assert ours["labels"] == theirs["labels"]
            # The controls of completion are drawn again.
            tolerance = 0.05 if options.keys() == {"known"} else 1e-5
            assert all(
                ours["scores"][id] == pytest.approx(theirs["scores"][id], abs=tolerance) for id in ours["labels"]
            )


def test_every_kind_of_change_is_listed(trained):
    assert review.update(trained("hybrid"), NEXT, mapping=MAP)[1] == Changes(
        added=["crafts", "folk", "opera"],
        removed=["unused"],
        renamed={"sport": ("Sport", "Games"), "contests": ("Rowing", "Contests"), "j2": ("Jazz", "Swing")},
        moved={"painting": (("arts",), ("crafts",))},
        replaced={"jazz": "j2"},
        merged={"contests": ["rowing", "tennis"]},
    )
    assert trained("hybrid").taxonomy == TAXONOMY


@pytest.mark.parametrize("model", list(QUICK))
def test_answers_follow_the_new_taxonomy(trained, tmp_path, model):
    review.update(trained(model), NEXT, mapping=MAP)[0].save(tmp_path)
    tagger = Tagger.load(tmp_path)
    assert list(tagger.classes_) == list(NEXT.ids)
    texts = [about("tennis"), about("rowing"), about("jazz"), about("painting"), about("jazz") + " comic operas"]
    expected = [["sport", "contests"]] * 2 + [
        ["arts", "music", "j2"],
        ["crafts", "painting"],
        ["arts", "music", "j2", "opera"],
    ]
    assert tagger.predict(texts) == expected
    assert tagger.complete([about("jazz", "tennis")], [["tennis"]]) == [["arts", "music", "j2"]]
    assert tagger.suggest([texts[-1]], rejected=[["opera"]])[0]["labels"] == ["arts", "music", "j2"]
    for known, level in (([], None), (["painting"], None), (["folk"], 2), (["opera"], 3)):
        for answer in tagger.suggest(TEST, [known] * len(TEST), from_level=level):
            assert_consistent(NEXT, answer, known)
    assert review.evaluate(tagger, TEST)["micro_f1"] > 0.85


def test_updates_add_up_and_a_moved_path_is_known_by_its_name(trained):
    once = review.update(trained("hybrid"), NEXT, mapping=MAP)[0]
    twice, changes = review.update(once, Taxonomy([Label("Fun"), Label("Fun > Swing", "Swing", ("Fun",))]))
    assert changes.replaced == {"j2": "Fun > Swing"}
    assert twice.predict([about("jazz"), about("optics")]) == [["Fun", "Fun > Swing"], []]
    assert twice.taxonomy["jazz"].name == "Swing"


def test_a_bad_map_and_a_strange_taxonomy_are_refused(trained):
    with pytest.raises(InputError, match="tenis to contests: unknown label 'tenis'"):
        review.update(trained("hybrid"), NEXT, mapping={"tenis": "contests"})
    with pytest.raises(InputError, match="none of the model's labels"):
        review.update(trained("hybrid"), Taxonomy([Label("other")]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("map.csv", "Changes\nNew ID;Old ID\n\ncontests;tennis\ncontests;rowing\n"),
        ("map.tsv", "tennis\tcontests\nrowing\tcontests\n"),
        ("map.txt", "\n```\ntennis;contests\nrowing;contests\n```\n"),
        ("map.json", '{"tennis": "contests", "rowing": "contests"}'),
    ],
)
def test_the_forms_of_a_map(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_label_map(tmp_path / name) == MAP


def test_an_empty_map_is_refused(tmp_path):
    (tmp_path / "map.csv").touch()
    with pytest.raises(InputError, match="the file is empty"):
        read_label_map(tmp_path / "map.csv")


def test_the_command_prints_what_changed(cli, model_folder, tmp_path):
    (tmp_path / "map.csv").write_text("tennis,contests\nrowing,contests\n")
    files = ("--taxonomy", write_taxonomy(tmp_path / "next.tsv", NEXT), "--map", tmp_path / "map.csv")
    printed = cli("update", model_folder, *files, "--out", tmp_path / "next").out
    assert printed.startswith("4 added, 2 removed, 2 renamed, 1 moved, 1 merged\n")
    assert "merged   rowing, tennis -> contests\n" in printed
    assert "contests" in Tagger.load(tmp_path / "next").classes_
