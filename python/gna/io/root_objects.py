"""ROOT's matrices, histograms and graphs, as uproot gives them, as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gna.graph.axes import Array

_GRAPHS = ("TGraph", "TGraphErrors", "TGraphAsymmErrors")
_GRAPH_COLUMNS = {
    **{"x": "fX", "y": "fY", "ex": "fEX", "ey": "fEY"},
    **{"exlow": "fEXlow", "exhigh": "fEXhigh", "eylow": "fEYlow", "eyhigh": "fEYhigh"},
}


def is_tree(kind: str) -> bool:
    return kind in ("TTree", "TNtuple", "TNtupleD") or kind.endswith("RNTuple")


def matrix(stored: Any) -> Array:
    """A TMatrixT, or a TMatrixTSym, of which a file holds the upper triangle."""
    shape = stored.member("fNrows"), stored.member("fNcols")
    elements = np.asarray(stored.member("fElements"), np.float64)
    if not stored.classname.startswith("TMatrixTSym") or elements.size == shape[0] * shape[1]:
        return elements.reshape(shape)
    whole = np.empty(shape)
    rows, columns = np.triu_indices(shape[0])
    whole[rows, columns] = whole[columns, rows] = elements
    return whole


def curve_columns(stored: Any) -> dict[str, NDArray[Any]]:
    """Those of a graph or a TH1. Other objects have none."""
    if stored.classname in _GRAPHS:
        return {k: stored.member(m) for k, m in _GRAPH_COLUMNS.items() if stored.has_member(m)}
    if not stored.classname.startswith("TH1"):
        return {}
    low, high = (edges := stored.axis().edges())[:-1], edges[1:]
    errors = np.sqrt(abs(stored.variances()))
    return {"x": (low + high) / 2, "xlow": low, "xhigh": high, "y": stored.values(), "ey": errors}
