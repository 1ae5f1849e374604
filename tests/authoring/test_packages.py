"""From `plugins new` to a running plugin, with pip and the real command line."""

import json
import re
import tarfile
from pathlib import Path

import pytest

from sensorgate.tools.authoring.kinds import KINDS
from sensorgate.tools.authoring.scaffold import write_package

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
READINGS = [("00", 20), ("10", 22), ("30", 60), ("40", 60), ("50", 90)]
SIGNS = {
    "decoder": '"fields":{"x":22}',
    "outlier": "large step",
    "imputer": '-imputer","low"',
    "transform": '"chill":3',
    "aggregator": '"seconds":{"x":',
}


def new(environment, name, kind="imputer", edit=("", "")):
    folder = write_package(name, kind, environment.folder)
    for path in (folder / "pyproject.toml", *folder.glob("src/*/*.py")):
        path.write_text(path.read_text().replace(*edit))
    return folder


def usage(folder):
    return re.search(r"```yaml\n(.*)\n", (folder / "README.md").read_text())[1]


def cleaned(environment, folder, kind):
    """What `clean` gives under the settings in the package's README."""
    settings = usage(folder).replace("5m", "20s")
    (folder / "c.yaml").write_text(
        f"streams:\n  lab:\n    topics: s/+\n    period: 10s\n    {settings}\n"
    )
    payload = "x=%d" if kind == "decoder" else '{"x": %d}'
    lines = [
        {"time": f"2026-03-04T00:00:{at}Z", "topic": "s/a", "payload": payload % x}
        for at, x in READINGS
    ]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command = "sensorgate clean in.jsonl -c c.yaml -o out.jsonl"
    environment.succeed(*command.split(), cwd=folder)
    return (folder / "out.jsonl").read_text().replace(": ", ":")


def assert_they_work(environment, folders):
    """`folders` has a package for each of some kinds."""
    environment.succeed("pip", "install", *folders.values())
    listed = environment.succeed("sensorgate", "plugins", "list")
    tests = ["pytest", "-q", "-p", "no:cacheprovider", "--rootdir=.", *folders.values()]
    assert f"{2 * len(folders)} passed" in environment.succeed(*tests)
    for kind, folder in folders.items():
        assert re.search(rf"{folder.name} +{kind} +sensorgate-{folder.name}", listed)
        if kind != "sink":
            assert SIGNS[kind] in cleaned(environment, folder, kind)


def test_a_new_package_of_each_kind_installs_works_and_passes_its_tests(environment):
    assert_they_work(environment, {kind: new(environment, f"my-{kind}", kind) for kind in KINDS})


def test_the_packages_that_version_0_1_0_wrote_work_unchanged(environment):
    with tarfile.open(Path(__file__).with_name("scaffolded-by-0.1.0.tar.gz")) as archive:
        archive.extractall(environment.folder, filter="data")
    kinds = ("decoder", "outlier", "imputer", "aggregator")
    assert_they_work(environment, {kind: environment.folder / f"old-{kind}" for kind in kinds})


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
    tutorial = PAGE[PAGE.index("## Write one") : PAGE.index("## The API")]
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


def test_the_hooks_on_the_page(environment):
    page = PAGE[PAGE.index("## Hooks") :]
    entry_point, module = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    folder = new(environment, "orchard", edit=("OrchardImputer", "Frost"))
    source = folder / "src/sensorgate_orchard/__init__.py"
    source.rename(source.with_name("frost.py"))
    source.write_text(module)
    project = folder / "pyproject.toml"
    project.write_text(re.sub(r"\[project.entry-points.*\n.*\n", entry_point, project.read_text()))
    assert "Installed frost" in environment.succeed("sensorgate", "plugins", "install", folder)
    assert environment.succeed("sensorgate", "harvest") == "Not yet.\n"
    (folder / "in.csv").write_text(
        "time,node,sap_flux\n" + "".join(f"2026-01-05T08:0{at}:00Z,a,{at}\n" for at in range(10))
    )
    environment.succeed("sensorgate", "clean", "in.csv", "-o", "out.jsonl", cwd=folder)
    assert '"quantity":"sap_flux"' in (folder / "out.jsonl").read_text().replace(": ", ":")
