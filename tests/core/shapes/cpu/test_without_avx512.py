"""A processor with AVX-512 would otherwise test only short loops in AVX2."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gna


@pytest.mark.slow
@pytest.mark.skipif("AVX-512" not in gna.info()["instructions"], reason="needs AVX-512")
def test_loops_and_products_are_right_with_narrow_vectors_too():
    here = Path(__file__).parent
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        "not gpu",
        here,
        here.parent / "matrices",
    ]
    environment = os.environ | {"GNA_AVX512": "0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "needs AVX-512" in done.stdout
