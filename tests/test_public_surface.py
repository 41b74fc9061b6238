"""Every released name, argument, setting and flag is still there, in its place and with its default.

`python -m tests.test_public_surface` records today's surface for a release. Recorded entries are never removed.
"""

import inspect
import json
from dataclasses import is_dataclass
from importlib import import_module
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from hiergraph.cli import app
from tests.toy import ROOT

RECORD = ROOT / "tests/stored/public-surface.json"
MODULES = ["", ".review", ".models", ".layers", ".graphs", ".text", ".datasets", ".metrics"]
OTHER_NAMES = [
    "hiergraph.taxonomy:Label",
    "hiergraph.errors:InputWarning",
    "hiergraph.review.auditing:Finding",
    "hiergraph.review.explanation:Explanation",
    "hiergraph.review.explanation:Step",
    "hiergraph.review.updating:Changes",
    "hiergraph.models.settings:Config",
    "hiergraph.models.graph_embedding:GraphConfig",
    "hiergraph.models.hybrid:HybridConfig",
    "hiergraph.models.hvhmc:HvhmcConfig",
    "hiergraph.models.hector:HectorConfig",
]


def parameters(member):
    """The name, kind and default of each parameter; of a TypedDict, its keys."""
    if inspect.isclass(member) and issubclass(member, dict):
        return [[key, "KEY", None] for key in member.__annotations__]
    if not callable(member) or (inspect.isclass(member) and issubclass(member, Exception)):
        return []
    signature = inspect.signature(member).parameters.values()
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in signature
    ]


def flags(command):
    """The position or the spellings of each of a command's parameters, with its default."""
    found = get_command(app).commands[command].params
    arguments = [each for each in found if each.param_type_name == "argument"]
    return {
        f"argument {arguments.index(each) + 1}" if each in arguments else each.opts[0]: (
            "required" if each.required else repr(each.default)
        )
        for each in found
    }


def surface():
    modules = [import_module(f"hiergraph{name}") for name in MODULES]
    names = [f"{module.__name__}:{name}" for module in modules for name in module.__all__] + OTHER_NAMES
    for name in list(names):
        if inspect.isclass(owner := resolve_name(name)):
            fields = owner.__dataclass_fields__ if is_dataclass(owner) else ()
            names += [f"{name}.{member}" for member in vars(owner) if member[0] != "_" and member not in fields]
    return {
        "python": {name: parameters(resolve_name(name)) for name in names if "_request" not in name},
        "commands": {command: flags(command) for command in get_command(app).commands},
    }


RELEASED = json.loads(RECORD.read_text()) if RECORD.exists() else surface()


@pytest.mark.parametrize("module", sorted({name.partition(":")[0] for name in RELEASED["python"]}))
def test_released_calls_still_bind(module):
    for name, released in RELEASED["python"].items():
        if name.startswith(f"{module}:"):
            current = parameters(resolve_name(name))
            by_name = {each[0]: each for each in current}
            for position, (key, kind, default) in enumerate(released):
                assert by_name[key][1] == kind, (name, key)
                assert default in (None, by_name[key][2]), (name, key)
                assert kind != "POSITIONAL_OR_KEYWORD" or current[position][0] == key, (name, key)
            added = [each for each in current if each[0] not in {key for key, _, _ in released}]
            assert all(default is not None or kind in ("KEY", "VAR_KEYWORD") for _, kind, default in added), name


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_released_command_lines_still_parse(command):
    released, current = RELEASED["commands"][command], flags(command)
    assert all(default in ("required", current[flag]) and flag in current for flag, default in released.items())
    assert all(released.get(flag) == "required" for flag, default in current.items() if default == "required")


if __name__ == "__main__":
    today = surface()
    groups = (
        f'"{group}": {{\n' + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries) + "\n}"
        for group in today
        for entries in [(RELEASED[group] | today[group]).items()]
    )
    RECORD.write_text("{" + ",\n".join(groups) + "}\n")
