import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import gna
x = gna.Parameter("x", 1.0)
with gna.{device}:
    y = (x * gna.constant([1.0, 2.0], "i")).named("scaled")
y.data
gna.plan(y, x)()
gna.jacobian(gna.call(abs, x), x)
"""
SIGNS = ["differenced numerically", "compiled a plan", 'ran "scaled"', 'host, for running "scaled"']


def log_of(level, device="cpu"):
    command = [sys.executable, "-c", SCRIPT.format(device=device)]
    environment = os.environ | {"GNA_LOG": level}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr


@pytest.mark.parametrize(
    ("rank", "level"), list(enumerate(["silent", "warning", "Plan", "evaluation", "memory"]))
)
def test_each_level_adds_to_the_last(rank, level):
    log = log_of(level)
    assert [sign for sign in SIGNS if sign in log] == SIGNS[:rank]
    assert rank or not log


def test_an_unknown_level_is_named():
    assert 'GNA_LOG is "loud", but must be one of: silent' in log_of("loud")


def test_a_copy_is_logged_with_its_reason(gpu):
    log = log_of("memory", "cuda")
    assert 'copied 16 B to the GPU, for the inputs of "scaled"' in log
    assert 'copied 16 B to the host, for reading "scaled"' in log
