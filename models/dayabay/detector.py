"""From deposited to reconstructed energy. A matrix's columns are its inputs."""

import numpy as np

import gna
from gna import Output
from gna.models.dayabay.dataset import Dataset
from gna.models.dayabay.parameters import Parameters

# The non-linearity curves are resampled this much finer, and continued over this range in MeV.
REFINEMENT = 4
LOWEST, HIGHEST = 0.5, 12.1


def response(data: Dataset, p: Parameters) -> tuple[Output, ...]:
    """The matrices, in the order in which they act."""
    return vessel(data, p), nonlinearity(data, p), resolution(data, p)


def reconstruct(
    spectrum: Output, matrices: tuple[Output, ...], data: Dataset, p: Parameters
) -> Output:
    """Selected events in the final bins, with axes (pair, energy)."""
    for matrix in matrices:
        spectrum = gna.matvec(matrix, spectrum, over="energy")
    selected = p["normalization"] * p["relative"].sel(quantity="efficiency_factor") * spectrum
    binned = gna.rebin(selected, over="energy", edges=data.final_edges)
    return data.pairs.pick(binned).transpose("pair", "energy")


def vessel(data: Dataset, p: Parameters) -> Output:
    """Energy left in the wall of the inner acrylic vessel makes no light."""
    return gna.renormalize_diagonal(data.vessel, p["vessel"], over="energy").named(
        "detectors.vessel matrix"
    )


def nonlinearity(data: Dataset, p: Parameters) -> Output:
    """Quenching, Cherenkov light and the electronics bend the energy scale."""
    scintillation, nominal = visible_energy(data.nominal_ratio, data)
    _, pulled = visible_energy(data.pulled_ratios, data)
    curve = nominal + gna.contract(p["nonlinearity"], pulled - nominal, over="curve")
    visible = p["relative"].sel(quantity="energy_scale_factor") * curve
    matrix = gna.distortion_matrix(scintillation, visible, over="grid", bins=data.energy)
    return matrix.named("detectors.non-linearity matrix")


def visible_energy(ratio: Output, data: Dataset) -> tuple[Output, Output]:
    """A grid of scintillation energies, and on it the visible energy for a tabulated ratio."""
    table = data.scintillation
    rows = np.arange(len(table))
    fine = np.interp(np.linspace(0, rows[-1], REFINEMENT * rows[-1] + 1), rows, table)
    heights = gna.constant(table, "row") * ratio
    smooth = gna.spline(fine, table, heights, over="row", to="fine")
    # The continuation is straight, so one point at each end describes it.
    grid = gna.constant(np.union1d(fine, [min(LOWEST, fine[0]), max(HIGHEST, fine[-1])]), "grid")
    return grid, gna.interpolate(grid, gna.constant(fine, "fine"), smooth, over="fine")


def resolution(data: Dataset, p: Parameters) -> Output:
    """Gaussian smearing, sampled at the bin centres as in the collaboration's analysis."""
    terms = p["resolution_a"], p["resolution_b"], p["resolution_c"]
    matrix = gna.resolution_matrix(*terms, bins=data.energy, rule="sampled")
    return matrix.named("detectors.resolution matrix")
