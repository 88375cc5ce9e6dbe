"""The parameters of a model, by dotted name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import UnknownName, WiringError
from gna.base.optional import optional_module
from gna.base.spelling import advice
from gna.base.text import TextTable
from gna.graph.axes import Array, shaped
from gna.graph.labels import values_for
from gna.graph.output import Output
from gna.graph.sources import Parameter, as_parameters
from gna.graph.traversal import reach
from gna.ops.correlations import correlate

ELEMENTS_PRINTED = 24
_COLUMNS = ("name", "value", "central", "sigma", "lower", "upper", "state", "unit", "label")


class Parameters(Mapping[str, Parameter]):
    """A read-only mapping from names to parameters, in which dots make a tree.

    >>> import gna
    >>> tree = Parameters([gna.Parameter("far.mass", 20.0, sigma=0.1, unit="t")])
    >>> with tree.group("far").temporarily({"mass": 21.0}):
    ...     print(tree)
    name      value  central  sigma  state        unit
    far.mass     21       20    0.1  constrained  t
    """

    def __init__(self, *parameters: Parameter | Iterable[Parameter] | Parameters) -> None:
        self._named: dict[str, Parameter] = {}
        for p in (p for given in parameters for p in as_parameters(given)):
            if self._named.setdefault(p.name, p) != p:
                raise WiringError(f'Two different parameters are named "{p.name}".')

    def __getitem__(self, name: str) -> Parameter:
        if name in self._named:
            return self._named[name]
        if name in self._groups():
            raise UnknownName(f'"{name}" is a group of parameters: use .group("{name}").')
        raise UnknownName(f'Unknown parameter "{name}". {advice(str(name), self)}')

    def __contains__(self, name: object) -> bool:
        return name in self._named

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)

    def _groups(self) -> list[str]:
        stems = (name[: dot.start()] for name in self for dot in re.finditer(r"\.", name))
        return list(dict.fromkeys(stems))

    def group(self, name: str) -> Parameters:
        """The parameters below a name, keyed by the rest of theirs."""
        if name not in (groups := self._groups()):
            raise UnknownName(f'Unknown group "{name}". {advice(str(name), groups)}')
        below, stem = Parameters(), name + "."
        below._named = {n.removeprefix(stem): p for n, p in self.items() if n.startswith(stem)}
        return below

    def correlate(self, names: Sequence[str], matrix: ArrayLike) -> None:
        """Correlate constrained single numbers, before their pulls or covariance are wired.

        For two of them, the coefficient will do in place of the matrix.
        """
        correlate([self[name] for name in names], matrix)

    def resolve(self, values: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """What `assign` would set: an array for each parameter mentioned, with NaN for the rest."""
        return resolve(values, self)

    def assign(self, values: Mapping[str, ArrayLike]) -> None:
        """Set parameters, or elements like "power[far]". If one value is refused, none is set."""
        self._assign(values)

    @contextmanager
    def temporarily(self, values: Mapping[str, ArrayLike] | None = None) -> Iterator[Parameters]:
        """`assign` for a `with` block, after which all of these parameters are as before it."""
        before = {p: p.data for p in self.values()}
        try:
            self._assign(values or {})
            yield self
        finally:
            _restore(before)

    def _assign(self, values: Mapping[str, ArrayLike]) -> None:
        new = {self[name]: given for name, given in resolve(values, self).items()}
        before = {p: p.data for p in new}
        try:
            for p, given in new.items():
                p.value = np.where(np.isnan(given), p.data, given)
        except WiringError:
            _restore(before)
            raise

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each element. A free one has no `central` and `sigma`."""
        pandas = optional_module("pandas", "to_pandas")
        rows = [row for p in self.values() for row in elements(p)]
        return pandas.DataFrame(rows, columns=_COLUMNS).set_index("name")

    def to_latex(self) -> str:
        """A `tabular` with a row for each element. Labels and units are text, not LaTeX."""
        return table(self).latex()

    def __repr__(self) -> str:
        return table(self, ELEMENTS_PRINTED).text()

    def _repr_html_(self) -> str:
        return table(self, ELEMENTS_PRINTED).html()


def _restore(values: Mapping[Parameter, Array]) -> None:
    for parameter, value in values.items():
        parameter.value = value


