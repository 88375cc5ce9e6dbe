"""The models. Each declares its inputs, and returns its statistic as a function of an adapter.

The adapter adds the pulls of constrained parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from suite.arrays import at_truth
from suite.problem import Adapter, Formula, Problem, State, Table, Value

SIZES = ("tiny", "small", "large")
Builder = Callable[[Problem, int], Formula]


@dataclass(frozen=True)
class Model:
    build: Builder
    sizes: dict[str, int]
    has_gauss_newton: bool

    def prepare(self, size: str) -> tuple[Problem, Formula]:
        problem = Problem()
        formula = self.build(problem, self.sizes[size])
        at_truth(problem, formula)
        return problem, formula


MODELS: dict[str, Model] = {}


def model(*sizes: int, has_gauss_newton: bool = True) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        MODELS[build.__name__] = Model(
            build, dict(zip(SIZES, sizes, strict=True)), has_gauss_newton
        )
        return build

    return register


def bump(x: Value, centre: Value, width: Value) -> Value:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


@model(6, 200, 2000)
def alignment(p: Problem, modules: int) -> Formula:
    """Offsets of a tracker's modules, from the residuals of tracks that cross two nearby ones."""
    first = p.random.integers(modules, size=200 * modules)
    second = (first + p.random.integers(1, 6, len(first))) % modules
    inner, outer = p.table(first, "track"), p.table(second, "track")
    lever = p.table(p.random.uniform(0.5, 1.5, len(first)), "track")
    offset = p.nuisances("offset", "module", modules)

    def statistic(m: Adapter) -> Value:
        here, there = (m.take(m(offset), "module", index) for index in (inner, outer))
        return m.gaussian("residual", here - m(lever) * there, 2.0)

    return statistic


@model(5, 300, 3000)
def bin_nuisances(p: Problem, bins: int) -> Formula:
    """A signal on a background that is uncertain by 5% in each bin."""
    x = np.linspace(0, 1, bins)
    signal, background = p.table(40 * bump(x, 0.5, 0.1), "bin"), p.table(300 * np.exp(-x), "bin")
    strength, level = p.free("strength", 1, 0.2), p.free("level", 1, 0.05)
    shift = p.nuisances("shift", "bin", bins)

    def statistic(m: Adapter) -> Value:
        def term() -> Value:
            mean = m(strength) * m(signal) + m(level) * m(background) * (1 + 0.05 * m(shift))
            return m.poisson("counts", mean)

        return m.sum("bin", term)

    return statistic


@model(3, 60, 450)
def templates(p: Problem, sources: int) -> Formula:
    """A gamma spectrum as a sum of sources, each a line with its continuum, on a flat floor."""
    x, line = np.linspace(0, 1, 2000), p.random.uniform(0.05, 0.95, (sources, 1))
    shapes = p.table(200 * bump(x, line, 0.01) + 5 * (x < line), "source", "bin")
    flat = p.free("flat", 50, 2)
    activity = p.free("activity", np.ones(sources), 0.1, "source", constrained=True)

    def statistic(m: Adapter) -> Value:
        return m.poisson("counts", m(flat) + m.sum("source", lambda: (m(activity), m(shapes))))

    return statistic


@model(12, 150, 600, has_gauss_newton=False)
def gaussian_process(p: Problem, points: int) -> Formula:
    """A star's light curve, with a trend and with noise that is correlated on two time scales."""
    t = np.sort(p.random.uniform(0, points / 5, points))
    time, lag = p.table(t / t[-1], "time"), p.table((t[:, None] - t) ** 2, "time", "time'")
    level, trend = p.free("level", 0, 0.3), p.free("trend", 0, 0.3)
    log_variance = p.free("log_variance", [-1, 0], 0.2, "scale")
    log_length = p.free("log_length", [-1, 1], 0.1, "scale")

    def statistic(m: Adapter) -> Value:
        def kernel() -> Value:
            return m.exp(m(log_variance) - 0.5 * m.exp(-2 * m(log_length)) * m(lag))

        return m.correlated("flux", m(level) + m(trend) * m(time), m.sum("scale", kernel), 0.1)

    return statistic


