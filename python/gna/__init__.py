"""Lazy dataflow graphs for physics, with named axes, exact derivatives and plans."""

# ruff: noqa: E402
import inspect as _inspect

from gna.base import instructions as _instructions

_instructions.require_instructions()

from gna.base.errors import (
    DataError,
    DeviceError,
    Error,
    EvaluationError,
    OutOfMemoryError,
    RowError,
    WiringError,
)
from gna.base.runtime import (
    __version__,
    cpu,
    cuda,
    gpu_memory,
    info,
    limit_gpu_memory,
    precision,
    release_gpu_memory,
    set_threads,
    transfers,
)
from gna.fitting import p_value as _p_value  # noqa: F401
from gna.fitting.cost import Cost
from gna.fitting.events.model import unbinned
from gna.fitting.fit import fit
from gna.fitting.model import Model
from gna.fitting.oscillation_parameters import OscillationParameters
from gna.fitting.parameter_files import load_parameters
from gna.fitting.parameters import Parameters
from gna.fitting.reports.propagation import Estimate
from gna.fitting.result import FitResult, load_result
from gna.fitting.tabulated import tabulated_term
from gna.fitting.toys import Toys
from gna.globes.model import load_globes
from gna.globes.sensitivity import Sensitivity, sensitivity
from gna.graph.axes import Axis
from gna.graph.function import call
from gna.graph.output import Node, Output, wire
from gna.graph.plugins import cmake_dir, load_plugin
from gna.graph.rewrites import Plan, gradient, hessian, jacobian, plan, substitute
from gna.graph.sources import Parameter, Variable, constant, variable
from gna.histfactory.model import HistFactory, load_histfactory
from gna.inference.limits.cls import CLs, cls
from gna.inference.limits.feldman_cousins import FeldmanCousins, feldman_cousins
from gna.inference.merge import load_run, merge
from gna.inference.profiles.asymmetric import AsymmetricErrors, asymmetric_errors
from gna.inference.profiles.grid import Interval
from gna.inference.profiles.impacts import Impacts, impacts
from gna.inference.profiles.ranking import Ranking, ranking
from gna.inference.profiles.scan import Scan, scan
from gna.inference.toy_studies.fits import ToyFits, fit_toys
from gna.inference.toy_studies.goodness import GoodnessOfFit, goodness_of_fit
from gna.inspection import draw as _draw  # noqa: F401
from gna.inspection.place import place
from gna.inspection.timing import profile
from gna.io.honda import load_honda
from gna.io.loading import load, load_chunks, load_columns, load_histogram
from gna.io.saving import save
from gna.ops import numpy_functions as _numpy_functions  # noqa: F401
from gna.ops.algebra import contract, cumulative_sum, normalize, product, take, weighted_sum
from gna.ops.calculus import interpolate, rebin, response_spline, spline
from gna.ops.constraints import asymmetric_pull, lognormal_pull, poisson_pull
from gna.ops.correlations import covariance, pulls
from gna.ops.densities import (
    Chebyshev,
    CrystalBall,
    Density,
    Exponential,
    Gaussian,
    Polynomial,
    Voigt,
)
from gna.ops.detector import (
    distortion_matrix,
    nonlinearity,
    nonlinearity_matrix,
    resolution_matrix,
    tabulated_response,
)
from gna.ops.elementary import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    log,
    log1p,
    log10,
    maximum,
    minimum,
    self_power,
    sign,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from gna.ops.equations import find_root, solve_ode
from gna.ops.grid_filter import grid_filter
from gna.ops.histogram import histogram
from gna.ops.matrices import cholesky, diag, matmul, matvec, renormalize_diagonal, solve
from gna.ops.neutrino import (
    geoneutrinos,
    huber_mueller,
    inverse_beta_decay,
    inverse_beta_decay_of_neutrino,
    reactor_flux,
)
from gna.ops.oscillation import (
    oscillation,
    oscillation_components,
    oscillation_weights,
    pmns,
    sterile_oscillation,
    survival,
)
from gna.ops.polynomials import polynomial, polynomial_basis
from gna.ops.propagation.atmosphere import AtmosphericFlux
from gna.ops.propagation.earth import Earth
from gna.ops.propagation.hamiltonians import propagate
from gna.ops.propagation.layers import Layers
from gna.ops.propagation.solar import solar_exposure, solar_mass_fractions, solar_survival
from gna.ops.quadrature import Quadrature
from gna.ops.random import gaussian_toys, poisson_toys
from gna.ops.recurrences import iterate
from gna.ops.selection import clip, concatenate, snapshot, stack, switch, where
from gna.ops.signals import convolve, fast_length, fft, ifft, resample
from gna.ops.special import digamma, erfinv, gammainc, gammaincc, lgamma, logsumexp, voigt_profile
from gna.ops.statistics import barlow_beeston, chi2, poisson, prior
from gna.pickles import writing as _writing
from gna.pickles.reading import restore
from gna.sampling.sample import sample
from gna.sampling.samples import Samples
from gna.tables.array_stream import pinned_empty
from gna.tables.lazy_table import LazyTable, table
from gna.tables.stream import Chunk, Stream, stream
from gna.tables.table import Table

