"""Taxonomies in the forms that their publishers choose: each is recognized, or refused with the cause."""

import gzip
import json

import openpyxl
import pandas as pd
import pytest

from hiergraph import Corpus, InputError, Taxonomy
from hiergraph.errors import InputWarning, tallied
from hiergraph.taxonomy import Label

pytestmark = pytest.mark.filterwarnings("error::hiergraph.errors.InputWarning")

SKOS = "http://www.w3.org/2004/02/skos/core#"
PREFIXES = f"""@prefix skos: <{SKOS}> . @prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix : <urn:x:> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix iso: <http://purl.org/iso25964/skos-thes#> . @prefix dct: <http://purl.org/dc/terms/> .
"""
ARTS = 'skos:prefLabel "Arts"'
OBO = "http://purl.obolibrary.org/obo/"
MESH = """<DescriptorRecord><DescriptorUI>{}</DescriptorUI><DescriptorName><String>{}</String></DescriptorName>
<TreeNumberList><TreeNumber>{}</TreeNumber></TreeNumberList><ConceptList><Concept PreferredConceptYN="Y">
<ScopeNote>Swings</ScopeNote><TermList><Term><String>{}</String></Term></TermList></Concept></ConceptList>
</DescriptorRecord>"""


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Taxonomy.read(tmp_path / name, **options)

    return read


def edges(taxonomy):
    return {label.id: " ".join(label.parents) for label in taxonomy}


ARTS_AND_JAZZ = {
    "narrower.ttl": PREFIXES + f':a a skos:Concept; {ARTS}; skos:narrower :b . '
    ':b skos:prefLabel "Jazz"; skos:scopeNote "Swings" .',
    "generic.n3": PREFIXES + f':Kind rdfs:subClassOf skos:Concept . :a a :Kind; {ARTS} . '
    ':b a :Kind; rdfs:label "Jazz"; '
    'iso:broaderGeneric :a; skos:definition "Swings" .',
    "xl.owl": PREFIXES + ':a a skos:Concept; xl:prefLabel [xl:literalForm "Arts"@en] . :j xl:literalForm "Jazz"@en . '
    ':b a skos:Concept; xl:prefLabel :j; skos:broader :a; skos:definition "Swings" .',
    "classes.ttl": PREFIXES + ':a a owl:Class; rdfs:label "Arts"; rdfs:subClassOf owl:Thing . :b a owl:Class; '
    'rdfs:label "Jazz"; rdfs:subClassOf :a, [a owl:Restriction]; skos:definition "Swings" .',
    "short.rdf": f"""<!DOCTYPE r [<!ENTITY x "urn:x:">]><RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
    xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:s="{SKOS}"><s:Concept r:about="&x;b" s:prefLabel="Jazz"
    s:definition="Swings"><s:broader><s:Concept r:about="&x;a" s:prefLabel="Arts"/></s:broader></s:Concept></RDF>""",
    "t.jsonld": {
        "@context": {"@vocab": SKOS, "broader": {"@type": "@id"}},
        "@graph": [
            {"@id": "urn:a", "@type": "Concept", "prefLabel": "Arts"},
            {"@id": "urn:b", "@type": "Concept", "prefLabel": "Jazz", "broader": "urn:a", "definition": "Swings"},
        ],
    },
    "jskos.ndjson": '{"uri": "urn:a", "prefLabel": {"de": "Kunst", "en": "Arts"}}\n{"uri": "urn:b", '
    '"prefLabel": {"en": "Jazz"}, "broader": [{"uri": "urn:a"}], "scopeNote": {"en": ["Swings"]}}',
    "iptc.json": {
        "@context": "urn:elsewhere",
        "conceptSet": [
            {"uri": "urn:a", "prefLabel": {"en-GB": "Arts"}, "narrower": ["urn:b"]},
            {"uri": "urn:b", "prefLabel": {"en-GB": "Jazz"}, "definition": {"en-GB": "Swings"}},
        ],
    },
    "graphs.json": {
        "graphs": [
            {
                "nodes": [
                    {"id": f"{OBO}A_1", "lbl": "Arts", "type": "CLASS"},
                    {"id": f"{OBO}A_2", "lbl": "Jazz", "meta": {"definition": {"val": "Swings"}}},
                    {"id": f"{OBO}part_of", "type": "PROPERTY"},
                ],
                "edges": [{"sub": f"{OBO}A_2", "pred": "is_a", "obj": f"{OBO}A_1"}],
            }
        ]
    },
    "t.obo": '[Term]\nid: A:1\nname: Arts ! fine\n[Term]\nid: A:2\nname: Jazz\n'
    '[Term]\nid: A:2\nis_a: A:1! a\ndef: "Swings" []',
    "desc.xml": f"<DescriptorRecordSet>{MESH.format('D1', 'Arts', 'K01', 'Art')}"
    f"{MESH.format('D2', 'Jazz', 'K01.5', 'Bebop')}</DescriptorRecordSet>",
    "terms.json": {"name": "Mine", "terms": [{"name": "Arts", "items": [{"name": "Jazz", "definition": "Swings"}]}]},
    "items.json": {"name": "Arts", "items": [{"name": "Jazz", "description": "Swings", "items": []}]},
    "own-parent.csv": "id,parent,name,description\n1,1,Arts,\n2,1,Jazz,Swings\n",
    "tiers.tsv": "Unique ID\tParent ID\tTier 1\tTier 2\tDefinition\n1\t\tArts\t\t\n2\t1\tArts\tJazz\tSwings\n",
}  # fmt: skip


