"""The channels, samples and modifiers of a workspace, checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from gna.base.spelling import advice
from gna.histfactory.fields import by_name, listed, name_of, numbers, record

KINDS = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")


class Modifier(NamedTuple):
    """low, high: the yields or factors of a histosys or normsys. errors: of the binned kinds."""

    kind: str
    name: str
    low: list[float] = []
    high: list[float] = []
    errors: list[float] = []


@dataclass(frozen=True, eq=False)
class Sample:
    """One process in one channel, whose first bin has the position `start` among all bins."""

    channel: str
    name: str
    start: int
    yields: list[float]
    modifiers: list[Modifier]

    def __str__(self) -> str:
        return f'sample "{self.name}" of channel "{self.channel}"'


@dataclass(frozen=True)
class Workspace:
    """observed: by channel, in the order of their names. settings: by parameter."""

    measurement: str
    poi: str | None
    settings: dict[str, Any]
    observed: dict[str, list[float]]
    samples: list[Sample]


def checked_workspace(document: Any, measurement: str | None) -> Workspace:
    if isinstance(document, list) or (isinstance(document, dict) and "patches" in document):
        raise ValueError("it is a patch or a patch set. Give the workspace that it changes first")
    if isinstance(document, dict) and "distributions" in document:
        raise ValueError("the format HS3 is not supported, only the JSON of pyhf")
    needed = "channels", "observations", "measurements"
    record(document, "a workspace", *needed, optional=["version"])
    if (version := document.get("version", "1.0.0")) != "1.0.0":
        raise ValueError(f'version {version!r} of workspaces is not supported, only "1.0.0"')
    observations = by_name(document["observations"], "the observations")
    observed: dict[str, list[float]] = {}
    samples, start = [], 0
    for name, channel in sorted(by_name(document["channels"], "the channels").items()):
        if name not in observations:
            raise ValueError(f'channel "{name}" has no observation. {advice(name, observations)}')
        where = f'the observation of "{name}"'
        observed[name] = numbers(record(observations[name], where, "name", "data")["data"], where)
        if min(observed[name]) < 0:
            raise ValueError(f"{where} has a negative count")
        given = record(channel, f'channel "{name}"', "name", "samples")["samples"]
        for sample in by_name(given, f'the samples of channel "{name}"').values():
            samples.append(_sample(sample, name, start, len(observed[name])))
        start += len(observed[name])
    return Workspace(*_measurement(document["measurements"], measurement), observed, samples)


def _measurement(given: Any, wanted: str | None) -> tuple[str, str | None, dict[str, Any]]:
    known = by_name(given, "the measurements")
    name = next(iter(known)) if wanted is None else wanted
    if name not in known:
        raise ValueError(f'it has no measurement "{name}". {advice(str(name), known)}')
    where = f'measurement "{name}"'
    config = record(known[name], where, "name", "config")["config"]
    record(config, f"the config of {where}", "poi", "parameters")
    if not isinstance(config["poi"], str):
        raise ValueError(f'the "poi" of {where} must be one name')
    settings = by_name(config["parameters"], f"the parameters of {where}", may_be_empty=True)
    return name, config["poi"] or None, settings


def _sample(given: Any, channel: str, start: int, bins: int) -> Sample:
    sample = Sample(channel, given["name"], start, [], [])
    record(given, where := str(sample), "name", "data", "modifiers")
    sample.yields.extend(numbers(given["data"], f"the data of {where}, like those observed,", bins))
    known: dict[tuple[str, str], Modifier] = {}
    for entry in listed(given["modifiers"], f"the modifiers of {where}"):
        name = name_of(entry, f"each modifier of {where}")
        try:
            modifier = _modifier(entry, bins)
        except ValueError as error:
            raise ValueError(f'{where}, modifier "{name}": {error}') from None
        if known.setdefault(modifier[:2], modifier) != modifier:
            raise ValueError(f'{where} has the {modifier.kind} "{name}" twice, with other data')
    sample.modifiers.extend(known.values())
    return sample


def _modifier(given: dict[str, Any], bins: int) -> Modifier:
    kind, name = given.get("type"), given["name"]
    data: Any = given.get("data")
    if "type" in given and kind not in KINDS:
        raise ValueError(f'the type "{kind}" is not supported, only {", ".join(KINDS)}')
    record(given, "it", "name", "type", optional=["data"])
    if kind == "histosys":
        record(data, "its data", "lo_data", "hi_data")
        low, high = (
            numbers(data["lo_data"], "lo_data", bins),
            numbers(data["hi_data"], "hi_data", bins),
        )
        return Modifier(kind, name, low, high)
    if kind == "normsys":
        record(data, "its data", "lo", "hi")
        factors = numbers([data["lo"], data["hi"]], "lo and hi")
        if min(factors) <= 0:
            raise ValueError(f"lo and hi must be positive, but are {factors[0]} and {factors[1]}")
        return Modifier(kind, name, factors[:1], factors[1:])
    if kind in ("shapesys", "staterror"):
        return Modifier(kind, name, errors=numbers(data, "its data", bins))
    if data is not None:
        raise ValueError(f"a {kind} takes no data")
    if kind == "lumi" and name != "lumi":
        raise ValueError('a lumi must have the name "lumi"')
    return Modifier(str(kind), name)