@model(10, 128, 512)
def network(p: Problem, width: int) -> Formula:
    """Eight physical inputs of an emulator: a fixed network with three hidden layers."""
    axes = {"input": 8, "first": width, "second": width, "third": width, "bin": 2 * width}
    weights = [
        p.table(p.random.normal(0, axes[a] ** -0.5, (axes[b], axes[a])), b, a)
        for a, b in zip(axes, list(axes)[1:], strict=False)
    ]
    inputs = p.free("input", np.zeros(8), 0.5, "input")

    def statistic(m: Adapter) -> Value:
        x = m.sum("input", lambda: (m(weights[0]), m(inputs)))
        for layer in weights[1:]:
            x = m.contract(m(layer), m.tanh(x), over=layer.axes[1])
        return m.gaussian("spectrum", x, 0.05)

    return statistic


@model(3, 34, 136)
def histfactory(p: Problem, systematics: int) -> Formula:
    """Samples whose rates and shapes follow each systematic, and a factor for each bin."""
    samples, bins = 5, systematics * 10 // 17 + 1
    x, normal = np.linspace(0, 1, bins), p.random.normal
    rates = [30 * bump(x, 0.7, 0.2), *(200 * np.exp(-k * x) for k in range(1, samples))]
    nominal, is_signal = p.table(rates, "sample", "bin"), p.table(np.eye(samples)[0], "sample")
    log_kappa = p.table(normal(0, 0.02, (samples, systematics)), "sample", "systematic")
    odd, even = (
        p.table(normal(0, size, (samples, systematics, bins)), "sample", "systematic", "bin")
        for size in (0.01, 0.001)
    )
    strength, alpha = p.free("strength", 1, 0.3), p.nuisances("alpha", "systematic", systematics)
    gamma = p.free("gamma", np.ones(bins), 0.03, "bin", constrained=True)

    def statistic(m: Adapter) -> Value:
        def sample() -> Value:
            rate = m.product("systematic", lambda: m.exp(m(alpha) * m(log_kappa)))
            shape = m.sum("systematic", lambda: (m(alpha), m(odd)))
            shape += m.sum("systematic", lambda: (m(alpha) ** 2, m(even)))
            return (1 + (m(strength) - 1) * m(is_signal)) * rate * m(nominal) * (1 + shape)

        return m.poisson("counts", m(gamma) * m.sum("sample", sample))

    return statistic


@model(2, 4, 12)
def multilayer(p: Problem, layers: int) -> Formula:
    """Thicknesses of a coating in nm, from its reflectance by characteristic matrices."""
    wave_number = p.table(2 * np.pi / np.linspace(350, 900, 500), "wavelength")
    index = p.table(np.resize([2.3, 1.46], layers), "layer")
    thickness = p.free("thickness", p.random.uniform(60, 140, layers), 2.0, "layer")
    one, zero = (p.table(np.full(500, x, complex), "wavelength") for x in (1, 0))
    substrate = 1.52

    def statistic(m: Adapter) -> Value:
        def layer(a: Value, b: Value, c: Value, d: Value) -> State:
            phase = m(wave_number) * m(index) * m(thickness)
            cos, sin = m.cos(phase), m.sin(phase)
            upper, lower = 1j * (sin / m(index)), 1j * (sin * m(index))
            return (
                a * cos + b * lower,
                a * upper + b * cos,
                c * cos + d * lower,
                c * upper + d * cos,
            )

        (a, b, c, d), _ = m.steps("layer", layer, m(one), m(zero), m(zero), m(one))
        electric, magnetic = a + substrate * b, c + substrate * d
        r = (electric - magnetic) / (electric + magnetic)
        return m.gaussian("reflectance", r.real**2 + r.imag**2, 0.005)

    return statistic


