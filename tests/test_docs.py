import importlib.util
import re
import shlex

import pytest
import yaml
from honeflow.cli.main import app
from support import ROOT
from typer.main import get_command

from honeflow.config import load_config
from honeflow.recipe import read_choices

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)]


def test_the_generated_tables_are_current():
    spec = importlib.util.spec_from_file_location("reference", ROOT / "docs/reference.py")
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    assert [name for name, text in PAGES.items() if reference.current(text) != text] == []


@pytest.mark.parametrize(
    "line", [line for block in blocks("sh") for line in block.splitlines() if line.startswith("honeflow ")]
)
def test_each_command_in_the_docs_parses(line):
    _, name, *arguments = shlex.split(line, comments=True)
    assert get_command(app).commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("block", blocks("yaml"))
def test_each_configuration_in_the_docs_is_valid(block):
    config = load_config(**{"target": "y"} | yaml.safe_load(block))
    assert all(
        read_choices(stage, written) or written == "none"
        for stage, written in [*config.force.items(), *config.candidates.items()]
    )
