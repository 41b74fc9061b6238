"""Match the labels of a taxonomy with those of its next edition."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from hiergraph.errors import InputError, Problems, counted, warn_count
from hiergraph.io.tables.cells import plain
from hiergraph.taxonomy import Label, Taxonomy

# The most labels that a refusal lists: enough to write the map of a usual edition in one go.
_DOUBTS_SHOWN = 50
# The most candidates that it lists for each, so that they fit a line.
_CANDIDATES_SHOWN = 3
# The share of matching characters from which two names are spellings of one, as "Colour" and "Colors" are.
_SIMILAR = 0.8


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
    """Return the new id of each old label that lives on, by `mapping`, by aliases, by names and last by ids.

    An empty target in `mapping` removes a label. Raise `InputError` where names and ids leave a label in doubt.
    """
    matcher = _Matcher(old, new)
    matcher.follow_map(mapping)
    matcher.follow_aliases()
    matcher.follow_unique_names()
    matcher.follow_repeated_names()
    matcher.follow_ids()
    if matcher.doubts:
        cause = f"ids and names leave {counted(len(matcher.doubts), 'label')} in doubt"
        advice = "give each its new label with --map, or an empty one to remove it"
        raise InputError("\n  ".join([f"{cause}; {advice}:", *islice(matcher.doubts.values(), _DOUBTS_SHOWN)]))
    successors = {id: successor for id, successor in matcher.successors.items() if successor}
    reused = sum(id in new and successors.get(id) != id for id in old.ids)
    warn_count(reused, "old id", "the new taxonomy gives {} to other labels; convert files that have the old ids")
    return successors


class _Matcher:
    """Settles the old labels step by step. Each step looks only at those that are still open.

    Attributes:
        successors: The new id of each settled label, or an empty one if it is removed.
        doubts: A message for each label that cannot be settled.
        taken_by_name: The new ids that a label with another id has gone to for its name.
    """

    def __init__(self, old: Taxonomy, new: Taxonomy) -> None:
        self.old = old
        self.new = new
        self.successors: dict[str, str] = {}
        self.doubts: dict[str, str] = {}
        self.taken_by_name: set[str] = set()
        self.old_by_name = _grouped((plain(label.name), label.id) for label in old)
        # The new edition may show its names in another language.
        self.new_names = {
            label.id: next((name for name in _names(label) if name in self.old_by_name), plain(label.name))
            for label in new
        }
        self.new_by_name = _grouped((name, id) for id, name in self.new_names.items())

    def follow_map(self, mapping: Mapping[str, str]) -> None:
        """Settle the labels that the user has mapped."""
        problems = Problems("the map")
        for source, target in mapping.items():
            try:
                self.successors[self.old[source].id] = "" if target in ("", None) else self.new[target].id
            except InputError as error:
                problems.add(f"{source} to {target}", error)
        problems.check()

    def follow_aliases(self) -> None:
        """Settle the labels whose id is gone, and is now an alias of one label."""
        by_alias = _grouped((alias, label.id) for label in self.new for alias in label.aliases)
        for label in self._open():
            heirs = by_alias.get(label.id, [])
            if label.id not in self.new and len(heirs) == 1:
                self.successors[label.id] = heirs[0]

    def follow_unique_names(self) -> None:
        """Settle the labels whose name stands once in each edition."""
        for label in self._open():
            name = plain(label.name)
            namesakes = self.new_by_name.get(name, [])
            if len(namesakes) != 1 or len(self.old_by_name[name]) != 1:
                continue
            # With no third label involved, it may as well have been renamed, and its name given to a new label.
            is_id_free = label.id in self.new and self.new_names[label.id] not in self.old_by_name
            if is_id_free and namesakes[0] not in self.old and label.id not in self.new[namesakes[0]].aliases:
                self._doubt(label, [label.id, *namesakes])
            else:
                self._follow_name(label, namesakes[0])

    def follow_repeated_names(self) -> None:
        """Settle the labels with a name such as "Other", by their parents or else by their ids."""
        by_place = _grouped(
            ((self.new_names[label.id], parent), label.id) for label in self.new for parent in label.parents or [""]
        )
        for label in self._open():  # from the top down, so that parents are settled first
            name = plain(label.name)
            parents = [self.successors.get(parent, parent) or None for parent in label.parents] or [""]
            in_place = {id for parent in parents for id in by_place.get((name, parent), ())}
            if len(in_place) == 1:
                self._follow_name(label, in_place.pop())
            elif self.new_names.get(label.id) == name:
                self.successors[label.id] = label.id
        taken = set(self.successors.values())
        free_by_name = _grouped((name, id) for id, name in self.new_names.items() if id not in taken)
        open_names = Counter(plain(label.name) for label in self._open())
        for label in self._open():
            name = plain(label.name)
            free = free_by_name.get(name, [])
            # Where ids are paths, renaming a label changes the ids of all labels under it.
            is_orphan = not any(self.successors.get(parent) or parent in self.new for parent in label.parents)
            if len(free) == open_names[name] == 1 and is_orphan and label.id not in self.new:
                self._follow_name(label, free[0])
            elif free:
                self._doubt(label, free)

    def follow_ids(self) -> None:
        """Settle the labels whose name is gone and whose id is not: they were renamed, unless ids were given anew."""
        renamed = [label for label in self._open() if label.id in self.new]
        unrelated = {label.id for label in renamed if not _are_related(label, self.new[label.id])}
        are_ids_new = self._is_renumbered() or self._is_another_taxonomy(len(unrelated))
        for label in renamed:
            parents = {self.successors.get(parent, parent) for parent in label.parents} - {label.id}
            is_moved = parents != set(self.new[label.id].parents)
            if label.id in self.taken_by_name:
                self.successors[label.id] = ""
            elif label.id in unrelated and (are_ids_new or is_moved):
                self._doubt(label, [label.id])
            else:
                self.successors[label.id] = label.id

    def _is_renumbered(self) -> bool:
        """Whether some label has kept its name under another id, and either id has passed between two labels."""
        return any(
            successor not in ("", id)
            and self.new_names[successor] == plain(self.old[id].name)
            and (id in self.new or (successor in self.taken_by_name and successor in self.old))
            for id, successor in self.successors.items()
        )

    def _is_another_taxonomy(self, unrelated: int) -> bool:
        """Whether most ids have unrelated names now. A translation has too, but keeps the whole hierarchy."""
        shared = sum(id in self.new for id in self.old.ids)
        is_same_shape = self.old.ids == self.new.ids and not (self.old.parents != self.new.parents).nnz
        return 2 * unrelated > shared > 1 and not (is_same_shape and self.old.depth > 1)

    def _open(self) -> list[Label]:
        return [label for label in self.old if label.id not in self.successors and label.id not in self.doubts]

    def _follow_name(self, label: Label, successor: str) -> None:
        self.successors[label.id] = successor
        if successor != label.id:
            self.taken_by_name.add(successor)

    def _doubt(self, label: Label, candidates: list[str]) -> None:
        choices = " or ".join(f"{self.new[id].name!r} ({id})" for id in candidates[:_CANDIDATES_SHOWN])
        self.doubts[label.id] = f"{label.name!r} ({label.id}) may have become {choices}"


def _names(label: Label) -> list[str]:
    """A label's name, and then its preferred names in all languages, normalized."""
    return [plain(label.name), *(plain(name.text) for name in label.names if name.kind == "preferred")]


