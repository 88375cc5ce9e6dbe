"""Lazy dataflow graphs for physics, with named axes, exact derivatives and plans."""

# ruff: noqa: E402
from gna import _cpu

_cpu.require_instructions()

from gna import _pickling
from gna._algebra import contract, cumulative_sum, normalize, product, take, weighted_sum
from gna._array_stream import pinned_empty
from gna._asymmetric import AsymmetricErrors, asymmetric_errors
from gna._axes import Axis
from gna._calculus import interpolate, rebin, response_spline, spline
from gna._cls import CLs, cls
from gna._constraints import asymmetric_pull, lognormal_pull, poisson_pull
from gna._correlations import covariance, pulls
from gna._cost import Cost
from gna._detector import (
    distortion_matrix,
    nonlinearity,
    nonlinearity_matrix,
    resolution_matrix,
    tabulated_response,
)
from gna._elementary import (
    acos,
    asin,
    atan,
    atan2,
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
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from gna._errors import (
    DataError,
    DeviceError,
    Error,
    EvaluationError,
    OutOfMemoryError,
    RowError,
    WiringError,
)
from gna._feldman_cousins import FeldmanCousins, feldman_cousins
from gna._fit import fit
from gna._function import call
from gna._goodness import GoodnessOfFit, goodness_of_fit
from gna._grid import Interval
from gna._grid_filter import grid_filter
from gna._histogram import histogram
from gna._impacts import Impacts, impacts
from gna._lazy_table import LazyTable, table
from gna._loading import load, load_chunks, load_columns, load_histogram
from gna._matrices import cholesky, matmul, matvec, renormalize_diagonal, solve
from gna._merge import load_run, merge
from gna._model import Model
from gna._neutrino import (
    huber_mueller,
    inverse_beta_decay,
    inverse_beta_decay_of_neutrino,
    reactor_flux,
)
from gna._node import Node
from gna._oscillation import (
    oscillation,
    oscillation_components,
    oscillation_weights,
    pmns,
    sterile_oscillation,
    survival,
)
from gna._output import Output, wire
from gna._parameter_files import load_parameters
from gna._parameters import Parameters
from gna._place import place
from gna._plugins import cmake_dir, load_plugin
from gna._profile import profile
from gna._quadrature import Quadrature
from gna._random import gaussian_toys, poisson_toys
from gna._result import FitResult
from gna._rewrites import Plan, gradient, jacobian, plan, substitute
from gna._runtime import (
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
from gna._samples import Samples
from gna._sampling import sample
from gna._saving import save
from gna._scan import Scan, scan
from gna._selection import clip, concatenate, snapshot, stack, switch, where
from gna._signals import fast_length, fft, ifft, resample
from gna._sources import Parameter, Variable, constant, variable
from gna._statistics import barlow_beeston, chi2, poisson
from gna._stream import Chunk, Stream, stream
from gna._table import Table
from gna._toy_fits import ToyFits, fit_toys
from gna._toys import Toys

_pickling.register(
    [
        AsymmetricErrors,
        CLs,
        FeldmanCousins,
        FitResult,
        GoodnessOfFit,
        Impacts,
        Samples,
        Scan,
        ToyFits,
    ]
)

__all__ = [
    "AsymmetricErrors",
    "Axis",
    "CLs",
    "Chunk",
    "Cost",
    "DataError",
    "DeviceError",
    "Error",
    "EvaluationError",
    "FeldmanCousins",
    "FitResult",
    "GoodnessOfFit",
    "Impacts",
    "Interval",
    "LazyTable",
    "Model",
    "Node",
    "OutOfMemoryError",
    "Output",
    "Parameter",
    "Parameters",
    "Plan",
    "Quadrature",
    "RowError",
    "Samples",
    "Scan",
    "Stream",
    "Table",
    "ToyFits",
    "Toys",
    "Variable",
    "WiringError",
    "__version__",
    "acos",
    "asin",
    "asymmetric_errors",
    "asymmetric_pull",
    "atan",
    "atan2",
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
    "cos",
    "cosh",
    "covariance",
    "cpu",
    "cuda",
    "cumulative_sum",
    "distortion_matrix",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "fast_length",
    "feldman_cousins",
    "fft",
    "fit",
    "fit_toys",
    "floor",
    "gaussian_toys",
    "goodness_of_fit",
    "gpu_memory",
    "gradient",
    "grid_filter",
    "histogram",
    "huber_mueller",
    "ifft",
    "impacts",
    "info",
    "interpolate",
    "inverse_beta_decay",
    "inverse_beta_decay_of_neutrino",
    "jacobian",
    "limit_gpu_memory",
    "load",
    "load_chunks",
    "load_columns",
    "load_histogram",
    "load_parameters",
    "load_plugin",
    "load_run",
    "log",
    "log1p",
    "log10",
    "lognormal_pull",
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
    "precision",
    "product",
    "profile",
    "pulls",
    "reactor_flux",
    "rebin",
    "release_gpu_memory",
    "renormalize_diagonal",
    "resample",
    "resolution_matrix",
    "response_spline",
    "sample",
    "save",
    "scan",
    "self_power",
    "set_threads",
    "sin",
    "sinh",
    "snapshot",
    "solve",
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
    "take",
    "tan",
    "tanh",
    "transfers",
    "variable",
    "weighted_sum",
    "where",
    "wire",
]
