"""Match the labels of a taxonomy with those of its next edition."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hiergraph.errors import InputError, Problems
from hiergraph.io.tables.cells import plain
from hiergraph.taxonomy import Taxonomy


@dataclass
class Changes:
    """How a taxonomy differs from its last version.

    Attributes:
        added: The ids of the new labels.
        removed: The old ids that no label stands for now.
        renamed: The old and the new name of each label that has another name.
        moved: The old and the new parents of each label that has other parents.
        replaced: The new id of each old id that has changed.
        merged: The old ids of each label that stands for several.
    """

    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    renamed: dict[str, tuple[str, str]] = field(default_factory=dict)
    moved: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)
    merged: dict[str, list[str]] = field(default_factory=dict)


def find_successors(old: Taxonomy, new: Taxonomy, mapping: Mapping[str, str]) -> dict[str, str]:
    successors, problems = {id: id for id in old.ids if id in new}, Problems("the map")
    by_alias = defaultdict(list)
    for label in new:
        for alias in label.aliases:
            by_alias[alias].append(label.id)
    successors |= {id: by_alias[id][0] for id in old.ids if id not in successors and len(by_alias[id]) == 1}
    for source, target in mapping.items():
        try:
            successors[old[source].id] = new[target].id
        except InputError as error:
            problems.add(f"{source} to {target}", error)
    problems.check()
    # Where ids are paths, moving a label changes its id and keeps its name.
    gone, come = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    taken = set(successors.values())
    for names, taxonomy, settled in ((gone, old, successors), (come, new, taken)):
        for label in taxonomy:
            if label.id not in settled:
                names[plain(label.name)].append(label.id)
    return successors | {ids[0]: come[name][0] for name, ids in gone.items() if len(ids) == len(come[name]) == 1}


def changes_between(old: Taxonomy, new: Taxonomy, successors: dict[str, str]) -> Changes:
    sources = defaultdict(list)
    for id in old.ids:
        sources[successors.get(id)].append(id)
    changes = Changes(removed=sources[None])
    for label in new:
        ids = sources[label.id]
        if not ids:
            changes.added.append(label.id)
            continue
        before = old[label.id if label.id in ids else ids[0]]
        if ids[1:]:
            changes.merged[label.id] = ids
        elif before.id != label.id:
            changes.replaced[before.id] = label.id
        if before.name != label.name:
            changes.renamed[label.id] = (before.name, label.name)
        if {successors.get(parent) for parent in before.parents} - {label.id} != set(label.parents):
            changes.moved[label.id] = (before.parents, label.parents)
    return changes


def with_former_ids(old: Taxonomy, new: Taxonomy, successors: dict[str, str]) -> Taxonomy:
    """Return the new edition with the old ids as aliases, so that records which have those still load."""
    former = defaultdict[str, list[str]](list)
    for id, successor in successors.items():
        former[successor] += [id, *(old[id].aliases if id != successor else ())]
    return Taxonomy(replace(label, aliases=(*label.aliases, *former[label.id])) for label in new)
