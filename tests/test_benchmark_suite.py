"""The suite's models mean the same in gna, in either style, as their source does in NumPy."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from suite.arrays import Arrays
from suite.models import MODELS
from suite.problem import STYLES
from suite.with_gna import Graph

RUN = Path(__file__).resolve().parents[1] / "benchmarks/suite/run.py"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_numpys_statistic(name, style):
    problem, formula = MODELS[name].prepare("tiny")
    truth = problem.row("truth")
    expected = Arrays(problem, "array", truth).statistic(formula)
    assert Arrays(problem, style, truth).statistic(formula) == pytest.approx(expected, rel=1e-10)

    graph = Graph(problem, style)
    statistic, values = graph.statistic(formula), iter(truth)
    for parameter in graph.parameters:
        own = [next(values) for _ in range(parameter.size)]
        parameter.value = own if parameter.axes else own[0]
    assert statistic.value == pytest.approx(expected, rel=1e-10)


def test_a_job_beyond_its_limit_keeps_its_row(tmp_path):
    options = ["--only", "network", "--size", "small", "--style", "array", "--no-peer"]
    command = [sys.executable, RUN, *options, "--time-limit", "0", "--json", tmp_path / "all.json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "over 0 s" in next(line for line in printed.splitlines() if line.startswith("network"))
    (case,) = json.loads((tmp_path / "all.json").read_text())["cases"]
    assert case["gna"] == {"stopped": "over 0 s"}
