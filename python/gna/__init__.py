"""Lazy dataflow graphs for physics, with named axes, exact derivatives and plans."""

# ruff: noqa: E402
from gna import _cpu

_cpu.require_instructions()

from gna import _pickling
from gna._algebra import (
    contract,
    cos,
    cumulative_sum,
    exp,
    log,
    matvec,
    normalize,
    product,
    renormalize_diagonal,
    sin,
    sqrt,
    take,
)
from gna._axes import Axis
from gna._calculus import gauss_legendre, interpolate, rebin, spline
from gna._errors import (
    DataError,
    DeviceError,
    Error,
    EvaluationError,
    OutOfMemoryError,
    WiringError,
)
from gna._fit import fit
from gna._function import call
from gna._histogram import histogram
from gna._node import Node
from gna._output import Output, wire
from gna._physics import (
    distortion_matrix,
    inverse_beta_decay,
    resolution_matrix,
    survival,
)
from gna._plugins import cmake_dir, load_plugin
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
from gna._selection import clip, concatenate, snapshot, stack, switch, where
from gna._sources import Parameter, Variable, constant, variable
from gna._statistics import chi2, covariance, poisson, pulls

_pickling.register()

__all__ = [
    "Axis",
    "DataError",
    "DeviceError",
    "Error",
    "EvaluationError",
    "FitResult",
    "Node",
    "OutOfMemoryError",
    "Output",
    "Parameter",
    "Plan",
    "Variable",
    "WiringError",
    "__version__",
    "chi2",
    "constant",
    "contract",
    "cos",
    "covariance",
    "cpu",
    "cuda",
    "distortion_matrix",
    "exp",
    "fit",
    "gauss_legendre",
    "gpu_memory",
    "gradient",
    "histogram",
    "product",
    "cumulative_sum",
    "call",
    "cmake_dir",
    "load_plugin",
    "wire",
    "clip",
    "concatenate",
    "snapshot",
    "stack",
    "switch",
    "where",
    "info",
    "interpolate",
    "inverse_beta_decay",
    "jacobian",
    "limit_gpu_memory",
    "log",
    "matvec",
    "normalize",
    "plan",
    "poisson",
    "precision",
    "pulls",
    "rebin",
    "release_gpu_memory",
    "renormalize_diagonal",
    "resolution_matrix",
    "set_threads",
    "sin",
    "spline",
    "sqrt",
    "substitute",
    "survival",
    "take",
    "transfers",
    "variable",
]

# ruff: noqa: F403
from gna._exports_data import *
from gna._exports_physics import *
from gna._exports_toolbox import *
