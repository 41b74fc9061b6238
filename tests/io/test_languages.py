"""A taxonomy's names by language, its notations and its related links."""

import pandas as pd
import pytest

from hiergraph import Corpus, InputError, Taxonomy
from hiergraph.errors import InputWarning
from hiergraph.taxonomy import Label, Name

SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <file:///label/> .
:a a skos:Concept; skos:prefLabel "Arts"@en, "Kunst"@de, "Artes"@pt, "Arte"@pt-BR; skos:notation "700" .
:b a skos:Concept; skos:prefLabel "Music"@en, "Musik"@de; skos:altLabel "Song"@en, "Lied, Gesang"@de;
   skos:hiddenLabel "Musick"@en, "Musiikki"@fi; skos:notation "780.10"; skos:broader :a; skos:related :c .
:c a skos:Concept; skos:prefLabel "Gift"@en; skos:hiddenLabel "Geschenck"@de .
:d a skos:Concept; skos:prefLabel "Poison"@en, "Gift"@de; skos:altLabel "Arts, Music"@de .
"""


@pytest.fixture
def taxonomy(tmp_path):
    (tmp_path / "source.ttl").write_text(SKOS)
    return Taxonomy.read(tmp_path / "source.ttl")


def extras(taxonomy):
    return [(label.notation, label.names, label.related) for label in taxonomy]


@pytest.mark.parametrize(("name", "language"), [("t.ttl", None), ("t.rdf", "de")])
def test_skos_keeps_them(taxonomy, tmp_path, name, language):
    taxonomy.write(tmp_path / name, language=language)
    back = Taxonomy.read(tmp_path / name)
    assert (back, extras(back)) == (taxonomy, extras(taxonomy))
    assert (back["b"].notation, back["b"].related) == ("780.10", ("c",))
    assert Name("Musiikki", "fi", "hidden") in back["b"].names


def test_networkx_keeps_them(taxonomy):
    assert extras(Taxonomy.from_networkx(taxonomy.to_networkx())) == extras(taxonomy)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_table_keeps_notations(taxonomy, tmp_path, name):
    with pytest.warns(InputWarning, match="which a table cannot hold"):
        taxonomy.write(tmp_path / name)
    back = Taxonomy.read(tmp_path / name)
    assert (back, [label.notation for label in back]) == (taxonomy, ["700", "", "", "780.10"])


def test_a_notation_column_beside_the_ids_or_in_their_place(tmp_path):
    def read(content):
        (tmp_path / "t.csv").write_text(content)
        return [(label.id, label.notation) for label in Taxonomy.read(tmp_path / "t.csv")]

    assert read("id,Notation,Level 1,Level 2\na,07,Arts,\nb,07.10,,Music\n") == [("a", "07"), ("b", "07.10")]
    assert read("notation,parent,name\n07,,Arts\n") == [("07", "")]
    with pytest.raises(InputError, match="row 3: the id 'a' has two notations"):
        read("id,parent,notation\na,,1\na,,2\n")
    Taxonomy([Label("a", "Arts")]).write(tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text() == "id\tparent\tname\taliases\na\t\tArts\t\n"


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ("musik", ["b"]),
        ("Kunst > Musik", ["b"]),
        ("Lied, Gesang, Artes", ["b", "a"]),
        ("Musiikki; Poison", ["b", "d"]),
        ("Gift", ["c"]),  # the English name comes before the German one
        ("Arts, Music", ["a", "b"]),  # and so do two English names
    ],
)
def test_a_label_by_its_name_in_any_language(taxonomy, cell, ids):
    assert Corpus.read(pd.DataFrame({"text": ["x"], "labels": [cell]}), taxonomy).labels == [ids]


def test_a_label_by_its_notation():
    taxonomy = Taxonomy([Label("1", notation="2"), Label("2", notation="3")])
    assert (taxonomy["2"].id, taxonomy["3"].id) == ("2", "2")


def test_names_in_another_language(taxonomy):
    german = taxonomy.in_language("DE_at")
    assert (german.ids, german.names) == (taxonomy.ids, ("Kunst", "Gift", "Gift", "Musik"))
    assert german.in_language("en") == taxonomy
    assert [taxonomy.in_language(code).names[0] for code in ("pt", "pt-BR")] == ["Artes", "Arte"]
    with pytest.raises(InputError, match=r"no label is in 'fi'; the taxonomy has de, en, pt, pt-br$"):
        taxonomy.in_language("fi")
    assert Taxonomy([Label("a", "Arts")]).in_language("fi").names == ("Arts",)
