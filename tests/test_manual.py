"""The manual's links lead somewhere, and its tutorial prints what it says."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from sensorgate.cli import main
from sensorgate.loading.configuration import load_config, parse_config

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_the_tutorials_file_is_cleaned_as_shown(tmp_path):
    given, shown = blocks("docs/tutorial.md", "csv")
    (tmp_path / "cellar.csv").write_text(given)
    words = ["clean", str(tmp_path / "cellar.csv"), "-o", str(tmp_path / "clean.csv"), "--long"]
    assert CliRunner().invoke(main, words).exit_code == 0
    lines = (tmp_path / "clean.csv").read_text().splitlines()
    assert [line for line in lines if "measured" not in line] == shown.splitlines()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_first_configurations_that_a_reader_meets_are_valid(page):
    assert parse_config(blocks(page, "yaml")[0]).streams


@pytest.mark.parametrize("file", sorted(ROOT.glob("config/*.yaml")), ids=lambda file: file.name)
def test_the_example_configurations_are_valid(file):
    config = load_config(file)
    assert config.streams or config.gateways
