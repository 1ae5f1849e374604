import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest


class Environment:
    """A virtual environment that sees this one's packages, but installs only into itself."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv")
        self.python = folder / "venv/bin/python"
        (self._own,) = (folder / "venv/lib").glob("python*/site-packages")
        (self._own / "parent.pth").write_text(
            f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n"
        )

    def installed(self):
        return sorted(path.name for path in self._own.iterdir())

    def run(self, *arguments, cwd=None):
        # The build backend is here already. pip reads the first variable inverted.
        settings = os.environ | {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_INDEX": "1"}
        command = [self.python, "-m", *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env=settings,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def succeed(self, *arguments, cwd=None):
        done = self.run(*arguments, cwd=cwd)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    assert Path(sys.prefix, "pyvenv.cfg").exists(), "run the tests in a virtual environment"
    return Environment(tmp_path_factory.mktemp("plugins"))
