"""MPD's digitizer on arrays, for NumPy and CuPy. `digitizer.py` runs it."""

from typing import Any

import numpy as np
import timing

SECTORS, LENGTH, BINS, PAD_WIDTH = 12, 170.0, 512, 0.5
GRID_LOW, GRID_SPACING = (-130.0, -130.0, -170.0), 10.0
STEP_COLUMNS = ("x0", "y0", "z0", "t0", "x1", "y1", "z1", "t1", "energy")


class Peer:
    """`piece` steps at a time: few enough for a CPU's cache, or all on a GPU."""

    def __init__(self, xp: Any, ndimage: Any, special: Any, path: str, piece: int) -> None:
        given = dict(np.load(path))
        self.xp, self.ndimage, self.special, self.piece = xp, ndimage, special, piece
        self.steps = np.stack([given[name] for name in STEP_COLUMNS])
        self.value = {name: float(x) for name, x in given.items() if x.ndim == 0}
        sizes = np.cumsum(given["cluster_sizes"])
        self.sizes = xp.asarray(sizes / sizes[-1], np.float32)
        self.maps = [xp.asarray(given["displacement"][..., k], np.float32) for k in range(3)]
        self.edges = xp.asarray(given["row_edges"], np.float32)
        self.pads = xp.asarray(given["pads"], np.int32)
        self.rows, self.widest = len(given["pads"]), int(given["pads"].max())
        self.random = xp.random.default_rng(0)

    def uniform(self, count: int) -> Any:
        return self.random.random(count, dtype=np.float32)

    def clusters(self, steps: Any) -> tuple[Any, Any]:
        """Each cluster's point, and each electron's cluster."""
        xp = self.xp
        counts = steps[8] / self.value["energy_per_electron"] + self.uniform(steps.shape[1])
        ends = xp.cumsum(counts.astype(np.int32))
        total = int(ends[-1])
        heads = xp.cumsum(xp.searchsorted(self.sizes, self.uniform(total // 2 + 100)) + 1)
        is_head = xp.zeros(total + 1, np.int32)
        is_head[xp.minimum(heads, total)] = is_head[ends] = 1
        is_head[0] = 1
        step = xp.searchsorted(ends, xp.flatnonzero(is_head[:total]), side="right")
        points = steps[:4, step] + self.uniform(len(step)) * (steps[4:8] - steps[:4])[:, step]
        return points, xp.cumsum(is_head[:total], dtype=np.int32) - 1

    def arrivals(self, points: Any, cluster: Any) -> tuple[Any, ...]:
        xp, value = self.xp, self.value
        place = (points[:3] - xp.asarray(GRID_LOW, np.float32)[:, None]) / GRID_SPACING
        dx, dy, dz = (
            self.ndimage.map_coordinates(shift, place, order=1, mode="nearest")
            for shift in self.maps
        )
        distance = LENGTH - abs(points[2])
        survival = xp.exp(-value["attachment"] * distance) * (distance >= 0)
        cluster = cluster[self.uniform(len(cluster)) < survival[cluster]]
        root = xp.sqrt(xp.maximum(distance, 0))[cluster]
        normal = self.random.standard_normal((3, len(cluster)), dtype=np.float32) * root
        x = (points[0] + dx)[cluster] + value["transverse_diffusion"] * normal[0]
        y = (points[1] + dy)[cluster] + value["transverse_diffusion"] * normal[1]
        path = distance - xp.sign(points[2]) * dz + points[3] * value["drift_velocity"]
        path = path[cluster] + value["longitudinal_diffusion"] * normal[2]
        time_bin = xp.floor(path / (value["drift_velocity"] * value["bin_width"]))
        shape = 1 + value["polya_theta"]
        charge = self.random.standard_gamma(shape, len(cluster)).astype(np.float32)
        charge *= (time_bin >= 0) & (time_bin < BINS)
        side = (points[2] < 0)[cluster]
        return x, y, side, time_bin.astype(np.int32), charge * (value["gain"] / shape)

    def collect(self, sums: Any, x: Any, y: Any, side: Any, time_bin: Any, charge: Any) -> None:
        """With the default response, an electron reaches at most two rows of four pads."""
        xp, sigma = self.xp, self.value["pad_response_width"]

        def below(distance: Any) -> Any:
            return self.special.ndtr(xp.clip(distance / sigma, -3, 3))

        turn = xp.rint(xp.arctan2(y, x) * (SECTORS / 2 / np.pi))
        cos, sin = xp.cos(turn * (2 * np.pi / SECTORS)), xp.sin(turn * (2 * np.pi / SECTORS))
        x, y = x * cos + y * sin, y * cos - x * sin
        sector = turn.astype(np.int32) % SECTORS + side.astype(np.int32) * SECTORS
        first = xp.searchsorted(self.edges, x - 3 * sigma).astype(np.int32) - 1
        rows = first + xp.arange(3, dtype=np.int32)[:, None]
        across = xp.diff(below(self.edges[xp.clip(rows, 0, self.rows)] - x), axis=0)
        rows = xp.clip(rows[:2], 0, self.rows - 1)
        edges = xp.floor((y - 3 * sigma) / PAD_WIDTH) + xp.arange(5, dtype=np.float32)[:, None]
        along = xp.diff(below(edges * PAD_WIDTH - y), axis=0) * (charge / 0.9973**2)
        count = self.pads[rows][:, None]
        pad = edges[:4].astype(np.int32) + count // 2
        share = across[:, None] * along
        kept = (share > 0) & (pad >= 0) & (pad < count)
        start = (sector * self.rows + rows) * (self.widest * BINS) + time_bin
        xp.add.at(sums, (start[:, None] + pad * BINS)[kept], share[kept])

    def digitize(self) -> list[Any]:
        xp, value = self.xp, self.value
        steps = xp.asarray(self.steps)
        sums = xp.zeros(2 * SECTORS * self.rows * self.widest * BINS, np.float32)
        for start in range(0, steps.shape[1], self.piece):
            self.collect(sums, *self.arrivals(*self.clusters(steps[:, start : start + self.piece])))
        sigma = value["shaping_time"] / 2.35482 / value["bin_width"]
        pulse = np.exp(-0.5 * (np.arange(-4, 5) / sigma) ** 2) / value["electrons_per_count"]
        shaped = self.ndimage.correlate1d(
            sums.reshape(-1, BINS), xp.asarray(pulse, np.float32), mode="constant"
        ).ravel()
        cells = xp.flatnonzero(shaped >= value["threshold"] + 0.5)
        digits = cells.astype(np.int32), xp.minimum(xp.rint(shaped[cells]), value["saturation"])
        return [column if xp is np else column.get() for column in digits]


def results(seconds: float, digits: list[Any]) -> timing.Results:
    return {"seconds": seconds, "digits": len(digits[0]), "counts": digits[1].sum(dtype=float)}


def with_numpy(path: str) -> timing.Results:
    from scipy import ndimage, special

    return results(*timing.timed(Peer(np, ndimage, special, path, 512).digitize))


def with_cupy(path: str) -> timing.Results:
    import cupy
    from cupyx.scipy import ndimage, special

    peer = Peer(cupy, ndimage, special, path, 2**20)
    return results(timing.median_time(lambda _: peer.digitize()), peer.digitize())


if __name__ == "__main__":
    timing.serve({"numpy": with_numpy, "cupy": with_cupy})
