"""Parameters from a YAML file."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from math import prod
from typing import Any

import numpy as np

from gna.base.integers import require_exact_integer
from gna.base.paths import PathLike, as_path
from gna.base.spelling import advice
from gna.base.versions import VERSION, require_version
from gna.fitting.parameters import Parameters
from gna.graph.axes import Array, Axis
from gna.graph.sources import Parameter
from gna.io.reading import blaming

MAX_ELEMENTS = 1_000_000

_SIGMAS = ("sigma", "sigma_relative", "sigma_percent")
_FIELDS = (
    "value",
    *_SIGMAS,
    "bounds",
    "periodic",
    "choices",
    "fixed",
    "axes",
    "correlation",
    "label",
    "unit",
)


def load_parameters(path: PathLike) -> Parameters:
    """The tree of parameters in a YAML file, which docs/parameters.md describes.

    >>> _ = open("p.yaml", "w").write("parameters: {far: {mass: {value: 2e1, sigma_percent: 1}}}")
    >>> load_parameters("p.yaml")["far.mass"]
    <Parameter 'far.mass' = 20.0 ± 0.2>
    """
    from gna.io.yaml_reading import read_yaml  # PyYAML would slow down `import gna`.

    document = read_yaml(as_path(path), spelled=True)
    with blaming(str(path)):
        sections = ("version", "axes", "parameters", "correlations")
        _require_keys(document, "the file", sections, ["parameters"])
        require_version(document.get("version", VERSION))
        declared = _mapping(document.get("axes", {}), '"axes"')
        axes = {name: _axis(name, entries) for name, entries in declared.items()}
        parameters, size = [], 0
        for name, entry in _leaves(document["parameters"], ""):
            own = _own_axes(entry.get("axes", []), axes, f'"{name}.axes"')
            if (size := size + prod(axis.size for axis in own)) > MAX_ELEMENTS:
                raise ValueError(f"more than the limit of {MAX_ELEMENTS} elements")
            parameters.append(_parameter(name, entry, own))
        tree = Parameters(parameters)
        for k, entry in enumerate(_list(document.get("correlations", []), '"correlations"')):
            where = f"correlation {k + 1}"
            _require_keys(entry, where, ("names", "matrix"), ("names", "matrix"))
            names = [str(name) for name in _list(entry["names"], f"the names of {where}")]
            tree.correlate(names, _matrix(entry["matrix"], len(names), f"the matrix of {where}"))
        return tree


def _mapping(entry: Any, where: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise ValueError(f"{where} must be a mapping like `key: value`, not {reprlib.repr(entry)}")
    return {str(key): value for key, value in entry.items()}


def _is_number(entry: Any) -> bool:
    return isinstance(entry, int | float) and not isinstance(entry, bool)


def _is_text(entry: Any) -> bool:
    """A number counts, as it was written."""
    return isinstance(entry, str) or _is_number(entry)


def _list(entry: Any, where: str) -> list[Any]:
    if not isinstance(entry, list):
        raise ValueError(f"{where} must be a list, not {reprlib.repr(entry)}")
    return entry


def _require_keys(entry: Any, where: str, known: Sequence[str], needed: Iterable[str]) -> None:
    keys = _mapping(entry, where)
    for key in keys:
        if key not in known:
            raise ValueError(f'{where} has the unknown key "{key}". {advice(key, known)}')
    for key in needed:
        if key not in keys:
            raise ValueError(f'{where} lacks the key "{key}"')


def _leaves(group: Any, stem: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, entry in _mapping(group, f'"{stem[:-1] or "parameters"}"').items():
        name = stem + key
        if not key or set(key) & set("[]="):
            raise ValueError(f'"{name}" cannot be a name: one is not empty and has no [, ] or =')
        if not isinstance(entry, dict):
            yield name, {"value": entry, "fixed": True}
        elif _is_parameter(entry):
            _require_keys(entry, f'"{name}"', _FIELDS, ["value"])
            yield name, entry
        else:
            yield from _leaves(entry, name + ".")


def _is_parameter(entry: Mapping[Any, Any]) -> bool:
    """A misspelt "value" must not turn a parameter into a group of constants."""
    keys = [str(key).casefold() for key in entry]
    plain = [str(key).casefold() for key, inner in entry.items() if not isinstance(inner, dict)]
    near = [key for key in get_close_matches("value", plain, cutoff=0.8) if len(key) < 7]
    return not keys or "value" in keys or bool(near or set(plain) & set(_FIELDS))


def _axis(name: str, entries: Any) -> Axis:
    if _is_number(entries) and isinstance(entries, int):
        return Axis(name, int(entries))
    labels = _list(entries, f'the axis "{name}", unless it is a size,')
    if not all(map(_is_text, labels)):
        raise ValueError(f'the labels of the axis "{name}" must be words; put them in quotes')
    return Axis(name, labels=labels)


def _own_axes(entry: Any, declared: Mapping[str, Axis], where: str) -> list[Axis]:
    if isinstance(entry, dict):
        return [_axis(name, entries) for name, entries in _mapping(entry, where).items()]
    names = [str(name) for name in _list([entry] if isinstance(entry, str) else entry, where)]
    for name in names:
        if name not in declared:
            raise ValueError(f'{where} has the unknown axis "{name}". {advice(name, declared)}')
    return [declared[name] for name in names]


def _numbers(entry: Any, axes: Sequence[Axis], where: str) -> Array:
    """One number for all entries, or along the first axis a list or a mapping by label."""
    if _is_number(entry):
        if isinstance(entry, int):
            require_exact_integer(int(entry), f"{where}: ")
        return np.full([axis.size for axis in axes], float(entry))
    if not isinstance(entry, list | dict):
        hint = "; use sigma_percent" if str(entry).endswith("%") else ""
        raise ValueError(f"{where} must be a number, not {reprlib.repr(entry)}{hint}")
    if not axes:
        raise ValueError(f"{where} has {len(entry)} entries, but no axis for them. Give `axes`.")
    first, *others = axes
    if isinstance(entry, dict):
        labels = first.labels or [str(k) for k in range(first.size)]
        _require_keys(entry, where, labels, labels)
        by_label = _mapping(entry, where)
        entry = [by_label[label] for label in labels]
    if len(entry) != first.size:
        raise ValueError(f'{where} has {len(entry)} entries, but "{first.name}" has {first.size}')
    return np.array([_numbers(inner, others, where) for inner in entry])


def _as_digits(entry: Any) -> Any:
    """True and false as 1 and 0. In a list they were read as words."""
    if isinstance(entry, dict):
        return {key: _as_digits(inner) for key, inner in entry.items()}
    if isinstance(entry, list):
        return [_as_digits(inner) for inner in entry]
    return {"true": 1, "false": 0}.get(str(entry).lower(), entry)


def _matrix(entry: Any, size: int, where: str) -> Array:
    """One coefficient stands for all pairs."""
    if size**2 > MAX_ELEMENTS:
        raise ValueError(f"{where} has more than the limit of {MAX_ELEMENTS} elements")
    matrix = _numbers(entry, [Axis("a column", size), Axis("a row", size)], where)
    if _is_number(entry):
        np.fill_diagonal(matrix, 1.0)
    return matrix


def _parameter(name: str, entry: Mapping[str, Any], axes: Sequence[Axis]) -> Parameter:
    def where(key: str) -> str:
        return f'"{key}" of "{name}"'

    value, sigma = _numbers(entry["value"], axes, where("value")), None
    if len(given := [key for key in _SIGMAS if key in entry]) > 1:
        raise ValueError(f'"{name}" has both {given[0]} and {given[1]}; keep one')
    for key in given:
        sigma = _numbers(entry[key], axes, where(key))
        if key != "sigma":
            sigma *= abs(value) / (100 if key == "sigma_percent" else 1)

    bounds = _list(entry.get("bounds", [None, None]), where("bounds"))
    if len(bounds) != 2:
        raise ValueError(f"{where('bounds')} must be [lower, upper], with null for none")
    lower, upper = (None if x is None else _numbers(x, axes, where("bounds")) for x in bounds)

    correlation = None
    if "correlation" in entry:
        if not axes:
            raise ValueError(f'"{name}" is a single number; list it under "correlations"')
        correlation = _matrix(entry["correlation"], axes[-1].size, where("correlation"))
    flags = {key: entry.get(key, False) for key in ("fixed", "periodic")}
    for key, flag in flags.items():
        if key == "fixed" and axes and isinstance(flag, list | dict):
            flags[key] = _numbers(_as_digits(flag), axes, where(key))
        elif not isinstance(flag, bool):
            raise ValueError(f"{where(key)} must be true or false, not {reprlib.repr(flag)}")
    choices = None
    if "choices" in entry:
        listed = _list(entry["choices"], where("choices"))
        choices = [_numbers(choice, [], where("choices")) for choice in listed]
    texts = {key: entry.get(key, "") for key in ("label", "unit")}
    for key, text in texts.items():
        if not _is_text(text):
            raise ValueError(f"{where(key)} must be text; put it in quotes")
    return Parameter(
        name,
        value,
        sigma=sigma,
        correlation=correlation,
        bounds=(lower, upper),
        periodic=flags["periodic"],
        choices=choices,
        fixed=flags["fixed"],
        axes=axes,
        label=str(texts["label"]),
        unit=str(texts["unit"]),
    )
