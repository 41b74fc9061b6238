"""Write `settings.md` from the config classes: `python docs/write_settings.py`."""

import inspect
import re
from dataclasses import Field, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from hiergraph.models.registry import MODELS

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = f"""# Settings

<!-- Written by docs/write_settings.py from the config classes. -->

Pass settings as `--set KEY=VALUE`, or as `Tagger(config=...)` with a dict or a dataclass from `hiergraph.models`.
A setting that you give wins over a preset or a variant. Several defaults are those of {", ".join(MODELS)}.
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


def described(config_type: type) -> dict[tuple[str, str], str]:
    """The default of each setting of a model, by the setting's name and meaning."""
    texts = meanings(config_type)
    return {
        (each.name, texts[each.name] + other_choices(each, texts[each.name])): spelled(each.default)
        for each in fields(config_type)
    }


def other_choices(setting: Field, meaning: str) -> str:
    """A sentence with the choices that are neither the default nor named in the meaning, if there are any."""
    choices = get_args(setting.type) if get_origin(setting.type) is Literal else ()
    unnamed = [f"`{choice}`" for choice in choices if choice != setting.default and f"`{choice}`" not in meaning]
    return f" Also {', '.join(unnamed)}." if unnamed else ""


def table(title: str, settings: list[tuple[str, str]], models: list[dict[tuple[str, str], str]]) -> str:
    """A section with a line for each setting. A default is given for each model where they differ."""
    lines = [f"\n## {title}\n", "| setting | default | meaning |", "|---|---|---|"]
    for name, meaning in settings:
        defaults = [f"`{model[name, meaning]}`" for model in models]
        shown = defaults[0] if len(set(defaults)) == 1 else ", ".join(defaults)
        lines.append(f"| `{name}` | {shown} | {meaning} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    """A table of the settings that all models share, and one of each model's own."""
    models = {name: described(model.config_type) for name, model in MODELS.items()}
    shared = [setting for setting in models["hybrid"] if all(setting in model for model in models.values())]
    tables = [table("Every model", shared, list(models.values()))]
    for name, model in models.items():
        tables.append(table(name, [setting for setting in model if setting not in shared], [model]))
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
