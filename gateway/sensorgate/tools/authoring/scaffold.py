"""Writes a new plugin package."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from sensorgate.api import API_VERSION
from sensorgate.contracts.errors import UserError
from sensorgate.plugin_host import registry

_USAGE = {
    "decoder": "decoder: {use: $name, separator: ';'}",
    "outlier": "outliers: [sentinel, spike, {use: $name, step: 5}]",
    "imputer": "imputer: {use: $name, slots: 10}",
    "aggregator": "aggregators: [{use: $name, every: 5m, above: 25}]",
}


def write_package(name: str, kind: str, parent: Path) -> Path:
    if (
        not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name, re.IGNORECASE | re.ASCII)
        or name.lower() == "none"
    ):
        raise UserError(
            f"'{name}' cannot be a plugin's name; use letters, digits, - and _, starting with a letter"
        )
    if name in registry.installed():
        raise UserError(f"the name '{name}' is taken by {registry.installed()[name][0].package}")
    words = re.split("[-_]", name.lower())
    module = "_".join(["sensorgate", *words])
    if module == "sensorgate_plugins":
        raise UserError("the name 'plugins' is taken by sensorgate")
    folder = parent / name
    if folder.exists():
        raise UserError(f"{folder} exists already")
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "api": API_VERSION,
    }
    values["Class"] = "".join(word.capitalize() for word in (*words, kind))
    values["usage"] = Template(_USAGE[kind]).substitute(name=f'"{name}"')
    layout = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": f"{kind}.py",
        f"tests/test_{module}.py": f"test_{kind}.py",
    }
    for path, template in layout.items():
        text = (files("sensorgate.tools.authoring") / "templates" / f"{template}.in").read_text(
            encoding="utf-8"
        )
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(values), encoding="utf-8")
    return folder
