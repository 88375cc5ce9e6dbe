import json
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

import gna
from gna import cli
from gna.models.dayabay import commands as any_model


@pytest.fixture
def command(monkeypatch):
    """Makes a function the command `gna try it`, as a model would."""

    def install(run):
        monkeypatch.setattr(any_model, "register", lambda known: known.add("try it", run, "a try"))

    return install


def raising(error):
    def run(options):
        raise error

    return run


def test_info_runs_as_a_module_with_the_threads_asked_for():
    arguments = [sys.executable, "-m", "gna", "info", "--threads", "1", "--json", "-"]
    facts = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert facts["version"] == gna.__version__
    assert facts["threads"] == 1


def test_info_says_which_gpu_or_why_none(capsys):
    assert cli.main(["info"]) == 0
    facts = gna.info()
    assert facts["gpu" if facts["cuda_usable"] else "cuda_reason"] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "gna --help"),
        ("inof", 'Did you mean "info"?'),
        ("fit", "gna fit --help"),
        ("fit daya-bay", 'Did you mean "dayabay"?'),
        ("info --thread=2", 'Did you mean "--threads"?'),
        ("graph --times dayabay", "options come after the model"),
        ("info --threads 0", "whole number"),
        ("info --device gpu", "--device"),
    ],
)
def test_a_mistake_takes_a_line_or_two_and_status_2(arguments, message, capsys):
    assert cli.main(arguments.split()) == 2
    complaint = capsys.readouterr().err
    assert message in complaint
    assert len(complaint.splitlines()) <= 2


def test_demanding_an_unusable_gpu_fails_with_the_reason(command, monkeypatch, capsys):
    command(raising(AssertionError("the work began")))
    monkeypatch.setattr(gna, "info", lambda: {"cuda_usable": False, "cuda_reason": "no driver"})
    assert cli.main(["try", "it", "--device", "cuda"]) == 2
    assert capsys.readouterr().err == "gna: --device cuda: no driver\n"


def test_a_batch_command_builds_on_the_cpu_and_hands_the_gpu_on(tmp_path, monkeypatch):
    def run(model, options):
        seen.append((model.statistic.node.device, options.device))
        return cli.Report("", {})

    seen, script = [], tmp_path / "mine.py"
    script.write_text(
        "import gna\nx = gna.Parameter('x', 1.0)\nmodel = gna.Model(x, x, x * x, [x])"
    )
    monkeypatch.setattr("gna.cli.scan_command._run", run)
    monkeypatch.setattr(gna, "info", lambda: {"cuda_usable": True})
    for device in ("auto", "cuda", "cpu"):
        assert cli.main(["scan", str(script), "--device", device]) == 0
    assert seen == [("cpu", "cuda"), ("cpu", "cuda"), ("cpu", "cpu")]


def test_output_path_is_checked_before_the_work(command, tmp_path, capsys):
    command(raising(AssertionError("the work began")))
    assert cli.main(["try", "it", "--json", str(tmp_path / "absent/result.json")]) == 2
    assert "absent/result.json" in capsys.readouterr().err


def test_interrupt_exits_130_and_keeps_the_old_result(command, tmp_path, capsys):
    command(raising(KeyboardInterrupt()))
    (path := tmp_path / "result.json").write_text("old")
    assert cli.main(["try", "it", "--json", str(path)]) == 130
    assert capsys.readouterr().err == "gna: interrupted\n"
    assert path.read_text() == "old"


def test_a_failure_is_reported_with_its_result_and_status_1(command, capsys):
    command(lambda options: cli.Report("chi2 = 9", {}, failure="the fit did not converge"))
    assert cli.main(["try", "it"]) == 1
    assert capsys.readouterr() == ("chi2 = 9\n", "gna: the fit did not converge\n")


def test_json_has_lists_for_arrays_and_null_for_nan(command, capsys):
    content = {"errors": {"a": np.array([[1.5, np.nan]]), "b": np.inf}, "ok": np.True_}
    command(lambda options: cli.Report("", content))
    assert cli.main(["try", "it", "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "version": gna.__version__,
        "errors": {"a": [[1.5, None]], "b": None},
        "ok": True,
    }


@pytest.mark.filterwarnings("default")
def test_a_warning_takes_one_line(command, capsys):
    def run(options):
        warnings.warn("a is undetermined", stacklevel=1)
        return cli.Report("", {})

    command(run)
    assert cli.main(["try", "it"]) == 0
    assert capsys.readouterr().err == "gna: warning: a is undetermined\n"


def help_of(words, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*words.split(), "--help"])
    return capsys.readouterr().out


def test_the_help_lists_every_command_with_the_fit_first(capsys):
    listed = re.findall(r"^  (\w+) ", help_of("", capsys), re.MULTILINE)
    assert listed[:3] == ["fit", "scan", "fc"]
    assert set(listed) - {"gna"} == set(cli.running._all_commands()._commands)


def test_each_help_shows_options_and_examples_that_parse(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = cli.running._all_commands()
    for words in [*known._commands, *(x.words for own in known._commands.values() for x in own)]:
        options, _, examples = help_of(words, capsys).partition("for example:\n")
        assert "--threads" in options and examples
        for line in examples.splitlines():
            assert known.parse(line.split()[1:]).command == words.split()[0]