@pytest.mark.parametrize("name", ARTS_AND_JAZZ)
def test_a_form_gives_the_names_the_edge_and_the_description(read, name, tmp_path):
    arts, jazz = taxonomy = read(name, ARTS_AND_JAZZ[name])
    assert (arts.name, jazz.name, jazz.parents, jazz.description) == ("Arts", "Jazz", (arts.id,), "Swings")
    for written in (tmp_path / "out.csv", tmp_path / "out.ttl"):
        with tallied(report=False):  # a table cannot hold names in other languages
            taxonomy.write(written)
        assert Taxonomy.read(written)[jazz.id].description == "Swings"


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("code", {"11": "", "111": "11", "1111": "111"}),
        ("2022 NAICS Code", {"11": "", "111": "11", "31-33": "", "311": "31-33", "3111": "311", "332": "31-33"}),
        ("code", {"A00-B99": "", "A00-A09": "A00-B99", "A01": "A00-A09", "A01.0": "A01", "B20": "A00-B99"}),
        ("id", {"0": "", "01": "0", "011": "01", "1": "", "11": "1", "111": "11"}),
        ("code", {"01": "", "01.1": "01", "01.11": "01.1", "01.2": "01"}),
        ("id", {"1": "", "1.1": "1", "1.9": "1", "1.10": "1", "2": "", "2.1": "2"}),
        ("code", dict.fromkeys(map(str, range(1, 130)), "")),
        ("id", dict.fromkeys((f"c{number}" for number in range(1, 13)), "")),
        ("id", dict.fromkeys(["1", "17", "83", "402", "999"], "")),
        ("id", dict.fromkeys(["art", "artist"], "")),
    ],
)
def test_codes_make_a_tree_and_running_numbers_do_not(read, heading, expected):
    rows = "".join(f"{code},Farms > {code} ha\n" if code == "1111" else f"{code},Name\n" for code in expected)
    assert edges(read("t.csv", f"{heading},title\n{rows}")) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Section,Division,Activity\nA,,Farming\n,01,Crops\nB,,Mining\n", {"A": "", "01": "A", "B": ""}),
        ("Name;Abschnitt;Gruppe\nFarming;A;\nCrops;A;01\nMining;B;\n", {"A": "", "01": "A", "B": ""}),
        (
            "Level 1 code,Level 1 name,Level 2 code,Level 2 name\nA,Farming,01,Crops\nB,Mining,,\n",
            {"A": "", "01": "A", "B": ""},
        ),
        ("level,code,title\n1,A,Farming\n2,01,Crops\n1,B,Mining\n", {"A": "", "01": "A", "B": ""}),
        ("Realm,Kind\nFarming,\n,Crops\nMining,\n", {"Farming": "", "Farming > Crops": "Farming", "Mining": ""}),
        ("name\nFarming\nMining\nCrops\n", {"Farming": "", "Crops": "", "Mining": ""}),
    ],
)
def test_outlines_and_lists(read, content, expected):
    taxonomy = read("t.csv", content)
    assert (edges(taxonomy), set(taxonomy.names)) == (expected, {"Farming", "Crops", "Mining"})


