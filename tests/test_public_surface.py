"""Every name, parameter, setting, command and flag that a released manual shows is still there.

`python -m tests.test_public_surface` adds what today's manual shows, for a release. Defaults are not recorded.
"""

import inspect
import json
import re
from dataclasses import fields
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from hiergraph.cli import app
from hiergraph.models.settings import Config
from tests.toy import ROOT

RECORD = ROOT / "tests/stored/public-surface.json"
RELEASED = json.loads(RECORD.read_text())
COMMANDS = get_command(app).commands


def parameters(member):
    """The parameters that a call may pass by position, in order; by name only; and those that it must pass."""
    is_class = inspect.isclass(member)
    if not callable(member) or (is_class and issubclass(member, Exception | dict)):
        return {}
    found = inspect.signature(member).parameters.values()
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    groups = {
        "positional": [each.name for each in named if each.kind != each.KEYWORD_ONLY],
        "keywords": [each.name for each in named if each.kind == each.KEYWORD_ONLY],
        "required": [each.name for each in named if each.default is each.empty],
    }
    return {group: names for group, names in groups.items() if names}


def keys(member):
    """The settings of a config, or the keys of a TypedDict."""
    return list(member.__annotations__) if issubclass(member, dict) else [each.name for each in fields(member)]


def command_line(command):
    """How many arguments a command takes, its flags, and what of both it requires."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments]
    required = [f"argument {number}" for number, each in enumerate(arguments, 1) if each.required]
    return {
        "arguments": len(arguments),
        "flags": [flag for each in options for flag in each.opts + each.secondary_opts],
        "required": required + [each.opts[0] for each in options if each.required],
    }


@pytest.mark.parametrize("name", RELEASED["calls"])
def test_a_released_call_still_binds(name):
    released = RELEASED["calls"][name]
    current = parameters(resolve_name(name))
    positional = released.get("positional", [])
    assert current.get("positional", [])[: len(positional)] == positional
    assert set(released.get("keywords", [])) <= {*current.get("positional", []), *current.get("keywords", [])}
    assert set(current.get("required", [])) <= set(released.get("required", []))


@pytest.mark.parametrize("name", RELEASED["keys"])
def test_released_settings_and_keys_are_still_there(name):
    assert set(RELEASED["keys"][name]) <= set(keys(resolve_name(name)))


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_released_command_line_still_parses(name):
    released = RELEASED["commands"][name]
    current = command_line(COMMANDS[name])
    assert current["arguments"] >= released["arguments"]
    assert set(released["flags"]) <= set(current["flags"])
    assert set(current["required"]) <= set(released["required"])


def shown_names(manual):
    """The names in the API reference, where a module stands for its `__all__`."""
    for name in re.findall(r"^::: (\S+)", manual, re.MULTILINE):
        if inspect.ismodule(module := resolve_name(name)):
            yield from (f"{name}:{each}" for each in module.__all__)
        else:
            yield ":".join(name.rsplit(".", 1))


def shown_members(owner):
    """The methods and properties of a class that have a docstring, or that its own docstring lists."""
    for name, member in vars(owner).items():
        is_method = inspect.isroutine(member) or isinstance(member, property)
        is_ours = not name.startswith("_") and not name.endswith("_request")  # scikit-learn adds `set_fit_request`
        if is_method and is_ours and name != "lookup" and (member.__doc__ or f" {name}: " in owner.__doc__):
            yield name


def shown_surface():
    manual = "\n".join(path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))])
    surface = {"calls": {}, "keys": {}, "commands": {}}
    for name in shown_names(manual):
        member = resolve_name(name)
        if inspect.isclass(member) and issubclass(member, Config | dict):
            surface["keys"][name] = keys(member)
            continue
        surface["calls"][name] = parameters(member)
        for each in shown_members(member) if inspect.isclass(member) else ():
            surface["calls"][f"{name}.{each}"] = parameters(getattr(member, each))
    shown_flags = set(re.findall(r"--[a-z-]+", manual))
    for name, command in COMMANDS.items():
        line = command_line(command)
        surface["commands"][name] = line | {"flags": [flag for flag in line["flags"] if flag in shown_flags]}
    return surface


if __name__ == "__main__":
    groups = []
    for group, shown in shown_surface().items():
        lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in (RELEASED[group] | shown).items()]
        groups.append(f'"{group}": {{\n' + ",\n".join(lines) + "\n}")
    RECORD.write_text("{" + ",\n".join(groups) + "}\n")
