import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy of what a build reads, so that nothing installed from it can lean on the checkout."""
    copy = tmp_path_factory.mktemp("project")
    for folder in ("gateway", "plugins"):
        shutil.copytree(
            CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    return copy


@pytest.fixture(scope="session")
def wheel(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run([*build, "--outdir", folder, project], check=True, capture_output=True)
    return next(folder.glob("*.whl"))
