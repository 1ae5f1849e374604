"""Installs a plugin beside the daemon, leaving the daemon's own packages as they are."""

import os
import subprocess
import sys
import sysconfig
from importlib import invalidate_caches, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sensorgate.contracts.errors import UserError
from sensorgate.plugin_host import registry

_PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
_IMPORT = """
import sys
from sensorgate.contracts import errors
from sensorgate.plugin_host import registry
try:
    for name in sys.argv[1:]:
        registry.load(name)
except errors.UserError as error:
    sys.exit(str(error))
"""


def install(spec: str) -> list[str]:
    """Install anything that pip takes. Returns the names of the plugins that came with it."""
    if not os.access(sysconfig.get_path("purelib"), os.W_OK):
        raise UserError(f"{sys.prefix} is not writable; run this with sudo")
    if Path(spec, "pyproject.toml").is_file():
        spec = str(
            Path(spec).absolute()
        )  # pip would take a bare folder name for a stranger's package, and fetch that
    before = _packages()
    with TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name, version in own_packages().items()))
        # The service runs as another user, who must be able to read what is installed.
        done = subprocess.run(
            [*_PIP, "install", "--upgrade", "--constraint", pins, "--", spec],
            umask=0o022,
            check=False,
        )
    if done.returncode:
        raise UserError(f"pip could not install {spec}. If it reports a conflict, the plugin needs other versions of "
                        "sensorgate's own dependencies, which are never changed")  # fmt: skip
    changed = {name for name, stamp in _packages().items() if stamp != before.get(name)}
    registry.refresh()
    claims = {
        name: [entry.package for entry in entries] for name, entries in registry.installed().items()
    }
    names = [
        name for name, packages in claims.items() if changed & set(map(canonicalize_name, packages))
    ]
    if changed and (problem := _problem(names, claims)):
        if new := sorted(changed - before.keys()):
            subprocess.run([*_PIP, "uninstall", "--quiet", "--yes", *new], check=False)
        raise UserError(
            f"{problem}\n"
            + (f"Removed {', '.join(new)} again." if new else "Install its earlier version.")
        )
    return names


def _problem(names: list[str], claims: dict[str, list[str]]) -> str | None:
    if not names:
        return "the package has no plugins: no entry point in the group 'sensorgate'"
    for name in names:
        if len(claims[name]) > 1:
            return f"the name '{name}' is already taken: {' and '.join(claims[name])} both claim it"
    # A new process finds the new modules, and is the one that dies if they crash.
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _IMPORT, *names], capture_output=True, text=True, check=False
    )
    return (
        (trial.stderr.strip() or "importing the plugin crashed Python")
        if trial.returncode
        else None
    )


def own_packages() -> dict[str, str]:
    """The installed versions of sensorgate and of all that it needs."""
    versions: dict[str, str] = {}
    waiting, seen = [Requirement("sensorgate")], set()
    while waiting:
        wanted = waiting.pop()
        if (key := (canonicalize_name(wanted.name), frozenset(wanted.extras))) not in seen:
            seen.add(key)
            package = metadata.distribution(wanted.name)
            versions[key[0]] = package.version
            for need in map(Requirement, package.requires or ()):
                if not need.marker or any(
                    need.marker.evaluate({"extra": extra}) for extra in ("", *wanted.extras)
                ):
                    waiting.append(need)
    return versions


def _packages() -> dict[str, tuple[str, int]]:
    """Each installed package's version and time of installation."""
    invalidate_caches()
    found = {}
    for folder in {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}:
        for path in Path(folder).glob("*.dist-info"):
            package = metadata.Distribution.at(path)
            found[str(canonicalize_name(package.name))] = package.version, path.stat().st_mtime_ns
    return found