@pytest.mark.parametrize(
    "line", ["<urn:c1>;bread, rye;6.1", '<urn:c1>,"bread, rye",6.1,', '"<urn:c1>"\t"bread, rye"\t"6.1"']
)
def test_annifs_vocabulary_as_a_spreadsheet_saves_it(read, line):
    (label,) = read("t.tsv", f"{line}\n")
    assert (label.id, label.name, label.notation) == ("urn:c1", "bread, rye", "6.1")


@pytest.mark.parametrize(
    "line", ["rye, dark;<urn:c1>", '"rye, dark",<urn:c1>', '"rye, dark"\t"<urn:c1>"', "rye, dark\t<urn:c1>\t"]
)
def test_annifs_corpus_as_a_spreadsheet_saves_it(read, tmp_path, line):
    taxonomy = read("t.tsv", "<urn:c1>\tbread\n")
    (tmp_path / "c.tsv").write_text(f"{line}\n")
    corpus = Corpus.read(tmp_path / "c.tsv", taxonomy)
    assert (corpus.texts, corpus.labels) == (["rye, dark"], [["urn:c1"]])


def test_a_row_that_may_be_a_title_or_a_total_gets_a_warning(read, tmp_path):
    with pytest.warns(InputWarning, match="left out row 3, 'Total'"):
        taxonomy = read("t.csv", "id,name\nurn:c1,bread\nTotal,1\n")
    (tmp_path / "c.tsv").write_text("Our report\t\nrye\t<urn:c1>\n")
    with pytest.warns(InputWarning, match="line 1 has no subjects"):
        assert len(Corpus.read(tmp_path / "c.tsv", taxonomy)) == 2


