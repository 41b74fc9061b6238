"""Drop deprecated terms and undefined parents from SKOS and OBO files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hiergraph.errors import counted, warn
from hiergraph.io.records import Label


def current_labels(terms: Mapping[str, Label], retired: Mapping[str, Sequence[str]], source: object) -> Iterator[Label]:
    """Yield the terms that are not deprecated, without parents that are deprecated or undefined.

    `retired` maps each deprecated term to its replacements, which get its id and name as aliases.
    """
    inherited: dict[str, list[str]] = {}
    for old in retired:
        heirs = [old]
        for heir in heirs:  # grows, because a replacement may have been replaced in turn
            heirs += [each for each in retired.get(heir, ()) if each not in heirs]
            inherited.setdefault(heir, []).extend(filter(None, (old, terms[old].name)))
    outside = set()
    for id, term in terms.items():
        if id not in retired:
            outside |= {parent for parent in term.parents if parent not in terms}
            parents = tuple(parent for parent in term.parents if parent in terms and parent not in retired)
            yield replace(term, parents=parents, aliases=(*term.aliases, *inherited.get(id, ())))
    if outside:
        warn(
            f"{source}: left out {counted(len(outside), 'parent')} that the file does not define, "
            f"such as {min(outside)}"
        )