def elements(p: Parameter) -> Iterator[dict[str, Any]]:
    """A record for each element, with NaN for what it lacks."""
    constraint = (np.nan, np.nan) if p.sigma is None else (p.central, p.sigma)
    numbers = [np.broadcast_to(x, p.shape).ravel() for x in (p.data, *constraint, *p.bounds)]
    correlated = p._block is not None or p.correlation is not None
    state = "free" if p.sigma is None else "correlated" if correlated else "constrained"
    for name, fixed, *row in zip(p.element_names, p.fixed_elements.flat, *numbers, strict=True):
        words = ("fixed" if fixed else state, p.unit, p.label)
        yield dict(zip(_COLUMNS, (name, *map(float, row), *words), strict=True))


def table(parameters: Parameters, longest: int | None = None) -> TextTable:
    """An array with more than `longest` elements shows only its first few."""

    def cell(row: dict[str, Any], column: str) -> str:
        entry = row[column]
        if isinstance(entry, str):
            return entry
        if not np.isfinite(entry) or (column == "central" and entry == row["value"]):
            return ""
        return f"{entry:.{4 if column == 'sigma' else 8}g}"

    rows = []
    for p in parameters.values():
        shown = 3 if longest is not None and p.size > longest else p.size
        rows += [[cell(row, column) for column in _COLUMNS] for row in islice(elements(p), shown)]
        if shown < p.size:
            rows.append([f"  and {p.size - shown} more"] + [""] * (len(_COLUMNS) - 1))
    return TextTable(_COLUMNS, rows, numeric=_COLUMNS[1:6])


def parameters_behind(outputs: Iterable[Output]) -> list[Parameter]:
    """With those that they are correlated with, without which their pulls are not whole."""
    nodes = reach(output._raw.node for output in outputs)
    found = [Parameter._of(n) for _, n in sorted(nodes.items()) if isinstance(n, _core.Parameter)]
    return list(dict.fromkeys(q for p in found for q in (p._block.members if p._block else [p])))


def as_values(settings: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if not isinstance(settings, Mapping):
        raise WiringError(
            f"Expected a dict of values by name, like a fit's, but got {type(settings).__name__}."
        )
    return settings


def resolve(settings: Mapping[str, ArrayLike], parameters: Parameters) -> dict[str, Array]:
    """For each parameter mentioned, an array of its new values with NaN where none was given."""
    values: dict[str, Array] = {}
    located = [(*locate(text, parameters), text) for text in as_values(settings)]
    # Whole parameters go first, so that their elements can override them.
    for name, index, text in sorted(located, key=lambda entry: bool(entry[1])):
        shape = parameters[name].shape
        value, what = settings[text], f'The value for "{text}"'
        given = shaped(value, (), what) if index else values_for(parameters[name], value, what)
        if not np.isfinite(given).all():
            raise WiringError(f'The value for "{text}" must be finite.')
        values.setdefault(name, np.full(shape, np.nan))[index] = given
    return values


def element_values(parameter: Parameter, values: Array) -> dict[str, float]:
    """The inverse of `resolve` for one parameter, in the names that `gna.fit` takes."""
    pairs = zip(parameter.element_names, values.ravel(), strict=True)
    return {name: float(value) for name, value in pairs if not np.isnan(value)}


def locate(text: str, parameters: Parameters) -> tuple[str, tuple[int, ...]]:
    """The name and the index that "power[far]" stands for. A whole parameter's index is ()."""
    if not isinstance(text, str):
        raise WiringError(f"Expected the name of a parameter, but got {text!r}.")
    element = None if text in parameters else re.fullmatch(r"([^[]*)\[(.*)\]", text.strip())
    name = text if text in parameters else (element[1] if element else text).strip()
    p = parameters[name]
    if not element:
        return name, ()
    labels = [axis.labels or [str(k) for k in range(axis.size)] for axis in map(p.axis, p.axes)]
    given = [label.strip() for label in element[2].split(",", len(labels) - 1)]
    if len(given) != len(labels):
        example = f"{name}[{','.join(axis[0] for axis in labels if axis)}]" if labels else name
        raise WiringError(f'"{text}" has the wrong number of labels; write it like {example}')
    for label, known, axis in zip(given, labels, p.axes, strict=True):
        if label not in known:
            raise WiringError(f'"{text}": unknown {axis} "{label}". {advice(label, known)}')
    return name, tuple(known.index(label) for label, known in zip(given, labels, strict=True))
