"""The reactor signal, from the cores to the bins of reconstructed energy."""

import math

import numpy as np

import gna
from gna import Output
from gna.application import Array
from gna.models.juno.parameters import OSCILLATION
from gna.models.juno.setups import ENERGY_LOST, Setup
from gna.models.juno.tables import Ratio

PROTONS = 1.442e33
FRACTIONS = {"U235": 0.58, "U238": 0.07, "Pu239": 0.30, "Pu241": 0.05}
SECONDS_PER_DAY = 86400
CENTIMETRES_PER_METRE = 100

# The midpoint rule in the neutrino's energy, in MeV. With three angles it is good to 1e-5.
LOWEST, HIGHEST, STEP = 1.81, 10.0, 0.005
ANGLE_ORDER = 3
# The same rule in the root of the energy above the lowest. Its steps grow like the resolution, and
# are shortest where the oscillation is fastest, so a sixth of the points is good to 3e-4.
GRADED_POINTS = 256


class Spectrum:
    """Selected events in one day at full power.

    signal, unoscillated: along "energy".
    total: of the unoscillated signal, whether or not it falls into a bin.
    graded: integrate with `GRADED_POINTS`, which repays if a fit moves the response.
    """

    def __init__(
        self,
        setup: Setup,
        p: gna.Parameters,
        nonlinearity: Ratio | None,
        flux_ratio: Ratio | None,
        graded: bool = False,
    ) -> None:
        own = p.group("juno")
        # Cross sections of 1e-43 cm^2 meet 1e33 protons here, far outside the range of float32.
        with gna.precision("float64"):
            points, step = (
                _graded() if graded else (np.arange(LOWEST + STEP / 2, HIGHEST, STEP), STEP)
            )
            energy = gna.constant(points, "neutrino", "neutrino energy")
            metres = [baseline for _, baseline in setup.cores.values()]
            baseline = gna.constant(metres, {"core": setup.cores}, "baseline")
            cosine = gna.Quadrature((-1, 1), ANGLE_ORDER, over="angle")
            deposited, cross_section = gna.inverse_beta_decay_of_neutrino(energy, cosine.points)
            if not setup.detailed:
                deposited = energy - ENERGY_LOST
            fluxes = flux(energy, baseline, own, flux_ratio).named("flux")
            target = PROTONS * setup.efficiency * SECONDS_PER_DAY * step
            selected = (target * cosine.weights * cross_section).named("interactions")
            shares = response(deposited, setup, own, nonlinearity)
            matrix = gna.contract(shares, selected, over="angle").named("response")
            self.total = (fluxes * selected).sum()

        def detected(*weights: Output) -> Output:
            neutrinos = gna.contract(*weights, fluxes, over="core").named("arriving")
            events = gna.contract(matrix, neutrinos, over="neutrino").named("detected")
            return own["normalization"] * own["efficiency_factor"] * events

        self.signal = detected(survival(energy, baseline, p))
        self.unoscillated = detected()


def _graded() -> tuple[Array, Output]:
    """The energies, and the step at each."""
    step = math.sqrt(HIGHEST - LOWEST) / GRADED_POINTS
    root = step * (np.arange(GRADED_POINTS) + 0.5)
    return LOWEST + root**2, gna.constant(2 * root * step, "neutrino", "step")


def flux(energy: Output, baseline: Output, own: gna.Parameters, ratio: Ratio | None) -> Output:
    """Antineutrinos per cm^2, second and MeV at the detector, from each core."""
    spectra = gna.huber_mueller(energy)
    if ratio:
        spectra *= gna.interpolate(energy, ratio.energy, ratio.ratio, over="row", outside="hold")
    emitted = gna.reactor_flux(spectra, power=own["power"], fractions=FRACTIONS)
    return emitted / (4 * math.pi * (CENTIMETRES_PER_METRE * baseline) ** 2)


def survival(energy: Output, baseline: Output, p: gna.Parameters) -> Output:
    mixing = {name: p[name] for name in OSCILLATION}
    return gna.oscillation(
        energy, baseline, "e", "e", **mixing, lepton_number=-1, density=p.get("juno.density")
    ).named("survival")


def response(deposited: Output, setup: Setup, own: gna.Parameters, ratio: Ratio | None) -> Output:
    """The share of each bin in the events with some deposited energy."""
    light = gna.nonlinearity(deposited, ratio.energy, ratio.ratio, "row") if ratio else deposited
    visible = (light * (1 + own["energy_scale"])).named("visible energy")
    terms = own["resolution_constant"], own["resolution_photons"], own["resolution_noise"]
    bins = gna.Axis("energy", edges=setup.edges)
    return gna.resolution_matrix(*terms, bins, energy=visible).named("resolution")
