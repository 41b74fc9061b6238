"""A taxonomy as a model stores it."""

from hiergraph.errors import InputError
from hiergraph.storage.contents import Json
from hiergraph.taxonomy import Label, Name, Taxonomy


def encode_labels(taxonomy: Taxonomy) -> list[Json]:
    """The labels in the order of their columns, each without its empty parts."""
    return [{key: value for key, value in _encode_label(label).items() if value} for label in taxonomy]


def decode_labels(rows: list[Json]) -> Taxonomy:
    """The taxonomy that `encode_labels` gave these rows for."""
    try:
        taxonomy = Taxonomy(decode_each(rows))
    except InputError as error:
        raise ValueError(f"its taxonomy: {error}") from None
    if list(taxonomy.ids) != [row["id"] for row in rows]:
        raise ValueError("its labels are not in the order of their columns")
    return taxonomy


def decode_each(rows: list[Json]) -> list[Label]:
    """The labels of these rows, which need not make a taxonomy."""
    return list(map(_decode_label, rows))


def _encode_label(label: Label) -> Json:
    return {
        "id": label.id,
        "name": label.name,
        "parents": label.parents,
        "aliases": label.aliases,
        "notation": label.notation,
        "names": [[name.text, name.language, name.kind] for name in label.names],
        "related": label.related,
        "description": label.description,
    }


def _decode_label(row: Json) -> Label:
    return Label(
        id=row["id"],
        name=row["name"],
        parents=tuple(row.get("parents", ())),
        aliases=tuple(row.get("aliases", ())),
        notation=row.get("notation", ""),
        names=tuple(Name(text, language, kind) for text, language, kind in row.get("names", ())),
        related=tuple(row.get("related", ())),
        description=row.get("description", ""),
    )
