"""Public names."""

from gna._algebra import weighted_sum
from gna._constraints import asymmetric_pull, lognormal_pull
from gna._elementary import (
    acos,
    asin,
    atan,
    atan2,
    cosh,
    erf,
    erfc,
    expm1,
    floor,
    log1p,
    log10,
    maximum,
    minimum,
    self_power,
    sinh,
    tan,
    tanh,
)
from gna._matrices import cholesky, matmul, solve
from gna._quadrature import Quadrature
from gna._random import gaussian_toys, poisson_toys
from gna._statistics import barlow_beeston
from gna._toys import Toys

__all__ = [
    "Quadrature",
    "Toys",
    "acos",
    "asin",
    "asymmetric_pull",
    "atan",
    "atan2",
    "barlow_beeston",
    "cholesky",
    "cosh",
    "erf",
    "erfc",
    "expm1",
    "floor",
    "gaussian_toys",
    "log10",
    "log1p",
    "lognormal_pull",
    "matmul",
    "maximum",
    "minimum",
    "poisson_toys",
    "self_power",
    "sinh",
    "solve",
    "tan",
    "tanh",
    "weighted_sum",
]
