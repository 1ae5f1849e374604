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
from sensorgate.plugin_host import hooks, registry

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
    """Install anything that pip takes. Returns its plugins' names, or else its own."""
    if not os.access(sysconfig.get_path("purelib"), os.W_OK):
        raise UserError(f"{sys.prefix} is not writable; run this with sudo")
    # pip would take a bare folder name for a stranger's package, and fetch that.
    if Path(spec, "pyproject.toml").is_file():
        spec = str(Path(spec).absolute())
    before = _packages()
    _pip_install(spec)
    changed = {name for name, stamp in _packages().items() if stamp != before.get(name)}
    if not changed:
        return []
    registry.refresh()
    names = [
        name
        for name, claims in registry.installed().items()
        if any(canonicalize_name(claim.package) in changed for claim in claims)
    ]
    if problem := _problem(names, changed):
        new = sorted(changed - before.keys())
        if not new:
            raise UserError(f"{problem}\nInstall its earlier version.")
        subprocess.run([*_PIP, "uninstall", "--quiet", "--yes", *new], check=False)
        raise UserError(f"{problem}\nRemoved {', '.join(new)} again.")
    return names or sorted(changed & _packages_with_hooks())


def _pip_install(spec: str) -> None:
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
        raise UserError(
            f"pip could not install {spec}. If it reports a conflict, the plugin needs other "
            "versions of sensorgate's own dependencies, which are never changed"
        )


def _packages_with_hooks() -> set[str]:
    entries = metadata.entry_points(group=hooks.GROUP)
    return {canonicalize_name(hooks.package_of(entry)) for entry in entries}


def _problem(names: list[str], changed: set[str]) -> str | None:
    if not names and not changed & _packages_with_hooks():
        return f"the package has no entry point in the group '{registry.GROUP}' or '{hooks.GROUP}'"
    for problem in hooks.hooks().problems:
        if changed & {canonicalize_name(word) for word in problem.split()}:
            return problem
    for name in names:
        packages = [claim.package for claim in registry.installed()[name]]
        if len(packages) > 1:
            return f"the name '{name}' is already taken: {' and '.join(packages)} both claim it"
    # A new process finds the new modules, and is the one that dies if they crash.
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _IMPORT, *names], capture_output=True, text=True, check=False
    )
    if trial.returncode:
        return trial.stderr.strip() or "importing the plugin crashed Python"
    return None


def own_packages() -> dict[str, str]:
    """The installed versions of sensorgate and of all that it needs."""
    versions: dict[str, str] = {}
    waiting = [Requirement("sensorgate")]
    seen = set()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        extras = frozenset({"", *wanted.extras})
        if (name, extras) in seen:
            continue
        seen.add((name, extras))
        package = metadata.distribution(name)
        versions[name] = package.version
        for need in map(Requirement, package.requires or ()):
            if not need.marker or any(need.marker.evaluate({"extra": each}) for each in extras):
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
