"""The YAML files that give parameters their values, uncertainties and correlations."""

import reprlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gna
from gna.application import Array, read_yaml

_SIGMAS = ("sigma", "sigma_absolute", "sigma_relative", "sigma_percent")


@dataclass(frozen=True)
class Entries:
    value: Array
    sigma: Array | None


class ParameterFile:
    """One file. An entry is addressed by its keys joined with dots, as in `amc.6AD.AD11`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._document = read_yaml(path)
        state = self._find("state")
        if state not in ("fixed", "variable"):
            raise self.error(f'"state" must be fixed or variable, not {reprlib.repr(state)}')
        self.fixed: bool = state == "fixed"

        fields = self._find("format")
        self._fields: list[Any] = fields if isinstance(fields, list) else [fields]
        others = [field for field in self._fields if field != "value"]
        if len(self._fields) - len(others) != 1 or others not in [[], *([s] for s in _SIGMAS)]:
            raise self.error(
                f'"format" must be value, with at most one of {", ".join(_SIGMAS)}; '
                f"found {reprlib.repr(fields)}"
            )
        self._sigma_field: str | None = others[0] if others else None

    def error(self, cause: str) -> gna.DataError:
        return gna.DataError(f"{self._path}: {cause}")

    def entries(self, keys: Sequence[str]) -> Entries:
        """Values and absolute uncertainties, one for each key."""
        rows = np.array([self._numbers(f"parameters.{key}") for key in keys])
        value = rows[:, self._fields.index("value")]
        if self._sigma_field is None:
            return Entries(value, None)
        sigma = rows[:, self._fields.index(self._sigma_field)]
        if (sigma < 0).any():
            raise self.error(f'the uncertainty of "{keys[int(sigma.argmin())]}" is negative')
        unit = {"sigma_relative": abs(value), "sigma_percent": abs(value) / 100}
        return Entries(value, sigma * unit.get(self._sigma_field, 1.0))

    def correlation(self, key: str, names: Sequence[str]) -> Array | None:
        """The correlations within `key`, ordered as `names`, if the file gives any."""
        if "correlations" not in self._document:
            return None
        where = f"correlations.{key}"
        listed, rows = self._find(f"{where}.names"), self._find(f"{where}.matrix")
        if not isinstance(listed, list) or sorted(map(str, listed)) != sorted(names):
            raise self.error(f'"{where}.names" must list {", ".join(names)}')
        if self._find(f"{where}.matrix_type") != "correlation":
            raise self.error(f'"{where}.matrix_type" must be correlation')
        size = len(names)
        if not (isinstance(rows, list) and len(rows) == size):
            raise self.error(f'"{where}.matrix" must have {size} rows')
        if not all(_is_numbers(row, size) for row in rows):
            raise self.error(f'each row of "{where}.matrix" must be {size} finite numbers')
        order = [listed.index(name) for name in names]
        matrix = np.array(rows, dtype=np.float64)[np.ix_(order, order)]
        if (matrix != matrix.T).any() or (matrix.diagonal() != 1).any():
            raise self.error(f'"{where}.matrix" must be symmetric, with ones on its diagonal')
        if np.linalg.eigvalsh(matrix)[0] <= 1e-12:
            raise self.error(f'"{where}.matrix" is not positive definite')
        return matrix

    def correlated_keys(self) -> list[str]:
        correlations = self._document.get("correlations")
        return list(map(str, correlations)) if isinstance(correlations, dict) else []

    def _find(self, address: str) -> Any:
        found, keys = self._document, address.split(".")
        for depth, key in enumerate(keys, start=1):
            if not isinstance(found, dict) or key not in found:
                raise self.error(f'no entry "{".".join(keys[:depth])}"')
            found = found[key]
        return found

    def _numbers(self, address: str) -> list[float]:
        entry = self._find(address)
        numbers = entry if isinstance(entry, list) else [entry]
        if not _is_numbers(numbers, len(self._fields)):
            raise self.error(
                f'"{address}" must be finite numbers for [{", ".join(self._fields)}], '
                f"not {reprlib.repr(entry)}"
            )
        return [float(number) for number in numbers]


def _is_numbers(row: Any, size: int) -> bool:
    return (
        isinstance(row, list)
        and len(row) == size
        and all(type(x) in (int, float) and abs(x) <= sys.float_info.max for x in row)
    )
