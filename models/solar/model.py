"""The solar experiments together."""

from collections.abc import Iterable

import gna
from gna import Output
from gna.application import Array, PathLike
from gna.models.neutrinos.data import folder_with, table
from gna.models.neutrinos.wiring import chosen, in_float64
from gna.models.solar import low_energy, sno, sun, super_k

FILES = ("solar_model/", "sno/", "superk_solar/", "radiochemical/")
EXPERIMENTS = {
    "sno": "SNO",
    "super-k": "Super-K",
    "borexino": "Borexino",
    "radiochemical": "Ga and Cl",
}
MEASURED = ("sin2_theta12", "dm2_21")
# SNO's neutral currents, in 1e6 / cm^2 / s, for a fit without SNO.
B8_FLUX = (5.25, 0.20)


class Model(gna.Model):
    """`prediction`, `data` and `errors` are dicts, with the samples named as in `EXPERIMENTS`.

    day, night: the survival probabilities of `sun.survival`.
    """

    errors: dict[str, Array]
    day: Output
    night: Output


@in_float64
def build(
    data: PathLike | None = None,
    *,
    only: str | Iterable[str] | None = None,
    oscillation: gna.OscillationParameters | None = None,
) -> Model:
    """Wire the chi-square, in which the flux of 8B is free. sin2_theta13 has its outside value.

    data: a folder with a folder of files for each experiment; by default they are downloaded.
    only: some of "sno", "super-k", "borexino" and "radiochemical".
    oscillation: the parameters to build on.
    """
    names = chosen(only, list(EXPERIMENTS))
    mixing = oscillation or gna.OscillationParameters()
    shared = {name: mixing[name] for name in (*MEASURED, "sin2_theta13")}
    folder = folder_with(FILES, data)
    star = sun.read(folder / "solar_model")
    day, night = sun.survival(star, shared)
    sigma = None if "sno" in names else B8_FLUX[1]
    flux = gna.Parameter("solar.b8", B8_FLUX[0], sigma=sigma, label="flux of 8B", unit="1e6/cm^2/s")

    def of_b8(site: str) -> tuple[Output, Output, Output]:
        return flux, day.sel(source="b8"), night.sel(site=site)

    cross_sections = {
        "Cl37": table("radiochemical/xsec_cl37.csv", data),
        "Ga71": folder / "radiochemical/xsec_ga71.csv",
    }
    makers = {
        "sno": lambda: sno.sample(
            table("sno/polynomial.csv", data), folder / "sno/sno_sensitivity.csv", *of_b8("SNO")
        ),
        "super-k": lambda: super_k.sample(
            folder / "superk_solar/sk4_solar_spectrum.csv", star, *of_b8("Super-K")
        ),
        "borexino": lambda: low_energy.borexino(table("borexino/survival.csv", data), day),
        "radiochemical": lambda: low_energy.radiochemical(
            table("radiochemical/rates.csv", data), cross_sections, star, flux, day
        ),
    }
    samples = {EXPERIMENTS[name]: makers[name]() for name in names}
    compared = {name: sample.compare(name) for name, sample in samples.items()}
    own = [flux, *(p for sample in samples.values() for p in sample.nuisances)]
    terms = [term for _, term in compared.values()]
    terms += [gna.pulls(pulled)] if (pulled := [p for p in own if p.sigma is not None]) else []

    model = Model(
        {name: sample.prediction for name, sample in samples.items()},
        {name: seen for name, (seen, _) in compared.items()},
        sum(terms, mixing.outside("sin2_theta13")),
        gna.Parameters(shared.values(), own),
        name="Solar",
    )
    model.errors = {name: sample.errors for name, sample in samples.items()}
    model.day, model.night = day, night
    return model
