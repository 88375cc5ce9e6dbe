"""Results of other experiments that enter a fit as tables of their chi-square."""

from typing import TypeVar

from gna.base.errors import WiringError, warn
from gna.fitting.definition import Definition
from gna.fitting.terms import TABLE, terms_of, total
from gna.graph.output import Output, apply
from gna.graph.sources import as_output

Defined = TypeVar("Defined", bound=Definition)


def tabulated_term(chi2: Output, source: str) -> Output:
    """A term of a statistic that was interpolated from another experiment's table.

    Fits, scans and posteriors take it as it is. It has no data to throw, so toys, Asimov data and
    the regions that rest on them leave it out, and say so.

    source: the experiment's name, for messages.

    >>> import gna
    >>> mass = gna.Parameter("mass", 1.0)
    >>> rise = gna.response_spline(mass, [0, 1, 2, 3], gna.constant([4, 1, 0, 1], "knot"), "knot")
    >>> tabulated_term(rise, "Ref. 7").value
    1.0
    """
    if not isinstance(source, str) or not source:
        raise WiringError(f"The source of a table is a name, not {source!r}.")
    # A node of its own, since a sum would be taken apart into its terms.
    return apply("Multiply", as_output(chi2, "chi-square of a table"), 1.0).named(TABLE + source)


def without_tables(model: Defined) -> Defined:
    """The model for pseudo-data: itself, or with a warning a copy without its tabulated terms."""
    terms = terms_of(model.statistic)
    if not (tables := [term for term in terms if term.name.startswith(TABLE)]):
        return model
    names = " and ".join(term.name.removeprefix(TABLE) for term in tables)
    if len(tables) == len(terms):
        raise WiringError(f"{names} is only a table of chi-square, and has no data to throw.")
    warn(f"{names} is left out, since a table of chi-square has no data to throw.")
    copy, rest = object.__new__(type(model)), total([x for x in terms if x not in tables])
    vars(copy).update(vars(model), _statistic=rest)
    return copy
