"""KamLAND's spectrum of 2002 to 2012, Phys. Rev. D 88, 033001. Energies are in MeV.

The reactor signal is KamLAND's own best fit, times the ratio of our signal at the parameters to our
signal at that fit. What we do not know of the detector and of the reactors cancels in the ratio.
"""

import numpy as np

import gna
from gna import Output
from gna.application import PathLike
from gna.models.kamland import tables
from gna.models.neutrinos.data import folder_with, table
from gna.models.neutrinos.wiring import in_float64, inverse_beta_cross_section

FILES = ("kamland_2013/",)
BEST_FIT = {"sin2_theta12": 0.481 / 1.481, "sin2_theta13": 0.010, "dm2_21": 7.54e-5}
FRACTIONS = {"U235": 0.567, "U238": 0.078, "Pu239": 0.298, "Pu241": 0.057}
DENSITY = 2.7  # of the crust, in g/cm^3
RESOLUTION = 0.064  # sigma / E at 1 MeV
ENERGY_LOST = 0.792  # from the antineutrino to the prompt signal, with the neutron's mean recoil
# The midpoint rule. The solar phase of the farthest site turns by about a radian a step at most.
LOWEST, HIGHEST, STEP = 1.81, 9.81, 0.02


class Model(gna.Model):
    """KamLAND as a graph. Spectra are events, with axes (period, energy)."""

    prediction: Output
    data: Output
    components: dict[str, Output]
    background: Output
    unoscillated: Output  # The reactor signal if every antineutrino survived.


@in_float64
def build(
    data: PathLike | None = None, *, oscillation: gna.OscillationParameters | None = None
) -> Model:
    """Wire the Poisson likelihood with its pulls. sin2_theta13 has its outside value.

    data: a folder with "kamland_2013"; by default what is needed is downloaded.
    oscillation: the parameters to build on.
    """
    mixing = oscillation or gna.OscillationParameters()
    own = _nuisances()
    p = own.group("kamland")
    events = tables.spectrum(table("kamland_2013/spectrum.csv", data))
    bins = events["observed"].axis("energy")
    baseline, power = tables.sites(table("kamland_2013/sites.csv", data))
    energy = gna.constant(np.arange(LOWEST + STEP / 2, HIGHEST, STEP), "neutrino")
    efficiency = folder_with(FILES, data) / "kamland_2013/efficiency.csv"
    selected = interactions(energy, baseline, power) * tables.efficiency(
        efficiency, energy - ENERGY_LOST
    )

    def signal(scale: Output | float, probability: Output | float) -> Output:
        visible = (energy - ENERGY_LOST) * scale
        shares = gna.resolution_matrix(0, RESOLUTION, 0, bins, energy=visible)
        return gna.contract((selected * probability).sum("site"), shares, over="neutrino")

    anchor = events["reactor_best_fit"] / signal(1.0, survival(energy, baseline, **BEST_FIT))
    rate = p["rate"] * (1 + p["late_rate"] * gna.constant([0.0, 1, 1], tables.PERIOD))
    shared = {name: mixing[name] for name in BEST_FIT}
    reactors = rate * anchor * signal(p["energy_scale"], survival(energy, baseline, **shared))

    shapes = tables.geo_shapes(table("kamland_2013/geo_shapes.csv", data), bins)
    geo = gna.normalize(events["geo"].sum("energy")) * gna.contract(p["geo"], shapes, over="chain")
    others = events["accidentals"] + p["alpha_n"] * events["alpha_n"] + p["li9"] * events["li9"]
    prediction = (reactors + geo + others).named("prediction", label="Events")

    observed = gna.variable(events["observed"].data, [tables.PERIOD, bins], "data")
    statistic = gna.poisson(prediction, observed) + gna.pulls(own) + mixing.outside("sin2_theta13")
    parameters = gna.Parameters(shared.values(), own)
    parts = {"Other backgrounds": others, "Geoneutrinos": geo}
    model = Model(prediction, observed, statistic, parameters, name="KamLAND", components=parts)
    model.background = geo + others
    model.unoscillated = rate * anchor * signal(p["energy_scale"], 1.0)
    return model


def interactions(energy: Output, baseline: Output, power: Output) -> Output:
    """In proportion to the inverse beta decays without oscillation, for each site and period."""
    flux = gna.reactor_flux(gna.huber_mueller(energy), power=power, fractions=FRACTIONS)
    return flux / baseline**2 * inverse_beta_cross_section(energy) * 1e33


def survival(
    energy: Output,
    baseline: Output,
    *,
    sin2_theta12: Output | float,
    sin2_theta13: Output | float,
    dm2_21: Output | float,
) -> Output:
    """With the fast oscillation averaged: c^4 P + s^4 in theta13.

    P is that of two flavours, in matter whose density is lowered by c^2.
    """
    cos2 = 1 - sin2_theta13
    solar = {"sin2_theta12": sin2_theta12, "dm2_21": dm2_21, "sin2_theta13": 0.0, "dm2_31": 2.5e-3}
    two = gna.oscillation(
        energy, baseline, "e", "e", **solar, lepton_number=-1, density=DENSITY * cos2
    )
    return cos2**2 * two + sin2_theta13**2


def _nuisances() -> gna.Parameters:
    def factor(name: str, sigma: float, label: str, value: float = 1.0) -> gna.Parameter:
        return gna.Parameter(f"kamland.{name}", value, sigma=sigma, label=label)

    return gna.Parameters(
        factor("rate", 0.035, "factor on the reactor signal"),
        factor("late_rate", 0.019, "its change after the first period", 0.0),
        factor("energy_scale", 0.018, "factor on the visible energy"),
        factor("alpha_n", 0.11, "factor on the (alpha, n) background"),
        factor("li9", 0.06, "factor on the 9Li background"),
        gna.Parameter(
            "kamland.geo", [109.0, 27.0], bounds=(0, None), axes=tables.CHAIN, label="geoneutrinos"
        ),
    )
