"""Drawing from a model's posterior."""

from __future__ import annotations

import time

import numpy as np

from gna.base.errors import WiringError, warn
from gna.base.integers import whole_number
from gna.base.progress import Progress, progress_bar
from gna.base.text import amount
from gna.fitting.model import Model
from gna.sampling.chains import Chains
from gna.sampling.modes import find_modes
from gna.sampling.posterior import Posterior
from gna.sampling.samples import Run, Samples
from gna.sampling.warmup import warm_up

CHAINS, DRAWS, WARMUP = 32, 500, 200
MAX_ELEMENTS = 3000
MAX_DRAWS = 10**7
MAX_BYTES = 2 * 10**9
MAX_IN_FLIGHT = 10**7


def sample(
    model: Model,
    *,
    seed: int,
    chains: int = CHAINS,
    draws: int = DRAWS,
    warmup: int = WARMUP,
    device: str | None = None,
    progress: Progress = True,
) -> Samples:
    """Draw from the posterior exp(-statistic / 2) by Hamiltonian Monte Carlo, on many chains.

    Priors are flat within the bounds and equal among choices. A pull term is a Gaussian prior.
    It warns if the chains have not converged.

    draws, warmup: of each chain. The warm-up tunes the sampler, and is not kept.
    device: "cpu" or "cuda". By default the model's. A GPU wants a thousand chains or more.

    >>> import gna
    >>> rate, seen = gna.Parameter("rate", 2.0, bounds=(0, None)), gna.variable(3.0)
    >>> posterior = sample(gna.Model(rate, seen, gna.poisson(rate, seen), [rate]), seed=1)
    >>> posterior.draws["rate"].shape, round(posterior.mean["rate"]), round(posterior.std["rate"])
    ((32, 500), 4, 2)
    """
    samples = run(model, seed, chains, draws, warmup, device, progress)
    if failure := samples._failure():
        warn(failure[0].upper() + failure[1:] + ".")
    return samples


def run(
    model: Model,
    seed: int,
    chains: int,
    draws: int,
    warmup: int,
    device: str | None,
    progress: Progress,
) -> Samples:
    if not isinstance(model, Model):
        raise WiringError(f"Expected a gna.Model to sample, but got {model!r}.")
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    chains = whole_number("number of chains", chains, 1, MAX_DRAWS)
    draws = whole_number("number of draws", draws, 8, MAX_DRAWS)
    warmup = whole_number("length of the warm-up", warmup, 0, MAX_DRAWS)
    posterior = Posterior(model._fitter(device), chains)
    _require_room(chains, draws, len(posterior.names))

    began = time.perf_counter()
    # Overflow on a diverging trajectory is expected, and is counted.
    with progress_bar(progress, "sampling", "draws") as show, np.errstate(all="ignore"):
        walkers = Chains(posterior, modes := find_modes(posterior), seed)
        tuning = warm_up(walkers, warmup, lambda done: show(done, warmup + draws))
        points = np.empty((draws, chains, len(posterior.names)))
        statistic, diverged = np.empty((draws, chains)), np.empty((draws, chains), bool)
        accepted, refused = 0.0, 0
        for k in range(draws):
            last = walkers.advance(tuning.step, tuning.time)
            points[k], statistic[k] = walkers.state.x, walkers.state.statistic
            diverged[k] = last.diverged
            accepted, refused = accepted + last.acceptance.mean(), refused + last.refused.sum()
            show(warmup + k + 1, warmup + draws)
    facts = Run(
        name=model.name,
        seed=seed,
        warmup=warmup,
        device=posterior.device,
        acceptance=float(accepted / draws),
        refused=int(refused),
        evaluations=posterior.evaluations,
        seconds=time.perf_counter() - began,
        doubtful=modes.doubtful,
    )
    return Samples(posterior, points.transpose(1, 0, 2), statistic.T, diverged.T, facts)


def _require_room(chains: int, draws: int, elements: int) -> None:
    if not 0 < elements <= MAX_ELEMENTS:
        raise WiringError(
            f"Sampling takes 1 to {MAX_ELEMENTS} free values, but there are {elements}."
        )
    if chains * draws > MAX_DRAWS or chains * elements > MAX_IN_FLIGHT:
        raise WiringError(
            f"The chains times the draws, and the chains times the {elements} values, may each be"
            f" {MAX_DRAWS:,} at most. Ask for fewer."
        )
    if (size := 8 * chains * draws * (elements + 1)) > MAX_BYTES:
        raise WiringError(
            f"These draws would take {amount(size)}, and {amount(MAX_BYTES)} is the most. Ask for"
            " fewer chains or draws."
        )