def _are_related(before: Label, after: Label) -> bool:
    """Whether anything besides the id says that two labels are one: a shared or similar name, or the lack of any."""
    if before.name == before.id or after.name == after.id:
        return True
    spellings = [{*_names(label), *map(plain, label.aliases)} for label in (before, after)]
    if plain(before.name) in spellings[1] or plain(after.name) in spellings[0]:
        return True
    shorter, longer = sorted((plain(before.name), plain(after.name)), key=len)
    return f" {shorter} " in f" {longer} " or SequenceMatcher(None, shorter, longer).ratio() >= _SIMILAR


def _grouped(pairs: Iterable[tuple[Any, str]]) -> dict[Any, list[str]]:
    groups: dict[Any, list[str]] = {}
    for key, id in pairs:
        groups.setdefault(key, []).append(id)
    return groups


def changes_between(old: Taxonomy, new: Taxonomy, successors: dict[str, str]) -> Changes:
    """List how two editions differ, given the new id of each old label that lives on."""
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
    """Return the new edition with the old ids as aliases, so that records which have those still load.

    An old id or alias that the new edition uses for another label is left out.
    """
    former = defaultdict[str, list[str]](list)
    for id, successor in successors.items():
        if id != successor:
            former[successor] += [each for each in (id, *old[id].aliases) if {*new.lookup.called(each)} <= {successor}]
    return Taxonomy(replace(label, aliases=(*label.aliases, *former[label.id])) for label in new)
