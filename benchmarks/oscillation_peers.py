"""The peers of oscillation.py, and the problem that they and gna solve.

"resident" is the time with the energies and the result on the device, and "copied" that from a
NumPy array to a NumPy array. Energies are in MeV, baselines in m and splittings in eV^2.
"""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing
from numpy.typing import NDArray
from timing import Results, median_time

SIZES = (10**4, 10**6, 2**26)
MATTER_SIZES = {"cpu": (10**4, 10**6), "cuda": (10**6, 2**24)}
PRECISIONS = ("float64", "float32")

PHASE = 1.2669326790390987  # 1 / (4 hbar c)
POTENTIAL = 1.5264932449499485e-7 / 2  # 2 E V for 1 MeV and 1 g/cm^3

REACTOR_BASELINE = 52.5e3
REACTOR = {"sin2_2theta12": 0.851, "sin2_2theta13": 0.0853, "dm2_21": 7.53e-5, "dm2_32": 2.453e-3}
BEAM_BASELINE, DENSITY = 1300e3, 2.85
BEAM = {
    "sin2_theta12": 0.307,
    "sin2_theta13": 0.0218,
    "sin2_theta23": 0.55,
    "delta_cp": -2.0,
    "dm2_21": 7.53e-5,
    "dm2_31": 2.5283e-3,
}

# The Earth in four shells, from the centre outwards, and the side of each square grid through it.
RADII, HEIGHT = (1220e3, 3480e3, 5701e3, 6371e3), 15e3
DENSITIES, ELECTRON_FRACTIONS = (13.0, 11.3, 5.0, 3.3), (0.468, 0.468, 0.497, 0.497)
EARTH_SIDES = {"cpu": (100, 1000), "cuda": (1000, 4096)}

# Takes the energies, and gives the times and a `sample` of the result.
Contestant = Callable[[NDArray[Any]], Results]


