"""Time HistFactory workspaces beside pyhf with JAX: a fit, the way from the file to a limit, toys.

pyhf runs with each of its two minimisers, and the faster one counts. The fits that
`pyhf.infer.hypotest` would repeat at each point of a limit are made once, as gna makes them.
"""

import gzip
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import timing
from timing import Results, beside, duration, median_time, timed

GRID = np.linspace(0, 4, 21)  # of the signal strength
TOYS = {"cpu": 512, "cuda": 2**16}
PEER_TOYS = 8
MINIMISERS = ("scipy", "minuit")
SAME = 1e-3


def in_gna(path: str, device: str, threads: str) -> Results:
    import gna

    gna.set_threads(int(threads))

    def limit() -> tuple[gna.HistFactory, gna.CLs]:
        model = gna.load_histfactory(path)
        return model, gna.cls(model, {model.poi: GRID}, toys=0, progress=False)

    seconds, (model, found) = timed(limit)
    fit = median_time(lambda _: model.fit())
    toys = gna.fit_toys(model, TOYS[device], seed=1, device=device, progress=False)
    return {
        "values": sum(p.size for p in model.free),
        "limit": seconds,
        "fit": fit,
        "toy": 1 / toys.fits_per_second,
        "failed_toys": toys.failed,
        "statistic": model.fit().statistic,
        "cls": found.cls[1:].tolist(),
    }


def in_pyhf(path: str, minimiser: str) -> Results:
    timing.load_jax("cpu")
    import pyhf
    from pyhf.infer.mle import fit, fixed_poi_fit
    from scipy.stats import norm

    options = {"tolerance": 1e-3, "strategy": 0} if minimiser == "minuit" else {}
    pyhf.set_backend("jax", getattr(pyhf.optimize, f"{minimiser}_optimizer")(**options))

    def profile(data: Any, model: Any, start: Any) -> Any:
        """Each fit starts where the one before it ended."""
        heights = []
        for mu in GRID[1:]:
            start, height = fixed_poi_fit(mu, data, model, list(start), return_fitted_val=True)
            heights.append(float(height))
        return np.array(heights)

    def limit() -> tuple[Any, Any, float, Any]:
        with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
            workspace = pyhf.Workspace(json.load(file), validate=False)
        model = workspace.model(validate=False)
        data = workspace.data(model)
        best, lowest = fit(data, model, return_fitted_val=True)
        null = fixed_poi_fit(0, data, model)
        asimov = model.expected_data(null)
        q = (profile(data, model, best) - float(lowest)) * (best[model.config.poi_index] < GRID[1:])
        q, at_null = np.maximum(q, 0), profile(asimov, model, null)
        at_null += 2 * float(model.logpdf(null, asimov)[0])
        root = np.sqrt(at_null)
        z = np.where(q <= at_null, np.sqrt(q), (q + at_null) / (2 * root))
        return model, data, float(lowest), norm.sf(z) / norm.sf(z - root)

    try:
        seconds, (model, data, lowest, cls) = timed(limit)
        once = median_time(lambda _: fit(data, model), 0.1)
        pdf = model.make_pdf(pyhf.tensorlib.astensor(model.config.suggested_init()))
        np.random.seed(1)

        def throw_and_fit() -> list[Any]:
            return [fit(toy, model) for toy in np.asarray(pdf.sample((PEER_TOYS,)))]

        throw_and_fit()  # which compiles
        toys, _ = timed(throw_and_fit)
    except pyhf.exceptions.FailedMinimization:
        return {"skipped": f"{minimiser} did not converge"}
    found = {"statistic": lowest, "cls": np.asarray(cls).tolist()}
    return {"limit": seconds, "fit": once, "toy": toys / PEER_TOYS, **found}


def row(name: str, ours: Results, peers: list[Results]) -> timing.Row:
    cells = [name, str(ours["values"])]
    for key in ("fit", "limit", "toy"):
        theirs = min((x[key] for x in peers), default=None)
        cells += [duration(ours[key]), beside(theirs, ours[key])]
    gaps = (
        np.subtract([x["statistic"], *x["cls"]], [ours["statistic"], *ours["cls"]]) for x in peers
    )
    gap = min((np.abs(x).max() for x in gaps), default=None)
    return [*cells, "" if gap is None else timing.agreement(f"{gap:.0e}", gap < SAME)]


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("workspaces", nargs="+", type=Path, help="pyhf's JSON files")
    parser.add_argument("--minimisers", nargs="*", choices=MINIMISERS, default=MINIMISERS)
    options = timing.start(parser)
    script, results = Path(__file__).name, {}
    rows: list[timing.Row] = [
        (
            "workspace",
            "values",
            "fit",
            "pyhf",
            "to the limit",
            "pyhf",
            "a toy",
            "pyhf",
            "difference",
        )
    ]
    for path in options.workspaces:
        ours = timing.run_job(sys.executable, script, "gna", path, options.device, options.threads)
        peers = {
            x: timing.run_job(options.peer_python, script, "pyhf", path, x)
            for x in options.minimisers
        }
        results[name := path.name.partition(".")[0]] = {"gna": ours, **peers}
        rows.append(row(name, ours, [x for x in peers.values() if x]))
    timing.publish(options, results, rows)


if __name__ == "__main__":
    if sys.argv[2:3] in (["gna"], ["pyhf"]):
        timing.serve({"gna": in_gna, "pyhf": in_pyhf})
    else:
        main()
