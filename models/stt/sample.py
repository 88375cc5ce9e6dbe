"""Hits, with what a simulation knows about them kept apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gna import Table, WiringError


@dataclass(frozen=True, eq=False)
class Truth:
    """Both tables are grouped as the hits are.

    hits: a row for each hit. `particle` is a label that is unique within the event (in a
        continuous readout, within the stream), or -1 for noise. `x`, `y` and `z`, if known, are
        where the particle passed the wire.
    particles: if known, a row for each, with its label `particle` and any of `pt`, `z0`,
        `tan_lambda`, `pileup` and more.
    """

    hits: Table
    particles: Table | None = None


class Sample(NamedTuple):
    """Only `hits` is for the finder."""

    hits: Table
    truth: Truth | None


def require_rows(rows: int) -> None:
    if not isinstance(rows, Integral) or rows < 1:
        raise WiringError(f"rows must be a positive whole number, not {rows!r}.")


def joined(chunks: Iterable[Sample]) -> Sample:
    parts = list(chunks)
    hits = Table.concatenate(part.hits for part in parts)
    if not (truths := [part.truth for part in parts if part.truth]):
        return Sample(hits, None)
    known = [truth.particles for truth in truths if truth.particles is not None]
    particles = Table.concatenate(known) if known else None
    return Sample(hits, Truth(Table.concatenate(truth.hits for truth in truths), particles))


def taken(table: Table, rows: NDArray[Any] | slice) -> Table:
    return Table({name: values[rows] for name, values in table.columns.items()})


def rows_of(stream: Sample, rows: NDArray[Any] | slice) -> Sample:
    """Some hits of a continuous readout."""
    hits, truth = stream
    return Sample(taken(hits, rows), truth and Truth(taken(truth.hits, rows), truth.particles))
