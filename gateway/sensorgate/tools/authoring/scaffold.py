"""Writes a new plugin package."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from sensorgate.api import API_VERSION
from sensorgate.contracts.errors import UserError
from sensorgate.plugin_host import registry
from sensorgate.tools.authoring.kinds import KINDS

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", re.IGNORECASE | re.ASCII)
_TEMPLATES = files("sensorgate.tools.authoring") / "templates"


def write_package(name: str, kind: str, parent: Path) -> Path:
    _check_name(name)
    folder = parent / name
    if folder.exists():
        raise UserError(f"{folder} exists already")
    words = re.split("[-_]", name.lower())
    module = "_".join(["sensorgate", *words])
    usage = Template(KINDS[kind].usage)
    values = {
        "name": name,
        "kind": kind,
        "module": module,
        "package": module.replace("_", "-"),
        "api": API_VERSION,
        "Class": "".join(word.capitalize() for word in (*words, kind)),
        "usage": usage.substitute(name=f'"{name}"', function=name.replace("-", "_")),
        "place": KINDS[kind].place,
    }
    templates = {
        folder / "pyproject.toml": "pyproject.toml.in",
        folder / "README.md": "README.md.in",
        folder / "src" / module / "__init__.py": f"{kind}.py.in",
        folder / "tests" / f"test_{module}.py": f"test_{kind}.py.in",
    }
    for path, template in templates.items():
        text = (_TEMPLATES / template).read_text(encoding="utf-8")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(values), encoding="utf-8")
    return folder


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name.lower() == "none":
        raise UserError(
            f"'{name}' cannot be a plugin's name; "
            "use letters, digits, - and _, starting with a letter"
        )
    if name in registry.installed():
        raise UserError(f"the name '{name}' is taken by {registry.installed()[name][0].package}")
    if name.lower() == "plugins":  # its module would be that of the bundled plugins
        raise UserError("the name 'plugins' is taken by sensorgate")
