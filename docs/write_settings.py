"""Write `settings.md` from the config classes: `python docs/write_settings.py`."""

import inspect
import re
from dataclasses import Field, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from hiergraph.models.registry import MODELS

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

<!-- Written by docs/write_settings.py from the config classes. -->

Pass settings as `--set KEY=VALUE`, or as `Tagger(config=...)` with a dict or a dataclass from `hiergraph.models`.
A setting that you give wins over a preset or a variant.
"""


def meanings(config_type: type) -> dict[str, str]:
    """What each setting means, by the `Attributes` in the docstrings of a class and its bases."""
    found = {}
    for owner in reversed(config_type.__mro__):
        attributes = inspect.cleandoc(owner.__doc__ or "").partition("Attributes:")[2]
        for name, text in re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", attributes, re.MULTILINE):
            found[name] = " ".join(text.split())
    return found


def spelled(value: object) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, tuple):
        return ",".join(value)
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def row(setting: Field, meaning: str) -> str:
    """A setting's line in a table. It lists the choices that the meaning does not name."""
    choices = get_args(setting.type) if get_origin(setting.type) is Literal else ()
    unnamed = [f"`{choice}`" for choice in choices if choice != setting.default and f"`{choice}`" not in meaning]
    others = f" Also {', '.join(unnamed)}." if unnamed else ""
    return f"| `{setting.name}` | `{spelled(setting.default)}` | {meaning}{others} |"


def rows(config_type: type) -> list[str]:
    """A line for each setting of a model."""
    described = meanings(config_type)
    return [row(setting, described[setting.name]) for setting in fields(config_type)]


def page() -> str:
    """A table of the lines that all models share, and one of each model's other lines."""
    by_model = {name: rows(model.config_type) for name, model in MODELS.items()}
    shared = [line for line in by_model["hybrid"] if all(line in lines for lines in by_model.values())]
    tables = {"Every model": shared}
    tables |= {name: [line for line in lines if line not in shared] for name, lines in by_model.items()}
    header = "| setting | default | meaning |\n|---|---|---|\n"
    return INTRODUCTION + "".join(
        f"\n## {title}\n\n{header}" + "\n".join(lines) + "\n" for title, lines in tables.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