def test_annifs_vocabularies(read):
    (label,) = read("t.tsv", "<http://example.org/c1>\tbread > rye\t6.1\n")
    assert (label.id, label.name, label.notation) == ("http://example.org/c1", "bread > rye", "6.1")
    table = "uri,notation,label_fi,label_en\nurn:c1,6,leipä,bread\nurn:c10,61,ruis,\n"
    assert (read("t.csv", table)["urn:c1"].name, read("t.csv", table, language="fi").names) == (
        "bread",
        ("leipä", "ruis"),
    )
    assert read("t.csv", table)["61"].id == "urn:c10"


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        (
            "t.csv",
            "id,name,Oben\na,Arts,\nb,Jazz,a\n",
            {"parent_column": "oben"},
            "'Oben' may hold parents.*--parent-column",
        ),
        (
            "t.csv",
            "Nr;Wort;Oben\na;Arts;\nb;Jazz;a\n",
            {"id_column": "nr", "name_column": "wort", "parent_column": "oben"},
            "--id-column",
        ),
        (
            "t.csv",
            "id,name\n1,Arts\n2,Sport\n105,Jazz\n205,Golf\n",
            {"hierarchy": "prefix"},
            "--hierarchy prefix or flat",
        ),
        (
            "t.csv",
            "id,parent,name\na,,Arts\nb,a,Jazz\nc,,Café\n".encode("cp1252"),
            {"encoding": "cp1252"},
            "--encoding",
        ),
        (
            "t.json",
            [{"nr": "a", "wort": "Arts"}, {"nr": "b", "wort": "Jazz", "parent": "a"}],
            {"id_column": "nr", "name_column": "wort"},
            "--id-column",
        ),
        (
            "t.json",
            [{"id": "a", "name": "Arts"}, {"id": "b", "name": "Jazz", "up": "a"}],
            {"parent_column": "up"},
            "'up' may hold parents",
        ),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(read, name, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)
    taxonomy = read(name, content, **options)
    assert [taxonomy[id].name for id in taxonomy.path("Jazz")] == ["Arts", "Jazz"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.yaml", "Arts:\n- Jazz\n", "looks like YAML"),
        ("d2024.bin", "*NEWRECORD\nMH = Arts\n", "ASCII records"),
        ("t.html", "<html><body>Arts</body></html>", "root <html>"),
        ("t.dat", "Arts\nJazz\n", "no form of taxonomy"),
        ("t.zip", b"PK\x03\x04\xff", "a zip archive"),
        ("t.csv", gzip.compress(b"id,name", mtime=0), "gzipped"),
        ("t.ttl", PREFIXES + ":a :b :c .", "no SKOS concepts"),
        ("t.json", {"name": "Arts", "kids": [{"name": "Jazz"}]}, "'kids' may hold children"),
        ("t.json", {"nodes": [{"id": "a"}], "edges": [["a", "a"]]}, "both 'nodes' and 'edges'"),
        ("t.json", {"c1": "bread"}, "not labels"),
        ("t.json", '[{"id": "\\ud800"}]', "surrogate"),
        ("t.json", "[" * 900 + "]" * 900, "nested too deeply|no labels"),
        ("t.rdf", '<!DOCTYPE r [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><RDF>&b;</RDF>', "entity 'a'"),
    ],
    ids=lambda each: each[:12] if isinstance(each, str) else "",
)
def test_what_is_no_known_form_is_refused(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*({cause})"):
        read(name, content)


def test_the_children_of_a_deprecated_label_go_to_its_replacement(read):
    terms = ":arts a skos:Concept . :new skos:broader :arts; a skos:Concept . :jazz a skos:Concept; skos:broader :old ."
    old = " :old a skos:Concept; owl:deprecated true; skos:broader :arts"
    for heir, parents in (("; dct:isReplacedBy :new", ("urn:x:new",)), ("", ()), ("; dct:isReplacedBy :jazz", ())):
        with pytest.warns(InputWarning, match="left out 1 deprecated label"):
            assert read("t.ttl", f"{PREFIXES}{terms}{old}{heir} .")["urn:x:jazz"].parents == parents


def test_obo_escapes_and_mesh_entry_terms(read):
    assert read("t.obo", "[Term]\nid: A:1\nname: X\\!Tandem {a=1} ! a tool\n").names == ("X!Tandem",)
    assert read("desc.xml", ARTS_AND_JAZZ["desc.xml"])["Bebop"].id == "D2"


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "parent", "name"])
    book.active.append(["x", None, "Hidden"])
    sheet = book.create_sheet()
    for row in (["id", "parent", "name"], [1, None, "Arts"], [1.1, 1, "Music"], [1.1, None, "Jazz"]):
        sheet.append(row)
    sheet.merge_cells("B3:B4")
    sheet["A4"].number_format = sheet["XFD4"].number_format = "#,##0.00"
    book.active.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    assert edges(Taxonomy.read(tmp_path / "t.xlsx")) == {"1": "", "1.1": "1", "1.10": "1"}


def test_parquet(tmp_path):
    pd.DataFrame({"id": [1, 2], "parent": [None, 1], "name": ["Arts", "Jazz"]}).to_parquet(tmp_path / "t.parquet")
    assert edges(Taxonomy.read(tmp_path / "t.parquet")) == {"1": "", "2": "1"}


def test_a_control_character_leaves_xml_that_loads(tmp_path):
    with pytest.warns(InputWarning, match="1 control character"):
        Taxonomy([Label("urn:a\x01", "A\x1b")]).write(tmp_path / "t.rdf")
    assert list(Taxonomy.read(tmp_path / "t.rdf")) == [Label("urn:a\x01", "A\ufffd")]
