"""The five backgrounds: each is a number of events times a tabulated shape."""

import gna
from gna import Output
from gna.models.dayabay.dataset import Dataset
from gna.models.dayabay.exposure import SECONDS_PER_DAY
from gna.models.dayabay.parameters import Parameters


def background(data: Dataset, p: Parameters) -> Output:
    """Events in the final bins, with axes (pair, energy)."""
    first, *others = (
        (count * shape(source, data)).named(f"backgrounds.{source} events")
        for source, count in counts(data, p).items()
    )
    return sum(others, first).transpose("pair", "energy").named("backgrounds.total")


def counts(data: Dataset, p: Parameters) -> dict[str, Output]:
    days = data.pairs.pick(data.livetime) / SECONDS_PER_DAY
    # A pull moves together the rates of all the detectors that share the cause: those of one site
    # for muon-induced backgrounds, and all of them for the calibration sources.
    correlated = {
        source: (rate + sigma * data.pairs.pick(p[source])) * days
        for source, (rate, sigma) in data.background_rates.items()
    }
    return {
        "accidentals": p["accidentals"] * data.pairs.pick(data.accidentals),
        "alpha_neutron": p["alpha_neutron"] * days,
        **correlated,
    }


def shape(source: str, data: Dataset) -> Output:
    fine = gna.normalize(data.background_shapes[source], over="energy")
    return gna.rebin(fine, over="energy", edges=data.final_edges)
