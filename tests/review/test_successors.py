"""Matching a taxonomy's labels with those of its next edition."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergraph import InputError, Tagger, Taxonomy, review
from hiergraph.errors import InputWarning
from hiergraph.io.taxonomies.label_map import read_label_map
from hiergraph.review.successors import find_successors, with_former_ids
from hiergraph.taxonomy import Label, Name
from tests.toy import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:the new taxonomy gives")

NAMES = ("Chess", "Baking", "Rowing", "Opera", "Tax law", "Geology", "Poetry")


def edition(text):
    """A taxonomy from entries such as `2:Chess<1`, which has the id 2 and the parent 1."""
    entries = (each.replace("<", ":").split(":") for each in text.split())
    return Taxonomy(Label(id, name, tuple(parents)) for id, name, *parents in entries)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1:Chess 2:Baking", "1:Baking 2:chess", {"1": "2", "2": "1"}),
        ("1:Chess 2:Baking", "1:Opera 2:Chess 3:Baking", {"1": "2", "2": "3"}),
        ("1:Chess 2:Baking 3:Opera", "1:Baking 2:Opera", {"2": "1", "3": "2"}),
        ("1:Sport 2:Baking", "1:Games 2:Baking", {"1": "1", "2": "2"}),
        ("1:Sport 2:Chess<1", "1:Deporte 2:Ajedrez<1", {"1": "1", "2": "2"}),
        ("1:Chess 2:Baking 3:Colour", "1:Baking 2:Chess 3:Colors", {"1": "2", "2": "1", "3": "3"}),
        (
            "a:Art b:Law 1:Other<a 2:Other<b",
            "a:Art b:Law 1:Other<b 2:Other<a",
            {"a": "a", "b": "b", "1": "2", "2": "1"},
        ),
        ("a:Art b:Law 1:Other<a 2:Other<b", "a:Art c:Tax 1:Other<a 3:Other<c", {"a": "a", "1": "1", "2": "3"}),
    ],
)
def test_what_is_unambiguous_is_followed(old, new, expected):
    assert find_successors(edition(old), edition(new), {}) == expected


@pytest.mark.parametrize(
    ("old", "new", "doubt", "mapping"),
    [
        (
            "1:Chess 2:Law",
            "1:Games 2:Law 3:Chess",
            r"'Chess' \(1\) may have become 'Games' \(1\) or 'Chess'",
            {"1": "3"},
        ),
        ("1:Chess 2:Law 3:Opera", "1:Law 2:Chess 3:Baking", "'Opera'", {"3": ""}),
        ("a:Art b:Law 1:Opera<a", "a:Art b:Law 1:Tax<b", "'Opera'", {"1": "1"}),
        ("1:Chess 2:Law", "1:Opera 2:Baking", "2 labels", {"1": "1", "2": ""}),
        ("a:Art 1:Other<a", "a:Art b:Law c:Tax 2:Other<b 3:Other<c", "'Other'", {"1": "2"}),
    ],
)
def test_the_rest_is_refused_until_a_map_settles_it(old, new, doubt, mapping):
    with pytest.raises(InputError, match=f"(?s)(?=.*--map).*{doubt}"):
        find_successors(edition(old), edition(new), {})
    successors = find_successors(edition(old), edition(new), mapping)
    assert {id: successors.get(id, "") for id in mapping} == mapping


def test_names_are_matched_in_any_language():
    new = Taxonomy(
        [Label("1", "Backen", names=(Name("Baking", "en"),)), Label("2", "Schach", names=(Name("Chess", "en"),))]
    )
    assert find_successors(edition("1:Chess 2:Baking"), new, {}) == {"1": "2", "2": "1"}


@given(
    before=st.lists(st.sampled_from(NAMES), min_size=1, unique=True),
    order=st.permutations(NAMES),
    size=st.integers(1, 7),
)
def test_a_name_that_lives_on_is_followed_or_refused(before, order, size):
    old, new = (Taxonomy(Label(str(id), name) for id, name in enumerate(names)) for names in (before, order[:size]))
    try:
        successors = find_successors(old, new, {})
    except InputError:
        assert set(before) != set(new.names)
        return
    assert all(new[successors[label.id]].name == label.name for label in old if label.name in new.names)
    assert not any(alias in new for label in with_former_ids(old, new, successors) for alias in label.aliases)


def test_a_model_follows_its_labels_to_their_new_ids(tmp_path):
    tagger = Tagger.load(ROOT / "tests/stored/format-2/hybrid")
    swapped = {"jazz": "tennis", "tennis": "jazz"}
    new = Taxonomy(replace(label, id=swapped.get(label.id, label.id)) for label in tagger.taxonomy)
    with pytest.warns(InputWarning, match="gives 2 old ids to other labels"):
        updated, changes = review.update(tagger, new)
    updated.save(tmp_path / "model")
    assert changes.replaced == swapped
    text = "x0arts x1arts x0music x1music x2music x0jazz x1jazz x2jazz"
    assert Tagger.load(tmp_path / "model").predict([text]) == [["arts", "music", "tennis"]]
    assert updated.taxonomy["tennis"].aliases == ()


@pytest.mark.parametrize(("name", "content"), [("map.csv", "old,new\n1,\n"), ("map.json", '{"1": null}')])
def test_a_map_can_remove_a_label(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_label_map(tmp_path / name) == {"1": ""}