def sample(result: Any, axis: int = 0) -> Any:
    """A hundred points, to compare the contestants on."""
    values = np.moveaxis(np.asarray(result), axis, 0)
    return values[:: len(values) // 100].ravel().tolist()


def compete(
    device: str, survival: Contestant, matter: Contestant, earth: Contestant | None = None
) -> Results:
    results = {}
    for side in EARTH_SIDES[device]:
        if earth:
            results[f"earth {side**2} float64"] = earth(np.geomspace(2e3, 5e4, side))
    for size in SIZES:
        energy = np.linspace(1.8, 10, size)
        for precision in PRECISIONS:
            results[f"survival {size} {precision}"] = survival(energy.astype(precision, copy=False))
    for size in MATTER_SIZES[device]:
        results[f"matter {size} float64"] = matter(np.linspace(500, 5000, size))
    return results


def survival_terms(dtype: Any) -> NDArray[Any]:
    """Three amplitudes, and the three phases at 1 MeV."""
    solar, reactor, dm2_21, dm2_32 = REACTOR.values()
    cos2_12, cos2_13 = ((1 + math.sqrt(1 - x)) / 2 for x in (solar, reactor))
    amplitudes = cos2_13**2 * solar, reactor * cos2_12, reactor * (1 - cos2_12)
    phases = PHASE * REACTOR_BASELINE * np.array([dm2_21, dm2_21 + dm2_32, dm2_32])
    return np.array([*amplitudes, *phases], dtype)


def matter_terms(xp: Any, s12: Any, s13: Any, s23: Any, delta: Any, m21: Any, m31: Any) -> Any:
    """All that does not depend on the energy. The angles are squared sines.

    Without the row and column of a flavour, the Hamiltonian has the trace S and the determinant T.
    """
    root = xp.sqrt(s12 * (1 - s12) * s23 * (1 - s23) * s13)
    e2, e3, mu3 = s12 * (1 - s13), s13, s23 * (1 - s13)
    mu2 = (1 - s12) * (1 - s23) + s12 * s13 * s23 - 2 * root * xp.cos(delta)
    h_ee, h_mumu = m21 * e2 + m31 * e3, m21 * mu2 + m31 * mu3
    trace, product = m21 + m31, m21 * m31
    s_e, t_e = trace - h_ee, product * (1 - e2 - e3)
    s_mu, t_mu = trace - h_mumu, product * (1 - mu2 - mu3)
    jarlskog = 8 * root * (1 - s13) * xp.sin(delta) * product * (m31 - m21)
    return trace, product, s_e, t_e, s_mu, t_mu, s_e - h_mumu, jarlskog


def matter_formula(xp: Any) -> Callable[..., Any]:
    """ee, mumu, and the even and odd parts of e -> mu, by the eigenvector-eigenvalue identity.

    This is the usual closed form. It is cheaper than gna's, and fails where eigenvalues meet.
    """
    sqrt, sin, cos, arccos = xp.sqrt, xp.sin, xp.cos, xp.arccos

    def formula(a: Any, reach: Any, terms: Any) -> Any:
        trace, product, s_e, t_e, s_mu, t_mu, h_tautau, jarlskog = terms
        mean, b = (trace + a) * (1 / 3), product + a * s_e
        p2 = mean * mean - b * (1 / 3)
        p = sqrt(p2)
        c = cos(arccos((mean * (mean * mean - 0.5 * b) + 0.5 * a * t_e) / (p * p2)) * (1 / 3))
        half = p * sqrt(3 - 3 * c * c)
        l2, l3 = mean - p * c + half, mean + 2 * p * c
        d21, d32 = 2 * half, l3 - l2
        d31 = d21 + d32
        inverse = 1 / (d21 * d31 * d32)
        n2, n3 = -d31 * inverse, d21 * inverse
        s_mu, t_mu = s_mu + a, t_mu + a * h_tautau
        e2, e3 = (l2 * (l2 - s_e) + t_e) * n2, (l3 * (l3 - s_e) + t_e) * n3
        m2, m3 = (l2 * (l2 - s_mu) + t_mu) * n2, (l3 * (l3 - s_mu) + t_mu) * n3
        e1, m1, t2, t3 = 1 - e2 - e3, 1 - m2 - m3, 1 - e2 - m2, 1 - e3 - m3
        s21, s31, s32 = sin(d21 * reach), sin(d31 * reach), sin(d32 * reach)
        w21, w31, w32 = 4 * s21 * s21, 4 * s31 * s31, 4 * s32 * s32
        lost_e = e1 * (e2 * w21 + e3 * w31) + e2 * e3 * w32
        lost_mu = m1 * (m2 * w21 + m3 * w31) + m2 * m3 * w32
        lost_tau = (1 - t2 - t3) * (t2 * w21 + t3 * w31) + t2 * t3 * w32
        even = 0.5 * (lost_e + lost_mu - lost_tau)
        return 1 - lost_e, 1 - lost_mu, even, jarlskog * inverse * s21 * s31 * s32

    return formula


def nine(ee: Any, mumu: Any, even: Any, odd: Any) -> Any:
    """By initial and then final flavour. Rows and columns sum to 1."""
    emu, mue = even + odd, even - odd
    etau, mutau = 1 - ee - emu, 1 - mue - mumu
    return ee, emu, etau, mue, mumu, mutau, 1 - ee - mue, 1 - emu - mumu, 1 - etau - mutau


def cosines(count: int) -> NDArray[Any]:
    """Of the zenith angle, for a grid with as many energies."""
    return np.linspace(-1, -0.1, count)


def path_lengths(cosine: NDArray[Any]) -> NDArray[Any]:
    """In the air, and in each shell from the outside in. Only the innermost is there whole."""
    surface = RADII[-1]
    passing = surface**2 * (1 - cosine**2)
    halves = [np.sqrt(np.maximum(r**2 - passing, 0)) * (cosine < 0) for r in RADII[::-1]]
    air = np.sqrt((surface + HEIGHT) ** 2 - passing) - surface * abs(cosine)
    return np.array([air, *-np.diff(halves, axis=0), 2 * halves[-1]])


def earth_formula(xp: Any) -> Callable[..., Any]:
    """Carries states through the Earth, in the basis in which the Hamiltonian is real.

    Each layer's evolution is a polynomial in the Hamiltonian, by Sylvester's formula. That fails
    where eigenvalues meet. A state is a list of its three real and three imaginary parts.
    """
    sqrt, sin, cos, arccos = xp.sqrt, xp.sin, xp.cos, xp.arccos
    pairs = (0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)
    electrons = (0.0, *(2 * np.multiply(DENSITIES, ELECTRON_FRACTIONS))[::-1])

    def evolution(h: dict[Any, Any], reach: Any) -> Any:
        mean = (h[0, 0] + h[1, 1] + h[2, 2]) / 3
        h = {(i, j): h[min(i, j), max(i, j)] - mean * (i == j) for i, j in np.ndindex(3, 3)}
        square = {(i, j): sum(h[i, k] * h[k, j] for k in range(3)) for i, j in pairs}
        p2 = (square[0, 0] + square[1, 1] + square[2, 2]) / 6
        cube = sum(square[i, j] * h[i, j] * (1 + (i != j)) for i, j in pairs)
        p = sqrt(p2)
        c = cos(arccos(cube / (6 * p * p2)) / 3)
        half = p * sqrt(3 - 3 * c * c)
        low, middle, high = -p * c - half, -p * c + half, 2 * p * c
        weights = [1 / (3 * (x * x - p2)) for x in (middle, high)]
        turns = [2 * reach * (low - x) for x in (middle, high)]
        parts = []
        for wave, unit in ((lambda x: cos(x) - 1, 1), (sin, 0)):
            a, b = (weight * wave(turn) for weight, turn in zip(weights, turns, strict=True))
            linear = a * middle + b * high
            level = low * (a * high + b * middle) + unit
            part = {k: (a + b) * square[k] + linear * h[k] for k in pairs}
            part = {(i, j): x + level if i == j else x for (i, j), x in part.items()}
            parts.append(part | {(j, i): x for (i, j), x in part.items()})
        return parts

    def formula(energy: Any, sign: Any, lengths: Any, mixing: Any, states: Any) -> Any:
        s12, s13, _, _, m21, m31 = mixing
        c12, c13, t12, t13 = sqrt(1 - s12), sqrt(1 - s13), sqrt(s12), sqrt(s13)
        second, third = (t12 * c13, c12, -t12 * t13), (t13, 0, c13)
        vacuum = {(i, j): m21 * second[i] * second[j] + m31 * third[i] * third[j] for i, j in pairs}
        layers = []
        for density, length in zip(electrons, lengths, strict=True):
            matter = {(0, 0): vacuum[0, 0] + POTENTIAL * density * sign * energy} if density else {}
            layers.append(evolution(vacuum | matter, PHASE * length / energy))
        for re, im in (*layers, *layers[-2:0:-1]):
            states = [
                [sum(re[i, k] * x[k] - im[i, k] * x[3 + k] for k in range(3)) for i in range(3)]
                + [sum(re[i, k] * x[3 + k] + im[i, k] * x[k] for k in range(3)) for i in range(3)]
                for x in states
            ]
        return states

    return formula


def flavour_states(xp: Any, mixing: Any, sign: Any) -> Any:
    """In the basis of `earth_formula`."""
    s, c = xp.sqrt(mixing[2]), xp.sqrt(1 - mixing[2])
    re, im = xp.cos(mixing[3]), -sign * xp.sin(mixing[3])
    return [1, 0, 0, 0, 0, 0], [0, c, s * re, 0, 0, s * im], [0, -s, c * re, 0, 0, c * im]


def overlap(a: Any, b: Any) -> Any:
    re = sum(x * y for x, y in zip(a, b, strict=True))
    im = sum(a[k] * b[3 + k] - a[3 + k] * b[k] for k in range(3))
    return re * re + im * im


def nine_through_earth(xp: Any, energy: Any, lengths: Any, mixing: Any) -> Any:
    """By channel, direction and energy. Unitarity gives the last three."""
    flavours = flavour_states(xp, mixing, 1)
    arrived = earth_formula(xp)(energy, 1, lengths[..., None], mixing, flavours[:2])
    six = [overlap(final, state) for state in arrived for final in flavours]
    return *six, *(1 - six[k] - six[3 + k] for k in range(3))


def earth_sample(nine: Any) -> Any:
    """The diagonal of the grid."""
    return sample([np.diagonal(channel) for channel in nine], -1)


MATTER_TERMS = tuple(map(float, matter_terms(np, *BEAM.values())))
MATTER, REACH = POTENTIAL * DENSITY, PHASE * BEAM_BASELINE


def on_host(kernel: Callable[..., None], terms: Callable[[Any], Any], rows: int = 0) -> Contestant:
    """For a kernel(energy, terms, out) that fills an array that exists already."""

    def contestant(energy: NDArray[Any]) -> Results:
        out = np.empty_like(energy, shape=(rows, energy.size) if rows else energy.size)
        seconds = median_time(lambda _: kernel(energy, terms(energy.dtype), out))
        return {"resident": seconds, "copied": seconds, "sample": sample(out, -1)}

    return contestant


def numpy(device: str) -> Results:
    """In blocks, so that the temporaries stay in the cache."""
    formula, block = matter_formula(np), 8192

    def survival(energy: NDArray[Any], terms: NDArray[Any], out: NDArray[Any]) -> None:
        for first in range(0, energy.size, block):
            waves = terms[3:, None] * (1 / energy[first : first + block])
            np.square(np.sin(waves, out=waves), out=waves)
            np.subtract(1, terms[:3] @ waves, out=out[first : first + block])

    def matter(energy: NDArray[Any], terms: Any, out: NDArray[Any]) -> None:
        for first in range(0, energy.size, block):
            part = energy[first : first + block]
            out[:, first : first + block] = nine(*formula(MATTER * part, REACH / part, terms))

    def earth(energy: NDArray[Any]) -> Results:
        lengths, rows = path_lengths(cosines(energy.size)), max(block // energy.size, 1)
        out = np.empty((9, energy.size, energy.size))

        def work(_: int) -> None:
            for first in range(0, energy.size, rows):
                part = slice(first, first + rows)
                out[:, part] = nine_through_earth(np, energy, lengths[:, part], [*BEAM.values()])

        return {"resident": median_time(work), "sample": earth_sample(out)}

    uniform = on_host(matter, lambda _: MATTER_TERMS, 9)
    return compete(device, on_host(survival, survival_terms), uniform, earth)


def numba(device: str) -> Results:
    import numba

    inline = numba.njit(fastmath=True, error_model="numpy", inline="always")
    loop = numba.njit(fastmath=True, error_model="numpy", parallel=numba.get_num_threads() > 1)
    formula, complete, each = inline(matter_formula(np)), inline(nine), numba.prange

    def survival(energy: NDArray[Any], terms: NDArray[Any], out: NDArray[Any]) -> None:
        a, b, c, x, y, z = terms
        one = energy.dtype.type(1)
        for i in each(energy.size):
            inverse = one / energy[i]
            u, v, w = math.sin(x * inverse), math.sin(y * inverse), math.sin(z * inverse)
            out[i] = one - a * u * u - b * v * v - c * w * w

    def matter(energy: NDArray[Any], terms: Any, out: NDArray[Any]) -> None:
        for i in each(energy.size):
            ee, mumu, even, odd = formula(MATTER * energy[i], REACH / energy[i], terms)
            for k, value in enumerate(complete(ee, mumu, even, odd)):
                out[k, i] = value

    return compete(
        device,
        on_host(loop(survival), survival_terms),
        on_host(loop(matter), lambda _: MATTER_TERMS, 9),
    )


def jax_functions(jax: Any, device: str) -> Any:
    """On the CPU, XLA computes a sine again for each result that needs it, but not a quotient.

    Dividing by a 1 that it cannot see makes the probabilities in matter three times faster.
    """
    jnp = jax.numpy
    if device != "cpu":
        return jnp
    sin = jax.custom_jvp(lambda x: jnp.sin(x) / (1 + 0 * x))
    cos = jax.custom_jvp(lambda x: jnp.cos(x) / (1 + 0 * x))
    sin.defjvps(lambda dx, _, x: cos(x) * dx)
    cos.defjvps(lambda dx, _, x: -sin(x) * dx)
    return SimpleNamespace(sqrt=jnp.sqrt, arccos=jnp.arccos, sin=sin, cos=cos)


def jax(device: str) -> Results:
    jax = timing.load_jax(device)
    formula, sin = matter_formula(jax_functions(jax, device)), jax.numpy.sin

    def survival(energy: Any, terms: Any) -> Any:
        inverse = 1 / energy
        return 1 - sum(terms[k] * sin(terms[k + 3] * inverse) ** 2 for k in range(3))

    def matter(energy: Any, terms: Any) -> Any:
        return nine(*formula(MATTER * energy, REACH / energy, terms))

    def race(function: Callable[..., Any], terms: Callable[[Any], Any]) -> Contestant:
        compiled = jax.jit(function)
        # Handing the last result back lets XLA write into its memory.
        again = jax.jit(lambda _, *given: function(*given), donate_argnums=0, keep_unused=True)

        def contestant(energy: NDArray[Any]) -> Results:
            resident, given = jax.device_put((energy, np.asarray(terms(energy.dtype))))
            last = [compiled(resident, given)]
            results = {"sample": sample(jax.device_get(last[0]), -1)}
            last[0] = jax.tree.map(jax.numpy.copy, last[0])
            results["resident"] = median_time(
                lambda _: last.append(jax.block_until_ready(again(last.pop(), resident, given)))
            )
            if function is survival:
                results["copied"] = median_time(lambda _: np.asarray(compiled(energy, given)))
            return results

        return contestant

    def earth(energy: NDArray[Any]) -> Results:
        compiled = jax.jit(partial(nine_through_earth, jax_functions(jax, device)))
        lengths, mixing = path_lengths(cosines(energy.size)), np.array([*BEAM.values()])
        given = jax.device_put((energy, lengths, mixing))
        seconds = median_time(lambda _: jax.block_until_ready(compiled(*given)))
        return {"resident": seconds, "sample": earth_sample(jax.device_get(compiled(*given)))}

    uniform = race(matter, lambda _: MATTER_TERMS)
    return compete(device, race(survival, survival_terms), uniform, earth)


def cupy(device: str) -> Results:
    """One kernel for each formula, and copies from and to pinned memory."""
    import cupy
    import cupyx

    kernel = cupy.ElementwiseKernel(
        "T energy, T a, T b, T c, T x, T y, T z",
        "T out",
        "T r = 1 / energy, u = sin(x * r), v = sin(y * r), w = sin(z * r);"
        "out = 1 - a * u * u - b * v * v - c * w * w;",
    )
    formula, wait = matter_formula(cupy), cupy.cuda.get_current_stream().synchronize
    fused = cupy.fuse(kernel_name="nine")(
        lambda energy, *terms: nine(*formula(MATTER * energy, REACH / energy, terms))
    )

    def survival(energy: NDArray[Any]) -> Results:
        terms, resident = survival_terms(energy.dtype), cupy.asarray(energy)
        out, pinned = cupy.empty_like(resident), cupyx.empty_like_pinned(energy)
        return {
            "resident": median_time(lambda _: (kernel(resident, *terms, out), wait())),
            "copied": median_time(
                lambda _: kernel(cupy.asarray(energy), *terms, out).get(out=pinned)
            ),
            "sample": sample(pinned),
        }

    def matter(energy: NDArray[Any]) -> Results:
        resident = cupy.asarray(energy)
        return {
            "resident": median_time(lambda _: (fused(resident, *MATTER_TERMS), wait())),
            "sample": sample(cupy.stack(fused(resident, *MATTER_TERMS)).get(), -1),
        }

    return compete(device, survival, matter)


if __name__ == "__main__":
    timing.serve({"NumPy": numpy, "Numba": numba, "JAX": jax, "CuPy": cupy})
