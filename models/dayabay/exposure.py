"""Summing the daily records of detectors and reactors over each period of data taking."""

from dataclasses import dataclass

import numpy as np

from gna.application import Array, FileColumns
from gna.models.dayabay.folder import Folder
from gna.models.dayabay.layout import DETECTORS, REACTORS

SECONDS_PER_DAY = 86400.0

# How the detector table (n_det) and the reactor table (n_det_mask) mark each period.
_DETECTORS_RUNNING = np.array([6, 8, 7])
_PERIOD_BITS = np.array([1, 2, 4])


@dataclass(frozen=True)
class Exposure:
    livetime: Array  # (detector, period): effective seconds
    antineutrinos: Array  # (reactor, detector, period): emitted during that livetime
    accidentals: Array  # (detector, period): events


def read_exposure(folder: Folder) -> Exposure:
    tables = [_daily_records(folder, detector) for detector in DETECTORS]
    longest = max(tables, key=lambda table: len(table["day"]))
    days = longest["day"]
    for table in tables:
        if not np.array_equal(table["day"], days):
            raise table.error(f"its days differ from those of {longest.source}")

    def column(name: str) -> Array:
        return np.array([table[name] for table in tables])

    in_period = column("n_det")[..., None] == _DETECTORS_RUNNING
    livetime = column("eff_livetime")[..., None] * in_period
    live = livetime.any(axis=(0, 2))
    if not live.any():
        raise longest.error("no detector has any livetime")
    livetime, accidentals = livetime[:, live], column("rate_accidentals")[:, live]
    rates = np.array([_reactor_rate(folder, reactor, days[live]) for reactor in REACTORS])
    return Exposure(
        livetime=livetime.sum(axis=1),
        antineutrinos=np.einsum("rtp,dtp->rdp", rates, livetime),
        accidentals=np.einsum("dt,dtp->dp", accidentals, livetime) / SECONDS_PER_DAY,
    )


def _daily_records(folder: Folder, detector: str) -> FileColumns:
    columns = ("day", "n_det", "eff_livetime", "rate_accidentals")
    table = folder.table("dayabay_dataset/dayabay_daily_detector_data", detector, columns)
    table.increasing("day")
    table.non_negative("eff_livetime")
    table.non_negative("rate_accidentals")
    table.require("n_det", np.isin(table["n_det"], [0, *_DETECTORS_RUNNING]), "be 0, 6, 7 or 8")
    return table


def _reactor_rate(folder: Folder, reactor: str, days: Array) -> Array:
    """Antineutrinos per second, (day, period); 0 in the periods that a row is not for."""
    columns = ("day", "n_days", "n_det_mask", "neutrino_rate_per_s")
    table = folder.table("neutrino_rate", reactor, columns)
    first = table.increasing("day")
    end = first + table["n_days"]
    table.require("n_days", end <= np.append(first[1:], np.inf), "end before the next row starts")
    table.require("n_det_mask", np.isin(table["n_det_mask"], range(8)), "be from 0 to 7")
    row = np.searchsorted(first, days, side="right") - 1
    if len(uncovered := days[(row < 0) | (days >= end[row])]):
        raise table.error(f"no row covers day {uncovered[0]:g}, when the detectors were live")
    applies = (table["n_det_mask"].astype(int)[row, None] & _PERIOD_BITS) != 0
    rate: Array = table.non_negative("neutrino_rate_per_s")[row, None] * applies
    return rate
