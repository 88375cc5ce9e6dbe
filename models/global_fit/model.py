"""The sum of the experiments, on one set of oscillation parameters."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from types import MappingProxyType

import gna
from gna.application import PathLike
from gna.models import dayabay, juno, kamland, minos, orca, solar
from gna.models.neutrinos.data import folder_with
from gna.models.neutrinos.wiring import chosen

Builder = Callable[[PathLike | None, gna.OscillationParameters], gna.Model]

# By name, how each is built and which files it needs.
_PARTS: dict[str, tuple[Builder, tuple[str, ...]]] = {
    "dayabay": (lambda _, p: dayabay.build().standardized(p), ()),
    "juno": (lambda data, p: juno.build_measured(data=data, oscillation=p), ()),
    "kamland": (lambda data, p: kamland.build(data, oscillation=p), kamland.FILES),
    "solar": (lambda data, p: solar.build(data, oscillation=p), solar.FILES),
    "minos": (lambda data, p: minos.build(data, oscillation=p), minos.FILES),
    "orca": (lambda data, p: orca.build(data, oscillation=p), orca.FILES),
}
EXPERIMENTS = tuple(_PARTS)
# Where fits start. JUNO has minima 2.4e-4 eV^2 apart, and Daya Bay leaves one in each ordering.
# The phase enters as a single cosine, so any start of it will do.
SPLITTINGS = MappingProxyType({"normal": 2.51e-3, "inverted": -2.485e-3})
OCTANTS = (0.56, 0.44)


class Model(gna.Model):
    """The joint model. `prediction` and `data` are dicts by sample.

    experiments: by name, the model of each on the same parameters.
    """

    experiments: dict[str, gna.Model]
    follows_valleys = True

    def statistic_by_experiment(self, result: gna.FitResult) -> dict[str, float]:
        """Each one's part of a fit's minimum, with its own pulls.

        What remains are the "outside values" of quantities that none of them measures.
        """
        samples, parts = result.statistic_by_sample, {}
        with self.parameters.temporarily(result.values), gna.precision("float64"):
            for name, model in self.experiments.items():
                own = list(model.data) if isinstance(model.data, dict) else []
                parts[name] = sum(samples[sample] for sample in own or [model.name])
                if pulled := [p for p in model.free if p.sigma is not None]:
                    parts[name] += gna.pulls(pulled).value
        rest = result.statistic - sum(parts.values())
        return parts | ({"outside values": rest} if rest > 1e-9 else {})


def build(
    data: PathLike | None = None,
    *,
    ordering: str | None = None,
    only: str | Iterable[str] | None = None,
) -> Model:
    """Wire Daya Bay, JUNO, KamLAND, the solar data, MINOS and ORCA's table.

    data: a folder with a folder of files for each; by default they are downloaded. Daya Bay's are
        those of its installed package.
    ordering: "normal" or "inverted" keeps fits to that one.
    only: the names of some `EXPERIMENTS`. What none of them measures keeps its outside value.
    """
    names = chosen(only, EXPERIMENTS)
    splitting = SPLITTINGS.get(ordering or "normal", SPLITTINGS["normal"])
    mixing = gna.OscillationParameters(ordering=ordering, dm2_31=splitting, sin2_theta23=OCTANTS[0])
    # All at once, so that one message names all the files that are missing.
    folder_with([prefix for name in names for prefix in _PARTS[name][1]], data)
    experiments = {name: _PARTS[name][0](data, mixing) for name in names}
    joint = reduce(add, experiments.values())
    shared = [p for p in mixing.values() if p.name in joint.parameters]
    model = Model(
        joint.prediction,
        joint.data,
        joint.statistic,
        gna.Parameters(shared, joint.parameters),
        free=shared + joint.free,
        name="global fit" if names == list(EXPERIMENTS) else joint.name,
        components=joint.components,
    )
    model.starts = starts(model, [ordering] if ordering else SPLITTINGS)
    model.experiments = experiments
    return model


def starts(model: gna.Model, orderings: Iterable[str]) -> list[dict[str, float]]:
    every = [{"dm2_31": SPLITTINGS[x], "sin2_theta23": y} for x in orderings for y in OCTANTS]
    return [{name: x for name, x in start.items() if name in model.parameters} for start in every]
