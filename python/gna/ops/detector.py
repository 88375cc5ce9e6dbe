"""How a detector responds: resolution, non-linearity, and tables."""

from collections.abc import Iterable

from gna.graph.axes import Axis, as_names
from gna.graph.output import Operand, Output, apply
from gna.graph.sources import along


def resolution_matrix(
    a: Operand,
    b: Operand,
    c: Operand,
    bins: Axis,
    rule: str = "integrated",
    *,
    energy: Operand | Axis | None = None,
) -> Output:
    """Gaussian smearing into `bins`, with sigma / E = sqrt(a^2 + b^2 / E + c^2 / E^2).

    rule: the density is "integrated" over each bin, with tails that are accurate out to 12 sigma,
        or "sampled" at its centre, with elements under 1e-10 set to 0. What leaves is lost.
    energy: the true energies, along any axes, or an axis of true bins. Apply the result with
        `contract`. Without it, the true bins are `bins`, along its prime; apply that with `matvec`.
        The events of a true bin are spread evenly over it, but "sampled" puts them at its centre.

    >>> resolution_matrix(0, 0, 0.5, Axis("visible", edges=[2, 3, 3.5]), energy=3.0).data.round(4)
    array([0.4772, 0.3413])
    """
    if isinstance(energy, Axis):
        return apply("ResolutionMatrix", a, b, c, bins=bins, rule=rule, true=energy)
    points = [] if energy is None else [energy]
    return apply("ResolutionMatrix", a, b, c, *points, bins=bins, rule=rule, points=bool(points))


def nonlinearity(energy: Operand, knots: Operand, ratio: Operand, over: str) -> Output:
    """The visible energy, for a ratio of visible to true energy given at knots along `over`.

    The ratio is linear between the knots, and constant beyond them.

    >>> nonlinearity(2.0, [1.0, 3.0], [0.9, 1.0], over="knot").data
    array(1.9)
    """
    curve = along(knots, over, energy, ratio), along(ratio, over, energy, knots)
    return apply("Nonlinearity", energy, *curve, over=over)


def nonlinearity_matrix(knots: Operand, ratio: Operand, over: str, bins: Axis) -> Output:
    """`nonlinearity` for a spectrum: the share of each bin that ends in each other one.

    A bin's events spread evenly between the visible energies of its edges, and what leaves the
    axis is lost. Apply the matrix with `matvec`.
    """
    curve = along(knots, over, ratio), along(ratio, over, knots)
    return apply("NonlinearityMatrix", *curve, over=over, bins=bins)


def distortion_matrix(source: Output, target: Output, over: str, bins: Axis) -> Output:
    """The share of each bin that a map sends into each other bin. Apply it with `matvec`.

    The map is the increasing broken line through (source, target) along `over`. What lies beyond
    its ends is lost.
    """
    return apply("DistortionMatrix", source, target, over=over, bins=bins)


def tabulated_response(
    matrix: Output,
    spectrum: Operand,
    *,
    true: str | Iterable[str],
    reconstructed: str | Iterable[str],
    normalize: bool = False,
) -> Output:
    """A spectrum, taken from the matrix's `true` axes to its `reconstructed` ones.

    normalize: scale the response to each true bin to a sum of 1, as a matrix of simulated counts
        needs. A true bin without any response loses its events.

    >>> from gna import constant
    >>> counts = constant([[3.0, 0.0], [1.0, 5.0]], ["seen", "real"])
    >>> spectrum = constant([8.0, 1.0], "real")
    >>> tabulated_response(counts, spectrum, true="real", reconstructed="seen", normalize=True).data
    array([6., 3.])
    """
    axes = {"true": as_names(true), "reconstructed": as_names(reconstructed)}
    return apply("TabulatedResponse", matrix, spectrum, **axes, normalize=bool(normalize))
