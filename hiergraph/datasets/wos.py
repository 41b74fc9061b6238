"""The Web of Science sets: abstracts with one domain and one area each (Kowsari et al., 2017)."""

from collections import Counter
from pathlib import Path

from hiergraph.corpus import Corpus
from hiergraph.datasets.dataset import Dataset, seeded_split
from hiergraph.datasets.downloads import Remote, find, member
from hiergraph.errors import InputError, Problems
from hiergraph.io.files import read_lines
from hiergraph.io.tables.cells import heading
from hiergraph.io.tables.table import read_table
from hiergraph.taxonomy import Label, Taxonomy

ARCHIVE = Remote(
    "WebOfScience.zip",
    "https://data.mendeley.com/public-files/datasets/9rw3vkcfy4/files/c9ea673d-5542-44c0-ab7b-f1311f7d61df/file_downloaded",
    "sha256:b787d484bff88b0dcdb3fa291d06ec9d2f025dc2a67ce1045d0c688cd96ccf8a",
)
_NAME_COLUMNS = {"y1", "y2", "domain", "area"}


def read_wos(folder: Path, size: int) -> Dataset:
    """Read a WOS set, downloading it if needed. A domain's id is its number, and an area's is `domain.area`."""
    files = [member(folder, ARCHIVE, f"wos{size}/{name}.txt") for name in ("x", "yl1", "yl2")]
    texts, domains, areas = ([line.strip() for line in read_lines(file)] for file in files)
    if not len(texts) == len(domains) == len(areas):
        raise InputError(f"{files[0].parent}: X.txt, YL1.txt and YL2.txt differ in their number of lines")
    # The sheet of names numbers the labels as the largest set does.
    sheet = find(folder, "data.xlsx", "data*.tsv") if size == 46985 else None
    names = read_names(sheet) if sheet else {}
    ids = [f"{domain}.{area}" for domain, area in zip(domains, areas, strict=True)]
    parents = dict.fromkeys(domains, ()) | {id: (domain,) for id, domain in zip(ids, domains, strict=True)}
    taxonomy = Taxonomy(Label(id, names.get(id, ""), above) for id, above in parents.items())
    return seeded_split(Corpus(taxonomy, texts=texts, labels=[[id] for id in ids]), 0.16, 0.2)


def read_names(sheet: Path) -> dict[str, str]:
    """Read the name of each label id from the metadata sheet. An id with two names gets the more frequent."""
    problems, counts = Problems(sheet), Counter[tuple[str, str]]()
    for row in read_table(
        sheet, lambda found: _NAME_COLUMNS.issubset(found), "expected Y1, Y2, Domain, area", problems
    ):
        cells = {heading(name): value.strip() for name, value in zip(row.header, row.values, strict=True)}
        counts.update([(cells["y1"], cells["domain"]), (f"{cells['y1']}.{cells['y2']}", cells["area"])])
    problems.check()
    return dict(pair for pair, _ in reversed(counts.most_common()))
