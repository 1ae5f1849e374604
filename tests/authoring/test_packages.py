"""From `plugins new` to a running plugin, with pip and the real command line."""

import json
import re
from pathlib import Path

import pytest

from sensorgate.tools.authoring.scaffold import write_package

READINGS = [("00", 20), ("10", 22), ("30", 60), ("40", 60), ("50", 90)]


def new(environment, name, kind="imputer", **edits):
    folder = write_package(
        name, kind, environment.folder
    )  # the tutorial does this through the command
    for old, replacement in edits.values():
        for path in (folder / "pyproject.toml", *folder.glob("src/*/*.py")):
            path.write_text(path.read_text().replace(old, replacement))
    return folder


@pytest.mark.parametrize(
    ("kind", "sign"),
    [
        ("decoder", '"fields":{"x":22}'),
        ("outlier", "large step"),
        ("imputer", '"method":"my-imputer"'),
        ("aggregator", '"seconds":{"x":'),
    ],
)
def test_a_new_package_installs_is_listed_works_and_passes_its_test(environment, kind, sign):
    name = f"my-{kind}"
    folder = new(environment, name, kind)
    if kind == "decoder":
        environment.succeed("pip", "install", folder)
    else:
        assert f"Installed {name}" in environment.succeed("sensorgate", "plugins", "install", name)
    assert re.search(
        rf"{name} +{kind} +sensorgate-{name}", environment.succeed("sensorgate", "plugins", "list")
    )
    assert "2 passed" in environment.succeed("pytest", "-q", cwd=folder)

    usage = re.search(r"```yaml\n(.*)\n", (folder / "README.md").read_text())[1].replace(
        "5m", "20s"
    )
    (folder / "c.yaml").write_text(
        f"streams:\n  lab:\n    topics: s/+\n    period: 10s\n    {usage}\n"
    )
    payload = "x=%d" if kind == "decoder" else '{"x": %d}'
    lines = [
        {"time": f"2026-03-04T00:00:{at}Z", "topic": "s/a", "payload": payload % x}
        for at, x in READINGS
    ]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    environment.succeed(
        "sensorgate", "clean", "in.jsonl", "-c", "c.yaml", "-o", "out.jsonl", cwd=folder
    )
    assert sign in (folder / "out.jsonl").read_text().replace(": ", ":")


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        (
            "future",
            ("api_version = 1", "api_version = 9"),
            "built for plugin API 9, and this sensorgate has API 1",
        ),
        ("rival", ('"rival" =', '"linear" ='), "the name 'linear' is already taken"),
        (
            "broken",
            ("import numpy as np", "import nothing_like_it"),
            "No module named 'nothing_like_it'",
        ),
        ("greedy", ("dependencies = []", 'dependencies = ["numpy<1.20"]'), "never changed"),
    ],
)
def test_an_unusable_package_is_refused_and_leaves_nothing_behind(environment, name, edit, message):
    before = environment.installed()
    done = environment.run("sensorgate", "plugins", "install", new(environment, name, edit=edit))
    assert done.returncode == 1
    assert message in done.stderr
    assert environment.installed() == before


def test_the_tutorial(environment):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    tutorial = page[page.index("## Write one") : page.index("## The API")]
    files = {
        "python": "settle/src/sensorgate_settle/__init__.py",
        "yaml": "trial.yaml",
        "csv": "trial.csv",
    }
    for language, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if language in files:
            (environment.folder / files[language]).write_text(block)
        else:
            for line in block.splitlines():
                environment.succeed(*line.split())
    messages = map(json.loads, (environment.folder / "trial.jsonl").read_text().splitlines())
    live = [
        each["payload"]["fields"]["temperature"] for each in messages if "/clean/" in each["topic"]
    ]
    assert live == [20.5, 20, 15, 12.5, 12]