__all__ = [
    "AsymmetricErrors",
    "AtmosphericFlux",
    "Axis",
    "CLs",
    "Chebyshev",
    "Chunk",
    "Cost",
    "CrystalBall",
    "DataError",
    "Density",
    "DeviceError",
    "Earth",
    "Error",
    "Estimate",
    "EvaluationError",
    "Exponential",
    "FeldmanCousins",
    "FitResult",
    "Gaussian",
    "GoodnessOfFit",
    "HistFactory",
    "Impacts",
    "Interval",
    "Layers",
    "LazyTable",
    "Model",
    "Node",
    "OscillationParameters",
    "OutOfMemoryError",
    "Output",
    "Parameter",
    "Parameters",
    "Plan",
    "Polynomial",
    "Quadrature",
    "Ranking",
    "RowError",
    "Samples",
    "Scan",
    "Sensitivity",
    "Stream",
    "Table",
    "ToyFits",
    "Toys",
    "Variable",
    "Voigt",
    "WiringError",
    "__version__",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "asymmetric_errors",
    "asymmetric_pull",
    "atan",
    "atan2",
    "atanh",
    "barlow_beeston",
    "call",
    "chi2",
    "cholesky",
    "clip",
    "cls",
    "cmake_dir",
    "concatenate",
    "constant",
    "contract",
    "convolve",
    "cos",
    "cosh",
    "covariance",
    "cpu",
    "cuda",
    "cumulative_sum",
    "diag",
    "digamma",
    "distortion_matrix",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "expm1",
    "fast_length",
    "feldman_cousins",
    "fft",
    "find_root",
    "fit",
    "fit_toys",
    "floor",
    "gammainc",
    "gammaincc",
    "gaussian_toys",
    "geoneutrinos",
    "goodness_of_fit",
    "gpu_memory",
    "gradient",
    "grid_filter",
    "hessian",
    "histogram",
    "huber_mueller",
    "ifft",
    "impacts",
    "info",
    "interpolate",
    "inverse_beta_decay",
    "inverse_beta_decay_of_neutrino",
    "iterate",
    "jacobian",
    "lgamma",
    "limit_gpu_memory",
    "load",
    "load_chunks",
    "load_columns",
    "load_globes",
    "load_histfactory",
    "load_histogram",
    "load_honda",
    "load_parameters",
    "load_plugin",
    "load_result",
    "load_run",
    "log",
    "log1p",
    "log10",
    "lognormal_pull",
    "logsumexp",
    "matmul",
    "matvec",
    "maximum",
    "merge",
    "minimum",
    "nonlinearity",
    "nonlinearity_matrix",
    "normalize",
    "oscillation",
    "oscillation_components",
    "oscillation_weights",
    "pinned_empty",
    "place",
    "plan",
    "pmns",
    "poisson",
    "poisson_pull",
    "poisson_toys",
    "polynomial",
    "polynomial_basis",
    "precision",
    "prior",
    "product",
    "profile",
    "propagate",
    "pulls",
    "ranking",
    "reactor_flux",
    "rebin",
    "release_gpu_memory",
    "renormalize_diagonal",
    "resample",
    "resolution_matrix",
    "response_spline",
    "restore",
    "sample",
    "save",
    "scan",
    "self_power",
    "sensitivity",
    "set_threads",
    "sign",
    "sin",
    "sinh",
    "snapshot",
    "solar_exposure",
    "solar_mass_fractions",
    "solar_survival",
    "solve",
    "solve_ode",
    "spline",
    "sqrt",
    "stack",
    "sterile_oscillation",
    "stream",
    "substitute",
    "survival",
    "switch",
    "table",
    "tabulated_response",
    "tabulated_term",
    "take",
    "tan",
    "tanh",
    "transfers",
    "unbinned",
    "variable",
    "voigt_profile",
    "weighted_sum",
    "where",
    "wire",
]


_writing.register()
# A pickle names a function or an error by its module, and this is the one that stays.
for _public in map(globals().__getitem__, __all__):
    if _inspect.isfunction(_public) or (_inspect.isclass(_public) and issubclass(_public, Error)):
        _public.__module__ = __name__
