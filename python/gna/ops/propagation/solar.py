"""Electron neutrinos from the Sun, by day and through the Earth."""

from __future__ import annotations

from typing import Any

import numpy as np

from gna.base.errors import WiringError
from gna.graph.axes import Array, Axis
from gna.graph.output import Operand, Output, apply
from gna.graph.ranges import NON_NEGATIVE, in_range, require_number
from gna.graph.sources import as_output, constant
from gna.ops.algebra import contract, take
from gna.ops.elementary import minimum
from gna.ops.oscillation import dm2_31_from, pmns
from gna.ops.propagation.averaging import averaged
from gna.ops.propagation.earth import Earth
from gna.ops.propagation.layers import Baseline, Matter, as_precise_as, matter_of
from gna.ops.propagation.probability import Oscillation, Phase, Probability, in_order_of, require

OBLIQUITY = np.radians(23.44)
ECCENTRICITY = 0.0167
PERIHELION = np.radians(282.9)  # the Sun's longitude, from the March equinox
DAYS = 2000  # at which a year is sampled

# An exposure's bins serve as directions up to the first width. Wider ones are cut to the second.
WIDEST_BIN, CUT_BIN = 0.0201, 0.0025
# By so much at most a shell's part of a path counts as changing faster than the whole.
GRAZING = 1.5


def solar_exposure(latitude: float, bins: int = 400) -> Output:
    """The share of a year's nights that the Sun spends in each bin of "cos_zenith", from -1 to 0.

    The latitude is in degrees. The Sun is taken to be equally bright all year. The work of
    `solar_survival` grows with the bins. At 15 MeV it errs by 1e-4 with 400, by 2e-4 with 200
    and by 2e-3 with 50.

    >>> round(solar_exposure(36.43).sum().value, 9)
    1.0
    """
    require_number("latitude", latitude, -90, 90)
    require_number("bins", bins, 1, 10_000, whole=True)
    edges = np.linspace(-1, 0, bins + 1)
    anomaly = 2 * np.pi * (np.arange(DAYS) + 0.5) / DAYS
    longitude = PERIHELION + anomaly + 2 * ECCENTRICITY * np.sin(anomaly)
    sine = np.sin(OBLIQUITY) * np.sin(longitude)[:, None]  # of the declination
    site = np.radians(latitude)
    # cos(zenith) = sin(site) sin(declination) + cos(site) cos(declination) cos(hour)
    hour = (edges - np.sin(site) * sine) / (np.cos(site) * np.sqrt(1 - sine**2))
    shares = np.diff(-np.arccos(np.clip(hour, -1, 1)).mean(axis=0))
    return constant(shares / shares.sum(), Axis("cos_zenith", edges=edges), "exposure")


def solar_mass_fractions(
    energy: Operand,
    electron_density: Operand,
    production: Output | None = None,
    *,
    over: str = "zone",
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
) -> Output:
    """The shares of the mass states in what left the Sun as electron neutrinos, along "mass".

    Arguments are as in `solar_survival`.
    """
    splittings = dm2_21, dm2_31_from(dm2_21, dm2_31, dm2_32)
    inputs = energy, electron_density, sin2_theta12, sin2_theta13, *splittings
    fractions = apply("SolarMassFractions", *inputs)
    if production is None:
        return fractions
    shares = _shares(as_output(production, "production"), over, "the production")
    return contract(fractions, shares, over=over)


def solar_survival(
    energy: Operand,
    electron_density: Operand,
    production: Output | None = None,
    *,
    over: str = "zone",
    sin2_theta12: Operand,
    sin2_theta13: Operand,
    dm2_21: Operand,
    dm2_31: Operand | None = None,
    dm2_32: Operand | None = None,
    path: Baseline | None = None,
    exposure: Output | None = None,
    earth: Earth | None = None,
    energy_width: Operand | None = None,
) -> Output:
    """The probability that an electron neutrino from the Sun arrives as one. By default, by day.

    The energy is in MeV. The mass states arrive without their phases.

    electron_density: where the neutrino is made, in mol/cm^3.
    production: weights of those places along the axis `over`, which is summed. Their scale does
        not matter.
    path: through the Earth, for one direction at night: `earth.path(cos_zenith)`.
    exposure: for the mean over directions, their weights along "cos_zenith", an axis with edges.
        `solar_exposure` gives those of a site's nights.
    earth: that the exposure looks through, by default PREM.
    energy_width: average the Earth's waves over so much, as in `oscillation`. Give a fit at night
        the spacing of its energies, unless they are the points of a `Quadrature`.

    >>> solar = dict(sin2_theta12=0.307, sin2_theta13=0.0222, dm2_21=7.5e-5, dm2_31=2.47e-3)
    >>> round(solar_survival(10.0, 90.0, **solar).value, 3)
    0.324
    """
    if path is not None and (exposure is not None or earth is not None):
        raise WiringError("Give a path for one direction, or an exposure for many, but not both.")
    if earth is not None and exposure is None:
        raise WiringError(
            "The Earth matters at night. Give an exposure too, or path=earth.path(...)."
        )
    angles: dict[str, Any] = {"sin2_theta12": sin2_theta12, "sin2_theta13": sin2_theta13}
    splittings: dict[str, Any] = {"dm2_21": dm2_21, "dm2_31": dm2_31_from(dm2_21, dm2_31, dm2_32)}
    fractions = solar_mass_fractions(
        energy, electron_density, production, over=over, **angles, **splittings
    )
    angles |= {"sin2_theta23": 0.0, "delta_cp": 0.0}
    if path is not None:
        masses = constant(np.arange(3), fractions.axis("mass"), dtype=fractions.dtype)
        ports: dict[str, Any] = angles | {"lepton_number": 1.0, "initial": masses, "final": 0.0}
        matter = matter_of(path, like=energy)
        crossing = _Regeneration(matter, splittings, ports.copy, from_mass=True)
        electron = averaged(crossing, energy, energy_width)
    elif exposure is not None:
        parameters = sin2_theta12, sin2_theta13, dm2_21
        nights = _Nights(parameters, as_output(exposure, "exposure"), earth or Earth())
        electron = averaged(nights, energy, energy_width)
    else:
        electron = as_precise_as(fractions, pmns(**angles)[0].sel(flavour="e") ** 2)
    return in_order_of(contract(fractions, electron, over="mass"), energy)


