"""Both detectors' spectra of charged and neutral currents, Phys. Rev. Lett. 122, 091803."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import gna
from gna import Output
from gna.application import PathLike
from gna.models.minos import release
from gna.models.neutrinos.data import folder_with
from gna.models.neutrinos.wiring import in_float64

FILES = ("minos/",)
FILE = "minos/dataRelease.root"
# By channel, the positions of the first and the last flavour in (e, mu, tau, sterile).
FLAVOURS = {
    "NuMu": (1, 1),
    "BeamNue": (0, 0),
    "AppNue": (1, 0),
    "AppNuTau": (1, 2),
    "TrueNC": (1, 3),
}
SAMPLES = {x: f"MINOS {x}" for x in release.SELECTIONS}
# With three neutrinos, bins of L / E that are so many km / GeV wide change chi-square by 0.002.
WIDTHS = {"FD": 4.0, "ND": 0.05}
OUTSIDE = ("sin2_theta12", "sin2_theta13", "dm2_21")
# The search for a fourth neutrino keeps dm2_31 near its known value, in eV^2. Otherwise the third
# and the fourth could trade places.
ATMOSPHERIC = (2.5e-3, 0.5e-3)


class Model(gna.Model):
    """MINOS as a graph. "MINOS CC" and "MINOS NC" have the far detector's bins, then the near's."""

    unoscillated: dict[str, Output]
    bins: dict[str, dict[str, gna.Axis]]  # By detector and selection.


@in_float64
def build(
    data: PathLike | None = None,
    *,
    sterile: bool = False,
    oscillation: gna.OscillationParameters | None = None,
) -> Model:
    """Wire the collaboration's chi-square. The solar parameters and theta13 have outside values.

    data: a folder with "minos"; by default the file is downloaded.
    sterile: add a fourth neutrino, with the free `sin2_theta24`, `sin2_theta34` and `dm2_41`.
    oscillation: the parameters to build on. By default delta_cp is fixed at 0: it changes
        chi-square by only 0.2.
    """
    mixing = oscillation or gna.OscillationParameters(delta_cp=0.0, fixed="delta_cp")
    fourth = _fourth() if sterile else {}
    found = release.read(folder_with(FILES, data) / FILE, {} if sterile else WIDTHS)
    weights = {
        name: probabilities(detector, release.BASELINES[name], mixing, fourth)
        for name, detector in found.detectors.items()
    }
    prediction, unoscillated, counts, terms = {}, {}, {}, []
    for x, name in SAMPLES.items():
        events = {d: detector.events[x] for d, detector in found.detectors.items()}
        spectra = [gna.contract(events[d], weights[d], over=["channel", "true"]) for d in events]
        prediction[name] = mean = gna.concatenate(spectra, "bin").named(f"{x} prediction")
        unoscillated[name] = gna.concatenate(
            [_unoscillated(each) for each in events.values()], "bin"
        )
        counts[name] = gna.variable(found.counts[x], "bin", f"{x} data")
        fractional = gna.constant(found.covariances[x], ["bin", "bin'"])
        covariance = fractional * mean * mean.rename({"bin": "bin'"})
        terms.append(gna.chi2(mean, counts[name], variance="pearson", covariance=covariance))
    terms += map(mixing.outside, OUTSIDE)
    if sterile:
        terms.append(mixing.outside("dm2_31", *ATMOSPHERIC))

    parameters = gna.Parameters(mixing, fourth.values())
    model = Model(prediction, counts, sum(terms[1:], terms[0]), parameters, name="MINOS")
    if sterile:
        model.starts = [a | b for a in model.starts or [{}] for b in _sterile_starts()]
    model.unoscillated = unoscillated
    model.bins = {name: detector.bins for name, detector in found.detectors.items()}
    return model


def probabilities(
    detector: release.Detector,
    baseline: float,
    mixing: Mapping[str, Any],
    fourth: Mapping[str, Any],
) -> Output:
    """In vacuum, for each channel and bin of L / E. Neutral currents lose the sterile neutrinos."""
    initial, final = np.array([FLAVOURS[x] for x in release.CHANNELS], float).T
    channel = gna.Axis("channel", labels=release.CHANNELS)
    is_neutral = gna.constant((final == 3).astype(float), channel)
    if not fourth:  # The phase then turns by 0.01 within a bin.
        centre = 2 * baseline / (detector.low + detector.high)
        flavours = gna.constant(initial, channel), gna.constant(final % 3, channel)
        splittings = {name: mixing[name] for name in ("dm2_21", "dm2_31")}
        angles = {name: p for name, p in mixing.items() if name not in splittings}
        waves = gna.oscillation_components(centre, baseline, **splittings)
        weights = gna.oscillation_weights(*flavours, **angles)
        return is_neutral + gna.contract((1 - is_neutral) * weights, waves, over="component")
    # A bin that starts at L / E = 0 would end at an infinite energy.
    low = baseline / detector.high
    high = baseline / gna.maximum(detector.low, 1e-6 * detector.high)
    first, last = gna.constant(initial, channel), gna.constant(final, channel)
    each = gna.sterile_oscillation(
        (low + high) / 2, baseline, first, last, **mixing, **fourth, energy_width=high - low
    )
    return is_neutral + (1 - 2 * is_neutral) * each


def _unoscillated(events: Output) -> Output:
    stays = [float(not x.startswith("App")) for x in release.CHANNELS]
    return (events * gna.constant(stays, events.axis("channel"))).sum("channel", "true")


def _fourth() -> dict[str, gna.Parameter]:
    """Without mixing at first. As in the paper, theta14 is 0."""
    angle: dict[str, Any] = {"bounds": (0, 1)}
    listed = [
        gna.Parameter("sin2_theta14", 0.0, **angle, fixed=True),
        gna.Parameter("sin2_theta24", 0.0, **angle),
        gna.Parameter("sin2_theta34", 0.0, **angle),
        gna.Parameter("dm2_41", 0.5, bounds=(1e-4, 1e3), unit="eV^2"),
    ]
    return {p.name: p for p in listed}


def _sterile_starts() -> list[dict[str, float]]:
    splittings = np.geomspace(1e-3, 100, 11)
    return [{"sin2_theta24": 0.005, "sin2_theta34": 0.02, "dm2_41": x} for x in splittings]
