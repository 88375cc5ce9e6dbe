"""The JSON file of a fit's result. docs/formats.md describes it."""

from __future__ import annotations

import json
import math
import os
from typing import Any

import numpy as np

from gna.base.paths import PathLike, as_path, known_suffix, write_atomically
from gna.base.versions import require_version, stamp
from gna.fitting.fitter import STATUSES
from gna.graph.axes import Array
from gna.io.documents import as_json
from gna.io.reading import blaming, read_text

KIND = "gna fit result"
# A larger covariance would not be read back, since a text file has a limit.
MOST_CORRELATED = 1000

_NUMBER = (int, float, type(None))
_KEYS: dict[str, Any] = {
    **dict.fromkeys(("values", "errors"), dict),
    **dict.fromkeys(("names", "fixed", "at_bound"), list),
    **dict.fromkeys(("statistic", "distance", "p_value"), _NUMBER),
    **dict.fromkeys(("status", "message", "device", "p_value_basis"), str),
    "evaluations": int,
    "ndof": (int, type(None)),
    "statistic_by_sample": dict,
    "covariance": (list, type(None)),
}


def write(path: PathLike, content: dict[str, Any]) -> None:
    known_suffix(path, (".json",), "save a fit's result")
    lines = [
        f" {json.dumps(k)}: {json.dumps(x)}" for k, x in as_json(stamp(KIND) | content).items()
    ]
    with write_atomically(path) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read(path: PathLike) -> dict[str, Any]:
    """What `write` was given, checked, with arrays for the numbers and NaN for each null."""
    with blaming(os.fspath(as_path(path))):
        try:
            content = json.loads(read_text(as_path(path)), object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"bad JSON on line {error.lineno}: {error.msg}") from error
        if not isinstance(content, dict) or content.get("format") != KIND:
            raise ValueError(f'it is no "{KIND}" file, as `result.save` writes them')
        require_version(content.get("version"))
        for key, kinds in _KEYS.items():
            if key not in content or not isinstance(content[key], kinds):
                raise ValueError(f'the key "{key}" is missing, or holds the wrong kind of value')
        for key in ("values", "errors", "statistic_by_sample"):
            content[key] = {k: _numbers(x, f'"{k}" in "{key}"') for k, x in content[key].items()}
        for key in ("statistic", "distance", "p_value"):
            content[key] = float(_numbers(content[key], f'"{key}"'))
        _require_agreement(content)
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'it repeats the key "{key}"')
        found[key] = value
    return found


def _numbers(given: Any, what: str) -> Array:
    cells = np.array(given, object)
    if not all(type(x) in _NUMBER for x in cells.flat):
        raise ValueError(f"{what} must be a number or a regular array of numbers")
    return np.array([math.nan if x is None else x for x in cells.flat], float).reshape(cells.shape)


def _require_agreement(content: dict[str, Any]) -> None:
    """It also puts the parameters in the order of `names`, since JSON's keys have none."""
    names, values, errors = content["names"], content["values"], content["errors"]
    if not all(isinstance(x, str) for x in (*names, *content["fixed"], *content["at_bound"])):
        raise ValueError('"names", "fixed" and "at_bound" must be lists of text')
    if {k: x.shape for k, x in values.items()} != {k: x.shape for k, x in errors.items()}:
        raise ValueError('"values" and "errors" must have the same parameters and shapes')
    order, place = [], 0
    while place < len(names):
        name = names[place]
        owners = [name] + [name[:k] for k, c in enumerate(name) if c == "["]
        if not (found := [k for k in owners if k in values and values[k].size]):
            raise ValueError(f'"{name}" is in "names", but has no value')
        order.append(found[0])
        place += values[found[0]].size
    order += [name for name, x in values.items() if not x.size]
    if place != len(names) or sorted(order) != sorted(values):
        raise ValueError('"names" must list each element of "values" once')
    content["values"], content["errors"] = ({k: x[k] for k in order} for x in (values, errors))
    if unknown := [k for k, x in values.items() if not np.isfinite(x).all()]:
        raise ValueError(f'the value of "{unknown[0]}" is not finite')
    if content["status"] not in STATUSES:
        raise ValueError(f'the status "{content["status"]}" is none of {", ".join(STATUSES)}')
    if content["covariance"] is not None:
        content["covariance"] = matrix = _numbers(content["covariance"], '"covariance"')
        if matrix.shape != (len(names),) * 2 and (names or matrix.size):
            raise ValueError(f'"covariance" must have {len(names)} rows and columns')