@model(4, 40, 200)
def pendulum(p: Problem, steps: int) -> Formula:
    """A damped, driven pendulum from 32 first angles, by semi-implicit Euler steps."""
    dt = 6 / max(steps, 40)
    drive = p.table(np.cos(0.7 * dt * np.arange(steps)), "time")
    released, rest = p.table(np.linspace(0.1, 2, 32), "run"), p.table(np.zeros(32), "run")
    gravity, damping = p.free("gravity", 1, 0.05), p.free("damping", 0.2, 0.03)
    force = p.free("force", 0.3, 0.03)

    def statistic(m: Adapter) -> Value:
        def step(angle: Value, speed: Value) -> State:
            torque = m(force) * m(drive) - m(gravity) * m.sin(angle) - m(damping) * speed
            speed = speed + dt * torque
            return angle + dt * speed, speed

        _, angles = m.steps("time", step, m(released), m(rest))
        return m.gaussian("angle", angles, 0.05)

    return statistic


@model(50, 20_000, 600_000, has_gauss_newton=False)
def resonances(p: Problem, events: int) -> Formula:
    """Complex couplings of eight interfering Breit-Wigner waves, normalised by simulated events."""
    mass = p.table(np.linspace(0.6, 1.6, 8), "resonance")
    spin = p.table(np.arange(8.0) % 3, "resonance")
    real = p.free("real", np.full(8, 0.15), 0.03, "resonance")
    imaginary = p.free("imaginary", np.full(8, 0.1), 0.03, "resonance")

    def intensity(m: Adapter, s: Table, angle: Table) -> Value:
        def wave() -> Value:
            shape = m.cos(m(spin) * m(angle)) / (m(mass) ** 2 - m(s) - 0.15j * m(mass))
            return m(real) + 1j * m(imaginary), shape

        amplitude = 1 + m.sum("resonance", wave)
        return amplitude.real**2 + amplitude.imag**2

    simulated = [p.table(p.random.uniform(0.1, top, events), "simulated") for top in (3, np.pi)]
    weights = at_truth(p, lambda m: intensity(m, *simulated))
    chosen = p.random.choice(events, events, p=weights / weights.sum())
    seen = [p.table(column.values[chosen], "event") for column in simulated]

    def statistic(m: Adapter) -> Value:
        norm = intensity(m, *simulated).sum() / events
        return 2 * events * m.log(norm) - 2 * m.log(intensity(m, *seen)).sum()

    return statistic


@model(50, 20_000, 500_000, has_gauss_newton=False)
def peaks(p: Problem, events: int) -> Formula:
    """The three Upsilon peaks on an exponential background: an extended, unbinned likelihood."""
    threshold = 8.5  # GeV
    share = p.free("share", [0.2, 0.1, 0.07], 0.01, "peak")
    centre = p.free("centre", [9.46, 10.02, 10.36], 0.01, "peak")
    width, slope = p.free("width", 0.08, 0.004), p.free("slope", 0.6, 0.03)
    rest = p.free("rest", 0.63, 0.02)
    parts = [
        p.random.normal(mean, width.truth, round(events * fraction))
        for mean, fraction in zip(centre.truth, share.truth, strict=True)
    ]
    parts += [threshold + p.random.exponential(1 / slope.truth, events - sum(map(len, parts)))]
    mass = p.table(p.random.permutation(np.hstack(parts)), "event")

    def statistic(m: Adapter) -> Value:
        def peak() -> Value:
            z = (m(mass) - m(centre)) / m(width)
            return m(share) / (m(width) * (2 * np.pi) ** 0.5) * m.exp(-0.5 * z**2)

        density = m.sum("peak", peak) + m(rest) * m(slope) * m.exp(m(slope) * (threshold - m(mass)))
        return 2 * events * (m(rest) + m.sum("peak", lambda: m(share))) - 2 * m.log(density).sum()

    return statistic


