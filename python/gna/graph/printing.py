"""Outputs as text, with their values."""

import math
import sys

import numpy as np

from gna import _core
from gna.base.errors import WiringError
from gna.graph import complex_arrays
from gna.graph.axes import described
from gna.graph.values import visible

# A message or a debugger asks for `repr` too, so that computes no array of more elements.
MOST_COMPUTED = 10**6
MOST_IN_ONE_LINE = 12


def _heading(output: _core.Output, kind: str) -> str:
    try:
        axes = ", ".join(described(visible(output.axes)))
    except WiringError:
        return f"Output {output.name!r}, not wired yet"
    dtype = complex_arrays.DTYPES[output.dtype] if output.is_complex else output.dtype
    return f"{kind} {output.name!r}: {dtype} ({axes})"


def in_one_line(output: _core.Output, kind: str, unit: str) -> str:
    heading = _heading(output, kind)
    try:
        size = math.prod(math.inf if axis.open else axis.size for axis in output.axes)
        if size > MOST_COMPUTED and output.node.tainted:
            return f"<{heading}, not computed yet>"
        text = np.array2string(output.data(), sys.maxsize, threshold=MOST_IN_ONE_LINE, edgeitems=2)
    except Exception:  # A user's function may raise anything, and reading the data will show it.
        return f"<{heading}>"
    return f"<{heading} = {' '.join(text.split())} {unit}".rstrip() + ">"


def in_full(output: _core.Output, kind: str, unit: str) -> str:
    heading = _heading(output, kind) + (f" in {unit}" if unit else "")
    if not output.node.wired:
        return heading
    try:
        return f"{heading}\n{output.data()}"
    except Exception as error:
        return f"{heading}\nIt has no values: {error}"
