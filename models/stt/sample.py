"""Hits, with what a simulation knows about them kept apart."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gna import Table, WiringError
from gna.models.tracking.truth import Truth


class Sample(NamedTuple):
    """The `hits`, for the tracker, and apart from them their `truth` or None."""

    hits: Table
    truth: Truth | None


def require_rows(rows: int) -> None:
    if not isinstance(rows, Integral) or rows < 1:
        raise WiringError(f"rows must be a positive whole number, not {rows!r}.")


def joined(chunks: Iterable[Sample]) -> Sample:
    parts = list(chunks)
    hits = Table.concatenate(part.hits for part in parts)
    truths = [part.truth for part in parts if part.truth]
    return Sample(hits, Truth.concatenate(truths) if truths else None)


def taken(table: Table, rows: NDArray[Any] | slice) -> Table:
    return Table({name: values[rows] for name, values in table.columns.items()})


def rows_of(stream: Sample, rows: NDArray[Any] | slice) -> Sample:
    """Some hits of a continuous readout."""
    hits, truth = stream
    return Sample(taken(hits, rows), truth and Truth(taken(truth.hits, rows), truth.particles))
