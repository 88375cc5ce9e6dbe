"""Effective draws per second from Daya Bay's posterior in 21 values, beside emcee on gna.Cost.

Both have the same graph and device. emcee starts from the fit's Gaussian, and its
warm-up is not counted. Its autocorrelation is too long to measure in a short run, so that comes
from a long run on a Gaussian in as many values, which the posterior nearly is.
"""

import warnings

import timing
from timing import Results, timed

DRAWS, WARMUP = 100, 40
STEPS_TIMED, STEPS_ON_THE_GAUSSIAN = 10, 15_000


def ours(model: object, chains: int) -> Results:
    import numpy as np

    import gna

    seconds, samples = timed(
        lambda: gna.sample(model, seed=1, chains=chains, draws=DRAWS, warmup=WARMUP, progress=False)
    )
    sizes = [np.min(x) for x in (*samples.ess_bulk.values(), *samples.ess_tail.values())]
    return {
        "seconds": seconds,
        "seconds_in_chains": samples.seconds,
        "evaluations_per_second": samples.evaluations / samples.seconds,
        "bulk_per_second": float(min(sizes[: len(sizes) // 2])) / seconds,
        "tail_per_second": float(min(sizes[len(sizes) // 2 :])) / seconds,
    }


def theirs(model: object, walkers: int) -> Results:
    import emcee
    import numpy as np

    import gna

    cost, fit = gna.Cost(model), model.fit()
    best = np.concatenate([np.ravel(x) for x in fit.values.values()])
    normal = np.random.default_rng(1).standard_normal((walkers, best.size))
    sampler = emcee.EnsembleSampler(walkers, best.size, cost.log_probability, vectorize=True)
    state = sampler.run_mcmc(best + normal @ np.linalg.cholesky(fit.covariance).T, 1)
    seconds, _ = timed(lambda: sampler.run_mcmc(state, STEPS_TIMED))
    rate = walkers * STEPS_TIMED / seconds

    plain = emcee.EnsembleSampler(64, best.size, lambda x: -(x**2).sum(1) / 2, vectorize=True)
    plain.run_mcmc(normal[:64], STEPS_ON_THE_GAUSSIAN // 10, thin_by=10)
    steps = 10 * float(plain.get_autocorr_time(tol=0).mean())
    return {"evaluations_per_second": rate, "bulk_per_second": rate / steps, "steps_apart": steps}


def main() -> int:
    parser = timing.parser(__doc__, peers=False)
    parser.add_argument("--chains", type=int, help="default: 16 on the CPU, 2048 on a GPU")
    options = timing.start(parser)
    chains = options.chains or {"cpu": 16, "cuda": 2048}[options.device]

    from gna.models import dayabay

    with timing.scope(options.device), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The chains have not converged")  # R-hat needs more draws
        model = dayabay.build(statistic="cnp")
        results = {"gna.sample": ours(model, chains)}
        try:
            results["emcee"] = theirs(model, max(chains, 64))
        except ImportError as error:
            print(f"skipped emcee: {error}")
    keys = ("evaluations_per_second", "bulk_per_second", "tail_per_second")
    rows = [[f"{chains} chains", "evaluations/s", "effective draws/s", "in the tails"]]
    rows += [[k, *(f"{r[x]:,.1f}" if x in r else "" for x in keys)] for k, r in results.items()]
    timing.publish(options, {"chains": chains, **results}, rows)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
