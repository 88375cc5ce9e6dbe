"""How a sum of two models comes to hold each oscillation parameter once."""

from typing import Any, cast

from gna.base.errors import WiringError
from gna.fitting.definition import Definition
from gna.fitting.oscillation_parameters import (
    is_standard,
    mirrored_into,
    quantity_of,
    standard,
)
from gna.graph.sources import Parameter


def common_parameters(first: Definition, second: Definition) -> dict[str, Parameter]:
    """By name, what takes the place of two different `OscillationParameters` of that name."""
    pairs = [
        (p, second.parameters[k]) for k, p in first.parameters.items() if k in second.parameters
    ]
    return {
        a.name: _common(a, b, f"{first.name} and {second.name}")
        for a, b in pairs
        if a != b and is_standard(a) and is_standard(b)
    }


def _common(a: Parameter, b: Parameter, owners: str) -> Parameter:
    """It is fitted if either is, within the bounds of both. If one of the two will do, that one."""
    low, high = max(a.bounds[0], b.bounds[0]), min(a.bounds[1], b.bounds[1])
    if low >= high:
        kind = "orderings" if a.name == "dm2_31" else "octants"
        raise WiringError(f"{owners} keep to different {kind}. Build both for the same one.")
    fixed = a.fixed and b.fixed
    if fixed and a.value != b.value:
        raise WiringError(
            f'{owners} fix "{a.name}" at {a.value:g} and at {b.value:g}. Give both the same value.'
        )
    for p in (a, b):
        if p.fixed == fixed and tuple(p.bounds) == (low, high):
            return p
    value = mirrored_into(a.name, (b if a.fixed else a).value, (low, high))
    return standard(a.name, value, (low, high), fixed)


def require_one_form(first: Definition, second: Definition) -> None:
    for name in (x for x in first.parameters if x not in second.parameters):
        for other in (x for x in second.parameters if x not in first.parameters):
            if quantity_of(name) == quantity_of(other):
                derived = other if name == quantity_of(name) else name
                raise WiringError(
                    f'"{name}" of {first.name} and "{other}" of {second.name} are one quantity,'
                    " which the sum would fit twice. Build both on gna.OscillationParameters, or"
                    f' write one through the other with .replace({{"{derived}": ...}}).'
                )


def joint_starts(first: Definition, second: Definition) -> list[dict[str, Any]] | None:
    """Those of each model, and their combinations that do not contradict each other."""
    if first._starts is None and second._starts is None:
        return None
    own, others = first.starts, second.starts
    if own is None or others is None:
        return cast("list[dict[str, Any]] | None", others if own is None else own)
    both = [a | b for a in own for b in others if not _contradict(a, b)]
    starts: list[dict[str, Any]] = own + others + both
    if any(map(is_standard, first.free)) and any(map(is_standard, second.free)):
        return list({repr(sorted(start.items())): start for start in starts}.values())
    return starts


def _contradict(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Two starts in the same mass ordering agree."""
    shared = a.keys() & b.keys()
    return bool(shared) and not (shared == {"dm2_31"} and a["dm2_31"] * b["dm2_31"] > 0)
