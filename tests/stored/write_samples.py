"""Write a small file of each stored format into a new folder, named after the formats' version.

A folder that a release has written is never changed.
"""

import os
import pickle
from pathlib import Path

import numpy as np

import gna
from gna import cli
from gna.base.versions import VERSION
from gna.models import sar, tpc

PARAMETERS = f"""\
version: {VERSION}
axes:
  reactor: [near, far]
parameters:
  amplitude: {{value: 0.085, bounds: [0, 1], label: Amplitude}}
  power: {{axes: [reactor], value: {{near: 2, far: 4}}, sigma_percent: 10, unit: GW}}
  detector:
    mass: 20
    efficiency: {{value: 0.8, sigma_relative: 0.02}}
    scale: {{value: 1, sigma: 0.005}}
correlations:
  - names: [detector.efficiency, detector.scale]
    matrix: [[1, 0.5], [0.5, 1]]
"""


def arrays() -> None:
    axes = [gna.Axis("hall", labels=["near", "far"]), gna.Axis("energy", edges=[1, 2, 4, 8])]
    counts = gna.constant([[1, 2, 3], [4, 5, 0.1]], axes, "counts")
    for suffix in ("csv", "tsv", "npz", "h5", "root"):
        counts.save(f"array.{suffix}")


def tables() -> None:
    hits = gna.Table({"tube": [3, 4, 9], "radius": [0.25, 0.5, 0.125]}, [0, 2, 2, 3], [5, 7, 8])
    hits.save("table.h5", "hits")
    dump("table", hits)
    found = tpc.Found(
        gna.Table({"pt": [0.5, 1.5]}, [0, 1, 1, 2]),
        gna.Table({"track": [0, 0, 0], "hit": [1, 0, 0]}, [0, 2, 2, 3]),
        gna.Table({"bounded": [0, 0, 1]}),
    )
    digit = {"sector": [1], "row": [2], "pad": [3], "bin": [4], "amplitude": [5.5], "track": [6]}
    digitized = tpc.Digitized(gna.Table(digit, [0, 1], [7]), gna.Table({"created": [40]}))
    for suffix in ("csv", "npz", "h5"):
        tpc.write_tracks(f"tracks.{suffix}", found, hits)
        tpc.write_digits(f"digits.{suffix}", digitized)


def documents() -> None:
    Path("parameters.yaml").write_text(PARAMETERS)
    tpc.Geometry(6, 50, (tpc.Region(20, 10, 1.0, 0.5),), field=0.25).save("geometry.yaml")
    tpc.Gas(energy_per_electron=26, cluster_sizes=(0.75, 0.25)).save("gas.yaml")


def images() -> None:
    radar = sar.Radar.standard(height=30, near_range=45, pulse_length=4e-8, chirp_rate=2.5e15)
    radar.save("radar.yaml")
    track = sar.flight(radar, 32, straight=True)
    sar.write_simulation("echoes.h5", radar, [sar.Target(x=3, range=50)], track, 8)
    for suffix in ("npy", "h5", "slc"):
        sar.Focusing(radar, sar.read_echoes("echoes.h5")).save(f"image.{suffix}")


def dump(name: str, value: object) -> None:
    Path(f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


def graph() -> None:
    x = gna.Parameter("x", [1.0, 2.0], sigma=0.5, axes={"side": ["left", "right"]}, unit="m")
    offset = gna.variable(10.0)
    frozen = (2 * offset).named("frozen")
    frozen.evaluate()
    frozen.node.freeze()
    total = (x**3).sum("side") + frozen
    batch = gna.substitute(x * x, {x: gna.constant([3.0, 4.0], "point")})
    outputs = {"total": total, "slopes": gna.gradient(total, [x]), "batch": batch}
    dump("graph", {"x": x, "offset": offset, **outputs})


def others() -> None:
    """What else a user may pickle, with each private class that it names."""
    p = gna.load_parameters("parameters.yaml")
    dump("correlated", p)
    mu, data = gna.Parameter("mu", 1.0), gna.variable(3.0)
    model = gna.Model(mu, data, gna.chi2(mu, data, 4.0), [mu])
    hits = gna.table(table := gna.Table({"radius": [0.5, 2.0]}, [0, 2]))
    one = gna.Table({"pt": [0.5]}, [0, 1])
    objects = {
        "cost": gna.Cost(model),
        "quadrature": gna.Quadrature(gna.Axis("x", edges=[0, 1, 3]), 2),
        "asimov": model.asimov(),
        "columns": hits,
        "chunk": next(gna.stream({"twice": 2 * hits["radius"]}, hits)(table)),
        "errors": [gna.DataError("no such file"), gna.RowError("hit", 3, "it is negative")],
        "functions": [gna.exp, gna.fit, gna.chi2],
        "found": tpc.Found(
            one, gna.Table({"track": [0], "hit": [1]}, [0, 1]), gna.Table({"n": [1]})
        ),
        "truth": tpc.simulate_clusters(1, particles=1, pt=1.0, noise=0)[1],
    }
    dump("objects", objects)


def inference() -> None:
    """A measurement of 3 +- 1, with an offset of 0 +- 0.75. So mu is 3 +- 1.25."""
    mu, offset = gna.Parameter("mu", 1.0), gna.Parameter("offset", 0.0, sigma=0.75)
    mean, data = mu + offset, gna.variable(3.0)
    model = gna.Model(mean, data, gna.chi2(mean, data, 1.0) + gna.pulls([offset]), [mu, offset])
    dump("model", model)
    grid, toys = {"mu": np.array([0.5, 3, 5.5])}, {"seed": 1, "data": "gaussian"}
    results = {
        "fit": model.fit(),
        "scan": gna.scan(model, grid),
        "errors": gna.asymmetric_errors(model, ["mu"]),
        "impacts": gna.impacts(model, ["mu"]),
        "samples": gna.sample(model, seed=1, chains=4, draws=40),
        "toys": gna.fit_toys(model, 20, out="toys.h5", **toys),
        "goodness": gna.goodness_of_fit(model, 20, out="goodness.h5", **toys),
        "fc": gna.feldman_cousins(model, grid, toys=40, out="fc.h5", **toys),
        "cls": gna.cls(model, grid, toys=40, out="cls.h5", **toys),
    }
    for name, result in results.items():
        dump(name, result)
    results["samples"].save("draws.npz")
    cli.main(["merge", "toys.h5", "--json", "toys.json"])


def stages() -> None:
    clusters, _ = tpc.simulate_clusters(1, particles=2, pt=1.0, noise=0)
    pt = tpc.Tracker().wire(gna.table(clusters, "cluster"))["tracks"]["pt"]
    chain = sar.Chain(sar.read_radar("radar.yaml"), sar.read_echoes("echoes.h5")[:])
    dump("stages", {"pt": pt, "image": chain.image})


if __name__ == "__main__":
    (folder := Path(__file__).with_name(f"v{VERSION}")).mkdir()
    os.chdir(folder)
    for write in (arrays, tables, documents, images, graph, others, inference, stages):
        write()
