"""Test statistics, all on the scale of chi-square and in float64."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from gna import _core
from gna.base.errors import WiringError, warn
from gna.base.runtime import precision
from gna.graph.axes import as_names
from gna.graph.labels import values_for
from gna.graph.output import Operand, Output, apply, operands
from gna.graph.sources import as_output, constant
from gna.ops.data_terms import live
from gna.ops.fractional_covariance import is_fractional, may_follow, switch_for
from gna.ops.rounding import as_meant


def chi2(
    prediction: Output,
    data: Operand,
    variance: str | Operand | None = None,
    *,
    sigma: Operand | None = None,
    covariance: Operand | None = None,
    total_covariance: Operand | None = None,
    over: str | Iterable[str] | None = None,
    log_det: bool = False,
) -> Output:
    """r^T V^-1 r for r = data - prediction, summed over `over` or else the axes that they share.

    variance: the diagonal of V. "pearson" takes the prediction, "neyman" the data, and "cnp"
        3 / (1 / data + 2 / prediction). Or give it, for data that are not counts or to hold it.
        "profiled" is the Poisson likelihood that these approximate, with the covariance as a
        Gaussian shift of the prediction. By default "cnp", but with a covariance, where that is
        biased, "profiled", or for `log_det` "pearson".
    sigma: the errors of the data, in place of their variance.
    total_covariance: all of V, for a matrix that holds the statistical errors too.
    covariance: a matrix added to V, over the summed axes and their primes. It may have low rank.
        If it follows the parameters so that a fit is biased, the default variance refuses that fit.
    log_det: add ln det V, as the Gaussian likelihood has it.

    >>> chi2(constant([4.0, 8.0], "bin"), [3, 10], variance="pearson").data
    array(0.75)
    """
    if total_covariance is not None:
        if not (variance is None and sigma is None and covariance is None):
            raise WiringError(
                "A total covariance is the whole error, so it takes no variance, sigma or"
                " covariance. Add those to it, or give the matrix as covariance=."
            )
        variance, covariance = 0.0, total_covariance
    if sigma is not None:
        if variance is not None:
            raise WiringError("Give either the sigma of the data or their variance, not both.")
        variance = _squared(prediction, data, sigma, may_be_zero=covariance is not None)
    is_default = variance is None
    if variance is None:
        variance = "cnp" if covariance is None else "pearson" if log_det else "profiled"
    if isinstance(variance, str):
        _warn_if_swapped(prediction, data)
    inputs = [prediction, data] if isinstance(variance, str) else [prediction, data, variance]
    wired = [Output(raw) for raw in operands(*inputs)]
    if isinstance(covariance, Output):
        wired.append(covariance)
    elif covariance is not None:
        shared = [name for name in wired[0].axes if name in wired[1].axes]
        rows = [wired[0].axis(name) for name in (shared if over is None else as_names(over))]
        wired.append(constant(covariance, rows + [axis.primed for axis in rows], "covariance"))
    relative = checked = False
    if covariance is not None:
        wired[-1] = as_meant(wired[-1], alone=len(inputs) == 3 and _has_zeros(wired[2]))
        if isinstance(variance, str) and variance == "profiled":
            checked = is_default and may_follow(wired[-1])
            if relative := is_fractional(wired[-1], wired[0], nearly=checked):
                wired.append(switch_for(wired[-1]))
    return apply(
        "Chi2",
        *wired,
        variance=variance if isinstance(variance, str) else "given",
        covariance=covariance is not None,
        over=None if over is None else as_names(over),
        log_det=bool(log_det),
        relative=relative or None,
        switched=relative or None,
        checked=checked or None,
    )


def prior(
    quantity: Output,
    central: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    covariance: ArrayLike | None = None,
) -> Output:
    """A Gaussian constraint on any function of the parameters. Add it to the statistic.

    It counts as a measurement of that quantity, so toys and Asimov data move its centre.

    covariance: of a quantity with axes, in place of `sigma`.

    >>> import gna
    >>> width, height = gna.Parameter("width", 2.0), gna.Parameter("height", 4.0)
    >>> prior(width * height, 7.0, 0.5).value
    4.0
    """
    if (sigma is None) == (covariance is None):
        raise WiringError("A prior needs either a sigma or a covariance.")
    if not _has_parameters(as_output(quantity, "quantity of a prior")):
        raise WiringError(f'"{quantity.name}" depends on no parameter, so it can have no prior.')
    axes = [quantity.axis(name) for name in quantity.axes]
    values = values_for(quantity, central, "The centre of a prior")
    if not np.isfinite(values).all():
        raise WiringError("The centre of a prior must be finite.")
    if sigma is not None:
        sigma = constant(values_for(quantity, sigma, "The sigma of a prior"), axes)
    term = chi2(quantity, constant(values, axes), sigma=sigma, total_covariance=covariance)
    return term.named(f"prior of {quantity.name}")


def poisson(
    prediction: Output,
    data: Operand,
    *,
    over: str | Iterable[str] | None = None,
    full: bool = False,
) -> Output:
    """The sum of 2 [mu - n + n ln(n / mu)], or with `full` of 2 [mu - n ln mu + ln n!]."""
    _warn_if_swapped(prediction, data)
    summed = None if over is None else as_names(over)
    return apply("Poisson", prediction, data, over=summed, full=bool(full))


def barlow_beeston(
    prediction: Output, data: Operand, variance: Operand, *, over: str | Iterable[str] | None = None
) -> Output:
    """`poisson` for a prediction from a finite simulation, with its sum of squared weights.

    Each bin's prediction has a factor of its own, with a Gaussian constraint of relative width
    sqrt(variance) / prediction, which is profiled in closed form. No variance, no factor.

    >>> round(barlow_beeston(constant([4.0], "bin"), [0], variance=[1.0]).value, 9)
    7.0
    """
    _warn_if_swapped(prediction, data)
    summed = None if over is None else as_names(over)
    return apply("BarlowBeeston", prediction, data, variance, over=summed)


def _squared(prediction: Output, data: Operand, sigma: Operand, may_be_zero: bool) -> Output:
    """A square would hide a negative sigma, so its present values are checked."""
    wired = Output(operands(prediction, data, sigma)[2])
    values = wired.data
    if not np.all(valid := np.isfinite(values) & ((values > 0) | may_be_zero & (values == 0))):
        place = ", ".join(map("{} {}".format, wired.axes, np.argwhere(~valid)[0]))
        raise WiringError(
            f"The sigma must be finite and positive, but is {values[~valid][0]:g}"
            + f" at {place}" * bool(place)
            + "."
        )
    with precision("float64"):
        return wired**2


def _has_parameters(x: Output) -> bool:
    return any(isinstance(node, _core.Parameter) for node in live(x).values())


def _has_zeros(variance: Output) -> bool:
    return variance.node.kind in ("Number", "Constant", "Variable") and not variance.data.all()


def _warn_if_swapped(prediction: Operand, data: Operand) -> None:
    """These statistics are not symmetric, and the wrong order still gives a plausible number."""
    if isinstance(prediction, Output) and prediction.node.kind not in ("Constant", "Variable"):
        return
    if isinstance(data, Output) and _has_parameters(data):
        warn("The data follow parameters and the prediction does not. It goes first.")
