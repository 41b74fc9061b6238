import gzip
import json

import openpyxl
import pytest

from hiergraph import InputError, Taxonomy
from hiergraph.errors import InputWarning
from hiergraph.taxonomy import Label
from tests.toy import SHARED, needs_shared

# The same name under two parents, a separator inside a name, and paths of unequal depth.
PATHS = {"Arts", "Arts > Other", "Arts > Song, dance", "Arts > Song, dance > Jazz", "Café", "Café > Other"}
TABLE = 'id,parent,name\n007,,Arts\n11.50,007,"Song, dance"\nNA,11.50,Jazz\n4,007,Other\n5,,Café\n6,5,Other\n'
LINES = "Arts > Song, dance > Jazz\nArts > Other\nCafé > Other\n"
SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix dct: <http://purl.org/dc/terms/> .
:a a skos:Concept; skos:prefLabel "Arts"@en-GB, "Kunst"@de; skos:narrower :b .
:b a skos:Concept; skos:prefLabel "Music"@en, "Musik"@de; skos:altLabel "Song"@en, "Lied"@de; skos:notation "780" .
:c a skos:Concept; skos:prefLabel "Jazz"@en; skos:broader :b .
:old a skos:Concept; skos:prefLabel "Tunes"@en; owl:deprecated true; dct:isReplacedBy :b; skos:broader :a .
:older owl:deprecated true; dct:isReplacedBy :old .
:gone a skos:Concept; owl:deprecated true .
"""


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return Taxonomy.read(tmp_path / name, **options)

    return read


def paths(taxonomy):
    return {" > ".join(taxonomy[step].name for step in taxonomy.path(id)) for id in taxonomy.ids}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", TABLE),
        (
            "T.CSV",
            "\ufeffOur subjects\r\n\r\n"
            + TABLE.replace("id,parent,name", "ID, Parent ID ,Name").replace("\n", "\r\n,,\r\n"),
        ),
        ("t.csv", "sep=;\n" + TABLE.replace(",", ";").replace('"Song; dance"', "Song, dance")),
        ("t.tsv.gz", TABLE.replace(",", "\t").replace('"Song\t dance"', "Song, dance")),
        ("t.txt", TABLE.replace("007,,", "007,NULL,").replace("6,5,", "6,5.0,").replace("4,007", "4,arts")),
    ],
)
def test_a_table_as_people_save_it(read, name, content):
    taxonomy = read(name, content)
    assert paths(taxonomy) == PATHS
    assert set(taxonomy.ids) == {"007", "11.50", "NA", "4", "5", "6"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", f"# version 1\n\n{LINES}"),
        ("t.csv", "Path\n" + LINES.replace("Arts > Song, dance > Jazz", '"Arts > Song, dance > Jazz"')),
        ("t.csv", "Level 1;Level 2;Level 3\nArts;Song, dance;Jazz\nArts;Other\nCafé;Other;\n"),
        ("t.csv", "Category;Subcategory;Sub-subcategory\nArts\n;Song, dance\n;;Jazz\n;Other\nCafé;Other\n"),
        ("t.json", '{"Arts": {"Song, dance": ["Jazz"], "Other": {}}, "Café": ["Other"]}'),
        (
            "t.json",
            '{"name": "root", "children": [{"name": "Café", "children": ["Other"]}, {"name": "Arts", "children": '
            '[{"name": "Other"}, {"name": "Song, dance", "children": [{"name": "Jazz", "children": []}]}]}]}',
        ),
    ],
)
def test_where_a_file_has_only_paths_they_are_the_ids(read, name, content):
    taxonomy = read(name, content)
    assert set(taxonomy.ids) == paths(taxonomy) == PATHS


def test_paths_with_leading_ids_and_paths_that_only_look_so(read):
    assert read("t.txt", "Shop\n1 - Arts\n20 - Arts > Screens >50 inch\n")["20"] == Label(
        "20", "Screens >50 inch", ("1",)
    )
    assert read("t.txt", "Food - fresh\nFood - fresh>Fish\n").ids == ("Food - fresh", "Food - fresh>Fish")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.taxonomy", "a\tc\nb\tc\nRoot\ta\tb\n"),
        ("t.txt", "Root\ta\tb\na\tc\nb\tc\n"),
        ("t.csv", "parent,child\na,c\nb,c\n"),
        ("t.csv", "id,parents\na,\nb,\nc,a | b\n"),
        ("t.json", '[{"id": "a"}, {"id": "b", "parent": null}, {"id": "c", "parents": ["a", "b"]}]'),
        ("t.json", '{"a": {"label": "a"}, "b": {"label": "b"}, "c": {"label": "c", "parents": ["a", "b"]}}'),
        ("t.json", '{"Root": ["a", "b"], "a": ["c"], "b": ["c"]}'),
        (
            "t.json",
            '{"year": 2, "labels": [{"id": "a", "children": [{"id": "c"}]}, {"id": "b", "children": [{"id": "c"}]}]}',
        ),
    ],
)
def test_a_label_with_two_parents(read, name, content):
    assert read(name, content) == Taxonomy([Label("a"), Label("b"), Label("c", parents=("a", "b"))])


def test_excel_numbers_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet()
    for row in (["Subjects"], [], ["Id", "Parent", "Name"], [7, None, "Arts"], [11.5, "007", "=Jazz"], [3, None, 1984]):
        sheet.append(row)
    sheet["A4"].number_format, sheet["A5"].number_format = "000", "0.00"
    book.save(tmp_path / "t.xlsx")
    expected = [Label("007", "Arts"), Label("3", "1984"), Label("11.50", "=Jazz", ("007",))]
    assert list(Taxonomy.read(tmp_path / "t.xlsx")) == expected


def test_skos(read):
    taxonomy, old = read("t.ttl", SKOS), ("http://example.org/old", "http://example.org/older")
    assert paths(taxonomy) == {"Arts", "Arts > Music", "Arts > Music > Jazz"}
    assert taxonomy["http://example.org/b"].aliases == ("780", "Song", "Tunes", *old)
    german = read("t.ttl", SKOS, language="DE")
    assert (german.names, german["Lied"].name) == (("Kunst", "Musik", "Jazz"), "Musik")
    with pytest.raises(InputError, match="no label is in 'fi'; the file has de, en"):
        read("t.ttl", SKOS, language="fi")


def test_no_address_in_a_file_is_followed(read, tmp_path, server):
    (server.folder / "name").write_text("fetched")
    rdf = f"""<!DOCTYPE r [<!ENTITY far SYSTEM "{server.url}name">]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://www.w3.org/2004/02/skos/core#">
        <Concept rdf:about="{server.url}a"><prefLabel>Arts&far;</prefLabel></Concept></rdf:RDF>"""
    with pytest.raises(InputError, match="declares the XML entity 'far'"):
        read("t.rdf", rdf)
    address = f"{server.url}name"
    for context in (address, [{}, address], {"@import": address}, {"a": {"@id": "urn:a", "@context": address}}):
        with pytest.raises(InputError, match="nothing is fetched"):
            read("t.jsonld", json.dumps({"@context": context, "@id": "urn:x", "a": {"@id": "urn:y"}}))
    read("t.obo", f"import: {address}\n\n[Term]\nid: A:1\n")
    assert server.requests == []


def test_obo(read):
    terms = [
        "id: A:1\nname: arts",
        'id: A:2\nname: music\nis_a: A:1 ! arts\nsynonym: "song" EXACT []\nis_a: B:9\nrelationship: part_of A:3',
        "id: A:3\nname: tunes\nis_obsolete: true\nreplaced_by: A:2",
    ]
    with pytest.warns(InputWarning, match="1 parent that the file does not define, such as B:9"):
        taxonomy = read("t.obo", "".join(f"[Term]\n{term}\n" for term in terms) + "[Typedef]\nid: part_of\n")
    assert paths(taxonomy) == {"arts", "arts > music"}
    assert {taxonomy[each].id for each in ("song", "A:3", "http://purl.obolibrary.org/obo/A_2")} == {"A:2"}


def test_mesh_drops_the_edge_that_closes_a_cycle(read):
    with pytest.warns(InputWarning, match="dropped the edge Morals > Ethics"):
        taxonomy = read("mtrees.bin", "Ethics;K01\nMorals;K01.1\nMind;F01\nMorals;F01.8\nEthics;F01.8.5\n")
    assert (taxonomy.ids, taxonomy["F01.8"].parents) == (("Ethics", "Mind", "Morals"), ("Ethics", "Mind"))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx", "t.ttl", "t.rdf", "t.csv.gz"])
def test_what_is_written_reads_back_the_same(tmp_path, name):
    labels = [
        Label("007", "=1+1", aliases=("a|b", "[c]")),
        Label("-1", "'@x"),
        Label("http://example.org/é", 'Say "hi", _x0041_'),
    ]
    taxonomy = Taxonomy([*labels, Label("a b/c", "+", ("007", "-1"), ("one", "two"))])
    taxonomy.write(tmp_path / name)
    assert Taxonomy.read(tmp_path / name) == taxonomy


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "id,parent\na,\nb,x\nc,y\n", "t.csv: 2 problems:\n  row 3: 'b' has the parent 'x'.*\n  row 4"),
        ("t.csv", "id,parent,name\na,,One\na,,Two\n", "row 3: the id 'a' has two names"),
        ("t.csv", "id,parent\na,b\nb,a\n", "row 2: a cycle"),
        ("t.csv", "nr,wort\na,One\n", "expected the columns id, parent.*--id-column.*'nr', 'wort'"),
        ("t.csv", "id,parent,name\na,,Song, dance\n", "row 2: 4 cells under 3 headings"),
        ("t.csv", "id,parent\n", "no labels"),
        ("t.csv", "L1,L2,L3\na,,c\n", "row 2: the path 'a >  > c' has an empty step"),
        ("t.tsv", "", "empty"),
        ("t.txt", "Arts\n  Jazz\n", "indenting gives no parents"),
        ("t.txt", "Arts\nCafé\n".encode("cp1252"), "line 2: not UTF-8"),
        ("t.json", '{\n"a": }', "line 2: not valid JSON"),
        ("t.json", json.dumps("x").join(['{"a": ' * 150, "}" * 150]), "limit is 100 levels"),
        ("t.ttl", SKOS + ":d :e", "not valid Turtle"),
        ("t.rdf", "<a>", "root <a>"),
        ("t.obo", "[Term]\nnonsense\n", "not valid OBO"),
        ("t.xlsx", "text", "not an Excel workbook"),
        ("t.xls", "text", "save it as .xlsx"),
    ],
)
def test_a_bad_file_names_its_fault(read, name, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(name, content)
    assert name in str(caught.value)


@needs_shared
@pytest.mark.filterwarnings("ignore::hiergraph.errors.InputWarning")
@pytest.mark.parametrize(
    ("name", "counts"),
    {
        "google-product-taxonomy.en-US.txt": (5795, 5774, 7, 0),
        "iab-content-3.1.tsv": (704, 667, 4, 0),
        "rcv1.taxonomy": (103, 99, 4, 0),
        "mtrees2015.bin": (27453, 37332, 16, 8074),
        "stw-9.06.skos.ttl": (6243, 13233, 13, 4557),
        "yso-archaeology.skos.ttl": (130, 51, 3, 0),
        "yso-archaeology.skos.rdf": (130, 51, 3, 0),
        "eco-basic.obo": (2196, 3735, 10, 1482),
        "stw-en.tsv": (6243, 0, 1),
        "iptc-cptall-en-GB.json": (1392, 1375, 6),
        "physh.json.gz": (3847, 3629, 8),
        "UAT.json": (2275, 2645, 11),
        "EDAM_1.25.csv": (2359, 3434, 9),
        "iab-audience-1.1.tsv": (1558, 1555, 6),
        "iab-adproduct-2.0.tsv": (583, 537, 3),
        "naics-2022.xlsx": (2125, 2105, 5),
        "nace-2.1.csv": (1047, 1025, 4),
        "EDAM_dev.owl": (2419, 3519, 9),
        "bk-concepts.ndjson": (2093, 2088, 6),
        "mesh-desc-samples.xml": (43, 6, 3),
        "acm-ccs2012.xml": (2299, 2390, 6),
    }.items(),
)
def test_published_taxonomies(name, counts, caplog):
    taxonomy = Taxonomy.read(SHARED / "data/taxonomies" / name)
    shape = taxonomy.summary()
    assert (shape["labels"], shape["edges"], shape["levels"], shape["multi_parent"])[: len(counts)] == counts
    assert name.startswith(("rcv1", "mtrees")) or sum(label.name == label.id for label in taxonomy) < len(taxonomy) / 50
    assert not caplog.records
