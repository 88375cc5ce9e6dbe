"""The radar chain in plain float64 NumPy, formula by formula.

It reads only a Radar's fields, and how many zeros gna puts around the echoes.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import scipy.fft
from scipy.special import i0

from gna.models.sar.padding import Padding

C = 299792458.0
fft, ifft = partial(scipy.fft.fft, workers=-1), partial(scipy.fft.ifft, workers=-1)


def error_db(found, expected):
    """The energy of the difference over that of `expected`."""
    difference = np.asarray(found, complex) - expected
    ratio = np.vdot(difference, difference).real / np.linalg.norm(expected) ** 2
    return 10 * np.log10(ratio + 1e-300)


def lagrange(rows, u):
    """The cubic through the four rows around each fractional index; missing rows are zero."""
    base = np.floor(u).astype(int)
    padded, out = np.pad(rows, ((1, 2), (0, 0))), 0
    for i in range(-1, 3):
        weight = np.prod([(u - base - j) / (i - j) for j in range(-1, 3) if j != i], axis=0)
        out = out + weight[:, None] * padded[base + i + 1]
    return out


def kaiser_sinc(lines, u):
    def part(first):
        rows, at = lines[first : first + 32], u[first : first + 32]
        out = np.zeros(at.shape, complex)
        for offset in range(-7, 9):
            i = np.floor(at).astype(int) + offset
            d = at - i
            weight = np.sinc(d) * i0(5 * np.sqrt(1 - (d / 8) ** 2)) / i0(5)
            inside = (i >= 0) & (i < rows.shape[1])
            out += weight * inside * np.take_along_axis(rows, i * inside, axis=1)
        return out

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(part, range(0, len(lines), 32))))


def steps(
    radar,
    echoes,
    track=None,
    *,
    lines=None,
    start=None,
    gain=None,
    filter=None,
    skip=(),
    interpolate=lagrange,
):
    """Each step's name and result. Those from chirp_scaling to second_order are over Doppler."""
    data = np.asarray(echoes, complex)
    N, M = data.shape
    f0, K, fs, v = radar.carrier, radar.chirp_rate, radar.sampling_rate, radar.speed
    prf, P, fdc, H = radar.prf, radar.presum, radar.doppler_centroid, radar.height
    lam, B, F = C / f0, abs(K) * radar.pulse_length, prf / P
    Ba = radar.doppler_bandwidth or F
    dr, dx = C / (2 * fs), v * P / prf
    r = radar.near_range + np.arange(M) * dr
    r_ref = r[M // 2]
    theta = np.arcsin(lam * fdc / (2 * v))
    S = round(r_ref * np.tan(theta) / dx)
    lines = lines or -(-N // P)
    pad = Padding.around(radar, lines, M, track, filter is not None)
    shifts = "first_order" not in skip and (track is not None or filter is not None or radar.delay)
    L, g = pad.lines, pad.guard if shifts else 0
    wide = radar.near_range + np.arange(-g, M + g) * dr

    def W(u):
        return np.where(abs(u) <= 0.5, radar.window + (1 - radar.window) * np.cos(2 * np.pi * u), 0)

    def E(y, z, r):
        across = np.sqrt(r**2 - H**2) - (y if radar.look_side == "left" else -y)
        return np.sqrt((r * np.tan(theta)) ** 2 + across**2 + z**2) - r / np.cos(theta)

    if track is not None:
        x, y, z = np.asarray(track, float).T
        x0 = x[0] if start is None else start
    if gain:
        data = data * gain.get("range", 1) * np.reshape(gain.get("pulse", 1), (-1, 1))

    if shifts:
        f = np.fft.fftfreq(pad.shifted, 1 / fs)
        factor = np.exp(2j * np.pi * f * radar.delay)
        if filter is not None:
            delays = np.arange(-(M // 2), M // 2 + 1)
            taps = ifft(filter)[delays] / np.where(2 * abs(delays) == M, 2, 1)
            factor = factor * (np.exp(-2j * np.pi * np.outer(f / fs, delays)) @ taps)
        if track is not None:
            factor = factor * np.exp(4j * np.pi * (f0 + f) * E(y, z, r_ref)[:, None] / C)
        data = ifft(fft(np.pad(data, ((0, 0), (g, 0))), len(f)) * factor)[:, : M + 2 * g]
    yield "first_order", data

    if track is not None and "resampling" not in skip:
        kx, X = 2 * np.pi * fdc / v, x0 + np.arange(L * P) * v / prf
        data = interpolate(data * np.exp(-1j * kx * x)[:, None], np.interp(X, x, np.arange(N)))
        data *= (((x[0] <= X) & (x[-1] >= X)) * np.exp(1j * kx * X))[:, None]
        data[pad.recorded * P :] = 0
    yield "resampling", data

    fa = np.arange(L) * F / L
    fa -= F * np.floor((fa - fdc) / F + 0.5)
    data = fft(data, L * P, axis=0)[np.rint(fa * L * P / prf).astype(int) % (L * P)] / P
    yield "presumming", ifft(data, axis=0)[:lines, g : g + M]

    fa = fa[:, None]
    s = lam * fa / (2 * v)
    D = np.sqrt(1 - s**2)
    a = 1 / D - 1
    Km = 1 / (1 / K - 2 * lam * r_ref * s**2 / (C**2 * D**3))
    if "modified_rate" in skip:
        Km = K
    if "chirp_scaling" not in skip:
        data = data * np.exp(4j * np.pi * Km * a * (wide - r_ref / D) ** 2 / C**2)
    yield "chirp_scaling", data

    second_order = track is not None and "second_order" not in skip
    if "range_compression" not in skip:
        f = np.fft.fftfreq(pad.compressed, 1 / fs)
        phase = np.pi * D * f**2 / Km + 4 * np.pi * r_ref * a * f / C - np.sign(K) * np.pi / 4
        data = ifft(fft(data, len(f)) * W(f * D / B) * np.exp(1j * phase))[:, : M + 2 * g]
    if not second_order:
        data, wide = data[:, g : g + M], r
    yield "range_compression", data

    if "residual_phase" not in skip:
        data = data * np.exp(-4j * np.pi * Km * a * (1 + a) * (wide - r_ref) ** 2 / C**2)
    yield "residual_phase", data

    if second_order:
        k = np.arange(L)
        k[k >= (L + pad.recorded) / 2] -= L
        (before, now, behind) = (
            [np.interp(x0 + (k + step) * dx, x, q)[:, None] for q in (y, z)] for step in (-1, 0, 1)
        )

        def rest(y, z):
            return E(y, z, r) - E(y, z, r_ref)

        e, slope = rest(*now), (rest(*behind) - rest(*before)) / (2 * dx)
        u = g + np.arange(M) + (e + r * np.tan(theta) * slope) / dr
        data = fft(kaiser_sinc(ifft(data, axis=0), u) * np.exp(4j * np.pi * e / lam), axis=0)
    yield "second_order", data

    if "azimuth_compression" not in skip:
        weight = W((fa - fdc) / Ba)
        if radar.beamwidth:
            G = np.sinc(0.886 * (s - np.sin(theta)) / radar.beamwidth) ** 2
            weight = np.divide(weight, G, out=np.zeros_like(G), where=weight != 0)
        phase = 4 * np.pi * r * (D - 1) / lam + 2 * np.pi * fa * S * dx / v + np.pi / 4
        data = data * weight * np.exp(1j * phase)
    yield "azimuth_compression", ifft(data, axis=0)[:lines]


def after(step, *arguments, **options):
    return next(data for name, data in steps(*arguments, **options) if name == step)


image = partial(after, "azimuth_compression")
