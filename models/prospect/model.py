"""PROSPECT's spectra at ten baselines, arXiv:2006.11210. Energies are in MeV, and lengths in m.

Only the differences between the baselines count, so the result needs no model of the flux.
"""

import numpy as np

import gna
from gna import Output
from gna.application import PathLike
from gna.models.neutrinos.data import folder_with
from gna.models.neutrinos.wiring import in_float64, inverse_beta_cross_section
from gna.models.prospect import release
from gna.models.prospect.release import ENERGY, GROUP, NEUTRINO

FILES = ("prospect/",)
BOUNDS = {"sin2_2theta14": (0.0, 1.0), "dm2_41": (0.1, 20.0)}
SPREAD = 0.6  # the range of the distances between the points of the core and those of a segment


class Model(gna.Model):
    """PROSPECT as a graph. Spectra are events less backgrounds, with axes (group, energy)."""

    prediction: Output
    data: Output
    unoscillated: Output
    baseline: Output  # The mean of each group.
    errors: Output  # Of the data, from the diagonal of the covariance.


@in_float64
def build(data: PathLike | None = None) -> Model:
    """Wire the collaboration's chi-square in `sin2_2theta14` and `dm2_41`, at first without mixing.

    data: a folder with "prospect"; by default the files are downloaded.
    """
    found = release.read(folder_with(FILES, data) / "prospect")
    mixing = gna.Parameter("sin2_2theta14", 0.0, bounds=BOUNDS["sin2_2theta14"])
    splitting = gna.Parameter("dm2_41", 1.0, bounds=BOUNDS["dm2_41"], unit="eV^2")
    edges = np.asarray(NEUTRINO.edges)
    energy = gna.constant((edges[:-1] + edges[1:]) / 2, NEUTRINO)
    events = interactions(energy) / found.baseline**2 * found.response

    def grouped(weight: Output | float) -> Output:
        return gna.contract(found.member, (events * weight).sum("neutrino"), over="segment")

    survival = 1 - mixing * grouped(wave(energy, found.baseline, splitting)) / grouped(1.0)
    shape = gna.normalize(found.null * survival, "group")
    observed = gna.variable(found.counts, [GROUP, ENERGY], "data")
    # Each energy's sum over the baselines is the data's. Toys scatter around the observed sums.
    scaled = shape * observed.sum("group")
    statistic = gna.chi2(scaled, observed, total_covariance=found.covariance)
    totals = gna.constant(found.counts.sum(0), ENERGY, "totals")
    prediction = (shape * totals).named("prediction", label="Events")

    starts = {"sin2_2theta14": [0.05], "dm2_41": np.geomspace(0.3, 18, 24).tolist()}
    parameters = [mixing, splitting]
    model = Model(prediction, observed, statistic, parameters, starts=starts, name="PROSPECT")
    model.taken_from_data = ENERGY.size
    model.unoscillated = gna.normalize(found.null, "group") * totals
    model.baseline = (found.member * found.baseline).sum("segment") / found.member.sum("segment")
    variance = found.covariance.data.reshape(observed.size, -1).diagonal()
    model.errors = gna.constant(np.sqrt(variance).reshape(observed.shape), [GROUP, ENERGY])
    return model


def interactions(energy: Output) -> Output:
    """In proportion to the inverse beta decays. The core burns only 235U."""
    spectrum = gna.huber_mueller(energy).sel(isotope="U235")
    return 1e43 * spectrum * inverse_beta_cross_section(energy)


def wave(energy: Output, baseline: Output, dm2_41: Output) -> Output:
    """sin^2(dm2 L / 4E), averaged over the range of L / E that a bin and a segment have."""
    step = np.diff(np.asarray(NEUTRINO.edges))[0]
    width = gna.sqrt(step**2 + (energy * SPREAD / baseline) ** 2)
    others = {"sin2_theta12": 0.0, "sin2_theta13": 0.0, "dm2_21": 0.0, "dm2_31": 0.0}
    return 1 - gna.sterile_oscillation(
        energy, baseline, "e", "e", **others, sin2_theta14=0.5, dm2_41=dm2_41, energy_width=width
    )
