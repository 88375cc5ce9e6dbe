"""The examples in docstrings and documents run."""

import doctest
import importlib.util
import pkgutil
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import gna
from gna import cli

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOCUMENTS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore:Running on the CPU")


def docstrings():
    modules = [gna]  # which owns the public functions
    for entry in pkgutil.walk_packages(gna.__path__, "gna."):
        source = Path(str(importlib.util.find_spec(entry.name).origin))
        if source.suffix == ".py" and b">>>" in source.read_bytes():
            modules.append(importlib.import_module(entry.name))
    for module in modules:
        found = doctest.DocTestFinder().find(module)
        yield from (docstring for docstring in found if docstring.examples)


@pytest.mark.parametrize("docstring", list(docstrings()), ids=lambda docstring: docstring.name)
def test_a_docstring_prints_what_it_shows(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(docstring, out=report.append)
    assert not outcome.failed, "".join(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    "document",
    [path for path in DOCUMENTS if BLOCK.search(path.read_text(encoding="utf-8"))],
    ids=lambda path: path.name,
)
def test_the_python_blocks_of_a_document_run_in_order(document, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = document.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make a traceback point into the document.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, str(document), "exec"), namespace)
        printed = capsys.readouterr().out
        if shown := OUTPUT.match(text, block.end()):
            assert printed == shown[1]
    plt.close("all")
    assert len(BLOCK.findall(text)) == text.count("```python"), "a block is indented or not closed"


def test_the_schedule_in_the_architecture_is_what_its_model_prints(capsys):
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    exec(BLOCK.search(text)[1], {})
    assert f"```text\n{capsys.readouterr().out}```" in text


def test_the_tutorial_as_a_script_runs_its_commands_and_leaves_the_readers_files(
    tmp_path, monkeypatch
):
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("line.py").write_text("\n".join(BLOCK.findall(text.partition("## 3.")[0])), "utf-8")
    Path("spectrum.csv").write_text("mine")
    commands = re.findall(r"^gna (.*line\.py.*)$", text, re.MULTILINE)
    assert [cli.main(command.split()) for command in commands] == [0, 0, 0]
    assert Path("spectrum.csv").read_text() == "mine"
    assert {x.name for x in Path().iterdir()} == {"line.py", "spectrum.csv", "fit.pdf", "fit.json"}
