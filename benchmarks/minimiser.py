"""Solve NIST's regressions and the Moré-Garbow-Hillstrom problems, beside SciPy and Minuit.

A fit is right if it ends at a published minimum, and false if it claims success anywhere else.
"""

import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing
from minimiser_problems import Problem, more_garbow_hillstrom, nist

FUNCTIONS = ("exp", "sin", "cos", "sqrt", "where")
NUMPY = SimpleNamespace(column=np.asarray, atan=np.arctan, **{f: getattr(np, f) for f in FUNCTIONS})

# Gives the sum of squares that it reached, whether it claims success, and its evaluations.
Fit = Callable[[], tuple[float, bool, int]]


def with_gna(problem: Problem, by_hand: bool) -> Fit:
    import gna

    functions = {name: getattr(gna, name) for name in (*FUNCTIONS, "atan")}
    module = SimpleNamespace(column=lambda x: gna.constant(x, "i"), **functions)
    parameters = [gna.Parameter(f"b{k}", x) for k, x in enumerate(problem.start)]
    residuals = problem.residuals(module, *parameters)
    terms = [(r**2).sum() if by_hand else gna.chi2(r, 0.0, 1.0, over=r.axes) for r in residuals]
    statistic = sum(terms[1:], terms[0])

    def fit() -> tuple[float, bool, int]:
        result = gna.fit(statistic, parameters)
        return result.statistic, result.converged, result.evaluations

    return fit


def residuals_of(problem: Problem) -> Callable[[Any], Any]:
    return lambda x: np.hstack(problem.residuals(NUMPY, *x))


def with_scipy(problem: Problem) -> Fit:
    from scipy.optimize import least_squares

    def fit() -> tuple[float, bool, int]:
        tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-12)
        found = least_squares(residuals_of(problem), problem.start, "cs", max_nfev=1000, **tight)
        return 2 * found.cost, found.success, found.nfev

    return fit


def with_minuit(problem: Problem) -> Fit:
    from iminuit import Minuit

    residuals = residuals_of(problem)

    def fit() -> tuple[float, bool, int]:
        minuit = Minuit(lambda x: np.sum(residuals(x) ** 2), np.array(problem.start, float))
        minuit.errordef, minuit.tol = 1, (problem.slack + 2e-5 * problem.minima[0]) / 0.02
        minuit.migrad(20_000)
        return minuit.fval, minuit.valid, minuit.nfcn

    return fit


CONTESTANTS: dict[str, Callable[[Problem], Fit]] = {
    "gna.chi2": lambda problem: with_gna(problem, by_hand=False),
    "gna, by hand": lambda problem: with_gna(problem, by_hand=True),
    "SciPy trf": with_scipy,
    "Minuit": with_minuit,
}


def contest(problems: list[Problem], contestant: Callable[[Problem], Fit]) -> timing.Results:
    found = {}
    for problem in problems:
        first, (fit, (value, claims, evaluations)) = timing.timed(
            lambda problem=problem: (made := contestant(problem), made())
        )
        right = problem.is_minimum(value)
        found[problem.name] = {
            "right": bool(right),
            "false": bool(claims and not right),
            "evaluations": int(evaluations),
            "first": first,
            "again": timing.median_time(lambda _, fit=fit: fit(), budget=0.01),
        }
    return found


def table(title: str, results: dict[str, timing.Results]) -> list[timing.Row]:
    def typical(found: timing.Results, what: str) -> float:
        return statistics.geometric_mean(row[what] for row in found.values())

    ours = results["gna.chi2"]
    rows = [(title, "right", "false", "evaluations", "first fit", "again", "not right")]
    for name, found in results.items():
        counts = (str(sum(row[what] for row in found.values())) for what in ("right", "false"))
        times = (timing.beside(typical(found, k), typical(ours, k)) for k in ("first", "again"))
        missed = ", ".join(problem for problem, row in found.items() if not row["right"])
        rows.append((name, *counts, f"{typical(found, 'evaluations'):.0f}", *times, missed))
    return rows


def main() -> None:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("--nist", type=Path, help="the folder of NIST's 27 files, like Misra1a.dat")
    options = timing.start(parser)
    suites = {"Moré-Garbow-Hillstrom": list(more_garbow_hillstrom())}
    if options.nist:
        suites["NIST"] = list(nist(options.nist))
    warnings.simplefilter("ignore")  # of overflows at trial points
    with timing.scope(options.device):
        results = {
            suite: {name: contest(problems, made) for name, made in CONTESTANTS.items()}
            for suite, problems in suites.items()
        }
    tables = [table(f"{suite}, {len(suites[suite])}", found) for suite, found in results.items()]
    timing.publish(options, results, *tables)


if __name__ == "__main__":
    main()
