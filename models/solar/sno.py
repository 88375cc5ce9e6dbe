"""SNO's three phases, Phys. Rev. C 88, 025501.

It gives the 8B flux, and polynomials in x = E - 10 MeV for the survival probability by day,
D = c0 + c1 x + c2 x^2, and for the asymmetry of night and day, A = 2 (N - D) / (N + D) = a0 + a1 x.
"""

from pathlib import Path

import numpy as np

import gna
from gna import Output
from gna.application import Array, FileColumns, read_table
from gna.models.solar.sample import Sample
from gna.models.solar.sun import at_energies

NAMES = ("flux", "c0", "c1", "c2", "a0", "a1")
_EVENTS = [f"{kind}_{time}" for kind in ("CC", "ESe", "ESmt") for time in ("day", "night")]


def sample(polynomial: Path, sensitivity: Path, flux: Output, day: Output, night: Output) -> Sample:
    """flux: of 8B, in 1e6 / cm^2 / s. day, night: its survival probability, along "knot"."""
    table = read_table(polynomial, ("value", "stat", "syst", *(f"corr_{x}" for x in NAMES)))
    if table["value"].size != len(NAMES):
        raise table.error(f"expected the rows {', '.join(NAMES)}")
    errors = np.hypot(table["stat"], table["syst"])
    covariance = np.outer(errors, errors) * [table[f"corr_{x}"] for x in NAMES]

    events = read_table(sensitivity, ("E_lo", "E_hi", *_EVENTS))
    energy = (events.increasing("E_lo") + events["E_hi"]) / 2
    by_day, by_asymmetry = projection(events, energy - 10, table["value"][1], table["value"][4])
    quantity = gna.Axis("quantity", labels=NAMES)

    def projected(matrix: Array, curve: Output) -> Output:
        rows = gna.constant(np.vstack([0 * energy, matrix]), [quantity, "true"])
        return gna.contract(
            gna.contract(rows, at_energies(energy, "true"), over="true"), curve, over="knot"
        )

    asymmetry = 2 * (night - day) / (night + day)
    own = flux * gna.constant(np.eye(len(NAMES))[0], quantity)
    prediction = own + projected(by_day, day) + projected(by_asymmetry, asymmetry)
    return Sample(prediction, table["value"], covariance)


def projection(events: FileColumns, x: Array, day: float, asymmetry: float) -> tuple[Array, Array]:
    """The matrices that give the five coefficients from the curves D and A.

    They are the least-squares fit to both probabilities, each weighted by what SNO's events say
    about it. The fit is linearised at SNO's own result, so it is exact for polynomials, and else
    errs only in second order.
    """
    ratio = (2 + asymmetry) / (2 - asymmetry)

    def weight(time: str, survival: float) -> Array:
        charged, electron, others = (
            events.non_negative(f"{k}_{time}") for k in ("CC", "ESe", "ESmt")
        )
        slope = charged + electron - others
        return np.asarray(slope / np.sqrt(np.maximum(slope * survival + others, 1e-9)))

    # From changes of (D, A) to the weighted changes of (D, N).
    by_day, by_night = np.diag(weight("day", day)), np.diag(weight("night", day * ratio))
    change = np.block(
        [[by_day, 0 * by_day], [ratio * by_night, 4 * day / (2 - asymmetry) ** 2 * by_night]]
    )
    powers = np.vander(x, 3, increasing=True)
    basis = np.block([[powers, 0 * powers[:, :2]], [0 * powers, powers[:, :2]]])
    matrix = np.linalg.lstsq(change @ basis, change, rcond=None)[0]
    return matrix[:, : x.size], matrix[:, x.size :]