class _Regeneration(Oscillation):
    def phases(self, energy: Output) -> list[Phase]:
        """The third state's wave is under 1e-4 high, and is not followed."""
        light = {"dm2_21": self.splittings["dm2_21"]}
        return Oscillation(self.matter, light, dict).phases(energy)


def _shares(weights: Output, over: str, name: str) -> Output:
    (weights,) = in_range(**{name: (weights, NON_NEGATIVE)})
    total = weights.sum(over)
    positive = (total > 0) & (weights.min(over) >= 0)
    return weights / require(
        total, positive, f"{name} must be positive somewhere and negative nowhere"
    )


class _Nights(Probability):
    """That each mass state arrives as an electron neutrino, in the mean over an exposure."""

    def __init__(self, parameters: tuple[Operand, ...], exposure: Output, earth: Earth) -> None:
        self._parameters = parameters
        self.matter = Matter(2 * float(earth.radii[-1]), in_vacuum=True)  # the longest path
        given = exposure.axis("cos_zenith").edges
        if given is None or given[0] < -1 or given[-1] > 1:
            raise WiringError('The axis "cos_zenith" of the exposure needs edges between -1 and 1.')
        edges = _cut(given)
        middles, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
        bins = np.searchsorted(given, middles) - 1

        def directions(values: Any) -> Output:
            return constant(values, "direction at night")

        shares = take(
            _shares(exposure, "cos_zenith", "the exposure"), "cos_zenith", directions(bins)
        )
        self._weights = shares * as_precise_as(shares, directions(widths / np.diff(given)[bins]))

        path, low, high = (earth.path(directions(x), 0.0) for x in (middles, edges[:-1], edges[1:]))
        # Where a path grazes a shell, the lengths change fast, but that cancels in its phases.
        relative = directions(widths / np.maximum(abs(middles), widths / 2))
        ranges = minimum(abs(low.lengths - high.lengths), GRAZING * relative * path.lengths)
        inwards = np.arange(1, path.lengths.axis("layer").size)
        order = constant(np.r_[inwards, inwards[::-1]], "crossed shell")
        layers = path.lengths, ranges, path.densities, path.electron_fractions
        self._layers = [take(x, "layer", order) for x in layers]

    @property
    def has_closed_form(self) -> bool:
        return True

    def at(self, energy: Operand, **damping: Operand) -> Output:
        layers = (as_precise_as(energy, x) for x in self._layers)
        inputs = energy, *self._parameters, damping.get("spread", 0.0), *layers
        electron = apply("SolarRegeneration", *inputs, over="crossed shell")
        return contract(electron, as_precise_as(electron, self._weights), over="direction at night")

    def phases(self, energy: Output) -> list[Phase]:
        return Oscillation(self.matter, {"dm2_21": self._parameters[-1]}, dict).phases(energy)


def _cut(edges: Array) -> Array:
    """With the wide bins of the night cut. By day, all directions are alike."""
    cuts = np.unique(np.r_[edges, np.clip(0, edges[0], edges[-1])])
    counts = np.where((np.diff(cuts) > WIDEST_BIN) & (cuts[:-1] < 0), np.diff(cuts) / CUT_BIN, 1)
    pieces = zip(cuts[:-1], cuts[1:], np.ceil(counts - 1e-9).astype(int), strict=True)
    return np.concatenate([*(np.linspace(*piece, endpoint=False) for piece in pieces), cuts[-1:]])
