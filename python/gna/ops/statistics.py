"""Test statistics, all on the scale of chi-square and in float64."""

from collections.abc import Iterable

from gna import _core
from gna.base.errors import warn
from gna.graph.axes import as_names
from gna.graph.output import Operand, Output, apply, operands
from gna.graph.sources import constant
from gna.ops.data_terms import live
from gna.ops.fractional_covariance import is_fractional, may_follow, switch_for
from gna.ops.rounding import as_meant


def chi2(
    prediction: Output,
    data: Operand,
    variance: str | Operand | None = None,
    *,
    covariance: Operand | None = None,
    over: str | Iterable[str] | None = None,
    log_det: bool = False,
) -> Output:
    """r^T V^-1 r for r = data - prediction, summed over `over` or else the axes that they share.

    variance: the diagonal of V. "pearson" takes the prediction, "neyman" the data, and "cnp"
        3 / (1 / data + 2 / prediction). Or give it, for data that are not counts or to hold it.
        "profiled" is the Poisson likelihood that these approximate, with the covariance as a
        Gaussian shift of the prediction. By default "cnp", but with a covariance, where that is
        biased, "profiled", or for `log_det` "pearson".
    covariance: a matrix added to V, over the summed axes and their primes. It may have low rank.
        If it follows the parameters so that a fit is biased, the default variance refuses that fit.
    log_det: add ln det V, as the Gaussian likelihood has it.

    >>> chi2(constant([4.0, 8.0], "bin"), [3, 10], variance="pearson").data
    array(0.75)
    """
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


def _has_zeros(variance: Output) -> bool:
    return variance.node.kind in ("Number", "Constant", "Variable") and not variance.data.all()


def _warn_if_swapped(prediction: Operand, data: Operand) -> None:
    """These statistics are not symmetric, and the wrong order still gives a plausible number."""
    if isinstance(prediction, Output) and prediction.node.kind not in ("Constant", "Variable"):
        return
    if isinstance(data, Output) and any(
        isinstance(node, _core.Parameter) for node in live(data).values()
    ):
        warn("The data follow parameters and the prediction does not. It goes first.")
