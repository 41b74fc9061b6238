"""Leave out deprecated labels and undefined parents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hiergraph.errors import warn_count
from hiergraph.io.records import Label


def current_labels(
    labels: Sequence[Label], retired: Mapping[str, Sequence[str]], source: object, drop_undefined: bool = True
) -> Iterator[Label]:
    """Yield the labels that are not deprecated.

    `retired` maps each deprecated label to its replacements. Those get its id and name as aliases, and its children.
    Without a replacement, the children lose that parent.
    """
    parents: dict[str, list[str]] = {}
    for label in labels:
        parents.setdefault(label.id, []).extend(label.parents)
    inherited: dict[str, list[str]] = {}
    for label in (label for label in labels if label.id in retired):
        for heir in _reachable(label.id, retired):
            inherited.setdefault(heir, []).extend(filter(None, (label.id, label.name)))

    def new_parents(child: str, old: str) -> list[str]:
        if old not in retired:
            return [old]
        heirs = (each for each in _reachable(old, retired) if each in parents and each not in retired)
        return [each for each in heirs if child not in _reachable(each, parents)]  # which would be a cycle

    outside = set()
    for label in (label for label in labels if label.id not in retired):
        above = [id for parent in label.parents for id in new_parents(label.id, parent)]
        outside |= {id for id in above if drop_undefined and id not in parents}
        parents[label.id] += above
        kept = tuple(id for id in above if id not in outside)
        yield replace(label, parents=kept, aliases=(*label.aliases, *inherited.get(label.id, ())))
    warn_count(len(retired), "deprecated label", f"{source}: left out {{}}")
    undefined = f"that the file does not define, such as {min(outside, default='')}"
    warn_count(len(outside), "parent", f"{source}: left out {{}} {undefined}")


def _reachable(start: str, edges: Mapping[str, Sequence[str]]) -> list[str]:
    found, seen = [start], {start}
    for id in found:
        found += (fresh := [each for each in dict.fromkeys(edges.get(id, ())) if each not in seen])
        seen.update(fresh)
    return found