@model(2, 15, 80)
def powder(p: Problem, reflections: int) -> Formula:
    """A Rietveld-like pattern: pseudo-Voigt lines that follow the cell, with Caglioti's widths."""
    angle = p.table(np.linspace(10, 90, 40 * reflections + 400), "point")  # 2 theta, in degrees
    places = np.linspace(15, 85, reflections) + p.random.uniform(-0.2, 0.2, reflections)
    nominal = p.table(places, "reflection")
    tangent = p.table(np.tan(np.radians(places / 2)), "reflection")
    strain, zero = p.free("strain", 0, 2e-4), p.free("zero", 0, 0.01)
    u, w, eta = p.free("u", 0.05, 0.005), p.free("w", 0.1, 0.005), p.free("eta", 0.4, 0.03)
    area = p.free("area", p.random.uniform(500, 2000, reflections), 50, "reflection")
    level, tilt = p.free("level", 200, 10), p.free("tilt", -1, 0.1)

    def statistic(m: Adapter) -> Value:
        def line() -> Value:
            centre = m(nominal) + m(zero) - 360 / np.pi * m(strain) * m(tangent)
            width = m.sqrt(m(u) * m(tangent) ** 2 + m(w))
            z2 = ((m(angle) - centre) * (2 / width)) ** 2
            lorentz, gauss = 2 / np.pi / (1 + z2), 0.9394 * m.exp(-0.6931 * z2)
            return m(area) / width * (m(eta) * lorentz + (1 - m(eta)) * gauss)

        return m.poisson("counts", m(level) + m(tilt) * m(angle) + m.sum("reflection", line))

    return statistic


@model(20, 1500, 30_000)
def supernovae(p: Problem, count: int) -> Formula:
    """Magnitudes in a flat wCDM universe, with the distance integral and twelve calibrations."""
    z, (nodes, weights) = p.random.uniform(0.02, 1.5, count), np.polynomial.legendre.leggauss(12)
    redshift, weight = p.table(z, "supernova"), p.table(weights / 2, "node")
    expansion = p.table(1 + np.outer((nodes + 1) / 2, z), "node", "supernova")
    stretch, colour = (p.table(p.random.normal(0, x, count), "supernova") for x in (1, 0.1))
    response = p.table(0.01 * bump(z, np.linspace(0, 1.5, 12)[:, None], 0.2), "band", "supernova")
    matter, w = p.free("matter", 0.3, 0.02), p.free("w", -1, 0.1)
    absolute, alpha = p.free("absolute", 24, 0.05), p.free("alpha", 0.14, 0.01)
    beta, calibration = p.free("beta", 3.1, 0.1), p.nuisances("calibration", "band", 12)

    def statistic(m: Adapter) -> Value:
        def slice_of_distance() -> Value:
            dark = m.exp(3 * (1 + m(w)) * m.log(m(expansion)))
            return m(weight) / m.sqrt(m(matter) * m(expansion) ** 3 + (1 - m(matter)) * dark)

        distance = (1 + m(redshift)) * m(redshift) * m.sum("node", slice_of_distance)
        standard = m(absolute) - m(alpha) * m(stretch) + m(beta) * m(colour)
        shift = m.sum("band", lambda: (m(calibration), m(response)))
        return m.gaussian("magnitude", standard + shift + 2.1715 * m.log(distance), 0.12)

    return statistic


@model(5, 50, 400)
def unfolding(p: Problem, bins: int) -> Formula:
    """A spectrum behind a smearing, with a penalty on the second differences of its logarithm."""
    true, seen = np.linspace(0, 1, bins), np.linspace(0, 1, 2 * bins)
    smearing = bump(seen, true[:, None], 2 / bins)
    prior = 2000 * np.exp(-2 * true) * (1 + bump(true, 0.5, 0.05))
    response = p.table(smearing * (prior / smearing.sum(1))[:, None], "true", "seen")
    neighbours = [p.table(np.arange(bins - 2) + k, "inner") for k in range(3)]
    log_ratio = p.free("log_ratio", np.zeros(bins), 0.1, "true")

    def statistic(m: Adapter) -> Value:
        counts = m.sum("true", lambda: (m.exp(m(log_ratio)), m(response)))
        left, middle, right = (m.take(m(log_ratio), "true", index) for index in neighbours)
        return m.poisson("counts", counts) + m.squares(5 * (left - 2 * middle + right))

    return statistic
