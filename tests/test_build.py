"""The build gives each source the flags that its results depend on."""

import json
import re
from pathlib import Path

import pytest

from gna import _core

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = Path(_core.__file__).parents[2] / "compile_commands.json"

# Its functor only copies numbers.
WITHOUT_ARITHMETIC = {"core/shapes/arrays/checked.cpp"}


def sources_in(unit):
    """The sources that a unity file includes, or else the file itself."""
    included = re.findall(r'^#include "(.*\.cpp)"', unit.read_text(), re.MULTILINE)
    return [ROOT / path for path in included] or [unit]


@pytest.mark.skipif(not COMMANDS.exists(), reason="gna is not run from its build folder")
def test_no_step_is_compiled_with_fused_multiply_adds():
    """A GPU's steps round each product, so a CPU's must too, or their bits would differ."""
    unfused = {
        source
        for entry in json.loads(COMMANDS.read_text())
        if re.findall(r"-ffp-contract=(\w+)", entry["command"])[-1:] == ["off"]
        for source in sources_in(Path(entry["file"]))
    }
    steps = {
        source
        for folder in ("core", "transformations")
        for source in (ROOT / folder).rglob("*.cpp")
        if "device_code<" in source.read_text()
    }
    assert len(steps) > 30
    assert {str(source.relative_to(ROOT)) for source in steps - unfused} <= WITHOUT_ARITHMETIC
