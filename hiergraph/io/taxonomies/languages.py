"""Compare language tags, and pick a label's name in a language."""

from hiergraph.io.records import Label


def language_tag(code: str) -> str:
    """Normalize a language code as a user may type it: `pt_BR` becomes `pt-br`."""
    return code.strip().lower().replace("_", "-")


def same_language(tag: str, other: str) -> bool:
    """Whether two tags name one language, whatever their regions."""
    return tag.partition("-")[0] == other.partition("-")[0]


def name_in(label: Label, tag: str) -> str:
    """Return a label's preferred name with this tag, or else in another region's form, or else its present name."""
    fitting = (name for name in label.names if name.kind == "preferred" and same_language(name.language, tag))
    best = min(fitting, key=lambda name: (name.language != tag, name.text != label.name, name), default=None)
    return best.text if best else label.name
