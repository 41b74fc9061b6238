from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import given

from hiergraph import InputError, Taxonomy
from hiergraph.taxonomy import Label
from tests.toy import TAXONOMY, dags


@given(dags(12))
def test_the_ancestors_are_those_of_networkx(taxonomy):
    graph = nx.DiGraph((parent, label.id) for label in taxonomy for parent in label.parents)
    graph.add_nodes_from(taxonomy.ids)
    for id, row in zip(taxonomy.ids, taxonomy.ancestors, strict=True):
        assert {taxonomy.ids[column] for column in row.indices} == nx.ancestors(graph, id)


@given(dags(12))
def test_levels_closure_and_paths_agree_with_networkx(taxonomy):
    graph = taxonomy.to_networkx()
    for id in taxonomy.ids:
        lineage = nx.ancestors(graph, id) | {id}
        assert set(taxonomy.close([id])) == lineage
        assert taxonomy.level(id) == len(nx.dag_longest_path(graph.subgraph(lineage))) == len(taxonomy.path(id))
        assert all(graph.has_edge(*edge) for edge in pairwise(taxonomy.path(id)))
    assert list(taxonomy.ids) == sorted(taxonomy.ids, key=lambda id: (taxonomy.level(id), id))


@given(dags())
def test_it_survives_networkx_and_heterodata(taxonomy):
    assert Taxonomy.from_networkx(taxonomy.to_networkx()) == taxonomy
    assert Taxonomy.from_heterodata(taxonomy.to_heterodata()) == taxonomy


def test_the_summary():
    expected = {"labels": 13, "edges": 11, "levels": 3, "multi_parent": 1, "labels_by_level": [3, 6, 4]}
    assert expected.items() <= TAXONOMY.summary().items()


def test_a_dag_with_countless_paths_is_closed_at_once():
    ladder = [Label(f"{side}{n}", parents=(f"a{n - 1}", f"b{n - 1}") if n else ()) for n in range(90) for side in "ab"]
    assert len(Taxonomy(ladder).close(["a89"])) == 179


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([Label("a", parents=("b",)), Label("b", parents=("a",)), Label("c", parents=("a",))], "cycle.*a > b > a"),
        ([Label("a", parents=("a",))], "cycle.*a > a"),
        ([Label("music"), Label("jazz", parents=("musik",))], "parent 'musik'.*did you mean 'music'"),
        ([Label("a", "One"), Label("a", "Two")], "two names, 'One' and 'Two'"),
        ([], "no labels"),
        ([Label(str(n), parents=(str(n - 1),) if n else ()) for n in range(101)], "limit is 100 levels"),
    ],
)
def test_a_bad_taxonomy_names_its_fault(labels, cause):
    with pytest.raises(InputError, match=cause):
        Taxonomy(labels)


def test_too_many_labels_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr("hiergraph.taxonomy.MAX_LABELS", 50)
    with pytest.raises(InputError, match="the limit is 50"):
        Taxonomy(Label(str(number)) for number in range(10**12))
