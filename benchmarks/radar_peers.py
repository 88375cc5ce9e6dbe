"""The radar chain in NumPy, JAX and CuPy, with complex64 samples and float64 phases.

All are given the vectors over pulses, lines and ranges ready made. They fuse each phase into a pass
that is needed anyway, and drop the pair of FFTs between presumming and chirp scaling. They put
as many zeros around the echoes as gna does.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template
from types import SimpleNamespace
from typing import Any

import numpy as np
import timing
from numpy.lib.stride_tricks import sliding_window_view

C = 299792458.0
TAPS = np.arange(-7, 9)
DEGREE = 7


def kaiser_sinc(fraction: Any) -> Any:
    d = fraction[:, None] - TAPS
    return np.sinc(d) * np.i0(5 * np.sqrt(1 - (d / 8) ** 2)) / np.i0(5)


def tap_polynomials() -> Any:
    """Of each tap's weight in the fraction less a half, highest power first."""
    nodes = np.cos(np.pi * (np.arange(64) + 0.5) / 64) / 2
    return np.polyfit(nodes, kaiser_sinc(nodes + 0.5), DEGREE).T.astype(np.float32)


def vectors(radar: Any, pad: Any, track: Any, M: int) -> SimpleNamespace:
    """A phase screen is three coefficients a row, of its turns as a quadratic in f or r - r_ref."""
    N, P, v, fdc, K = (
        len(track),
        radar.presum,
        radar.speed,
        radar.doppler_centroid,
        radar.chirp_rate,
    )
    L, F, lam, dx = pad.lines, radar.prf / P, C / radar.carrier, v * P / radar.prf
    dr, theta = C / (2 * radar.sampling_rate), np.arcsin(lam * fdc / (2 * v))
    r = radar.near_range + dr * np.arange(M)
    r_ref, (x, y, z) = r[M // 2], track.T
    ground, ahead, slant = np.sqrt(r**2 - radar.height**2), r * np.tan(theta), r / np.cos(theta)

    def mid_swath(y: Any, z: Any) -> Any:
        return np.sqrt(ahead[M // 2] ** 2 + (ground[M // 2] - y) ** 2 + z**2) - slant[M // 2]

    X = x[0] + np.arange(L * P) * v / radar.prf
    u = np.interp(X, x, np.arange(N))
    t, near = u % 1, u.astype(int) + np.arange(-1, 3)[:, None]
    cubic = np.array([-t * (t - 2) / 3, (t + 1) * (t - 2), 0 * t, (t + 1) * t / 3]) * (t - 1) / 2
    cubic[2] = 1 - cubic.sum(axis=0)
    cubic[:, pad.recorded * P :] = 0
    pulses = near.clip(0, N - 1)
    cubic = cubic * (near == pulses) * (x[-1] >= X) * np.exp(2j * np.pi * fdc / v * (X - x[pulses]))

    fa = np.arange(L) * F / L
    fa -= F * np.floor((fa - fdc) / F + 0.5)
    s = lam * fa / (2 * v)
    D = np.sqrt(1 - s**2)
    a, Km = 1 / D - 1, 1 / (1 / K - 2 * lam * r_ref * s**2 / (C**2 * D**3))
    band = (fa - fdc) / radar.doppler_bandwidth
    window = (radar.window + (1 - radar.window) * np.cos(2 * np.pi * band)) * (abs(band) <= 0.5)
    pattern = np.sinc(0.886 * (s - np.sin(theta)) / radar.beamwidth) ** 2
    shift, delay = round(ahead[M // 2] / dx) * dx / v, 2 * mid_swath(y, z) / C
    q, centre, slope, zero = 2 * Km * a / C**2, r_ref * a, 2 * (D - 1) / lam, 0 * a
    # With a neighbour on each side, for slopes. The last zeros lie before the first line.
    k = np.arange(-1, L + 1)
    k[k >= (L + pad.recorded) / 2] -= L
    y, z = (np.interp(x[0] + dx * k, x, values) for values in (y, z))
    return SimpleNamespace(
        f_first=np.fft.fftfreq(pad.shifted, 1 / radar.sampling_rate),
        f=np.fft.fftfreq(pad.compressed, 1 / radar.sampling_rate),
        offset=r - r_ref,
        wide=dr * (np.arange(-pad.guard, M + pad.guard) - M // 2),
        # A further delay by the guard puts that before the first sample.
        first=np.array([radar.carrier * delay, delay - pad.guard / radar.sampling_rate, 0 * delay]),
        pulses=pulses.astype(np.int32),
        cubic=(cubic / P).astype(np.complex64),
        bins=(np.rint(fa * L / F).astype(int) % (L * P)).astype(np.int32),
        scaling=np.array([q * centre**2, -2 * q * centre, q]),
        compression=np.array([zero - np.sign(K) / 8, 2 * centre / C, D / (2 * Km)]),
        stretch=D / abs(K * radar.pulse_length),
        residual=np.array([zero, zero, -q * (1 + a)]),
        azimuth=np.array([slope * r_ref + fa * shift + 1 / 8, slope, zero]),
        weight=(window / pattern).astype(np.float32),
        line=np.array([y, z, mid_swath(y, z)]),
        per_step=(k[2:] - k[:-2] == 2) / (2 * dx),
        swath=np.array([ground, ahead, slant]),
        numbers=(float(radar.window), dr, lam, pad.guard, N // P),
    )


def turn(xp: Any, turns: Any) -> Any:
    angle = (2 * np.pi * (turns - xp.rint(turns))).astype(np.float32)
    if xp is not np:
        import jax

        return jax.lax.complex(xp.cos(angle), xp.sin(angle))
    out = np.empty(angle.shape, np.complex64)
    np.cos(angle, out=out.real), np.sin(angle, out=out.imag)
    return out


def screen(xp: Any, coefficients: Any, t: Any) -> Any:
    c = coefficients[:, :, None]
    return turn(xp, c[0] + t * (c[1] + t * c[2]))


def range_window(xp: Any, alpha: float, stretch: Any, f: Any) -> Any:
    u = stretch[:, None] * f
    shape = alpha + (1 - alpha) * xp.cos((2 * np.pi * u).astype(np.float32)) if alpha < 1 else 1
    return ((abs(u) <= 0.5) * shape).astype(np.float32)


def motion(xp: Any, line: Any, swath: Any) -> Any:
    (y, z, middle), (ground, ahead, slant) = line[:, :, None], swath
    return xp.sqrt(ahead**2 + (ground - y) ** 2 + z**2) - slant - middle


def with_numpy(echoes: Any, g: SimpleNamespace) -> tuple[Any, Any]:
    """Threads take pieces that fit the cache. Screens that no track changes are kept as tables."""
    import scipy.fft

    (N, M), L, (alpha, dr, lam, guard, lines) = echoes.shape, len(g.bins), g.numbers
    W = len(g.wide)
    cores = len(os.sched_getaffinity(0))
    pool = ThreadPoolExecutor(cores)
    # Once glibc has freed a block this large, it no longer unmaps each temporary.
    np.empty(30 * 2**20, np.uint8)
    in_place = {"overwrite_x": True}
    along_azimuth = {"axis": 0, "workers": cores, **in_place}

    def by_rows(out: Any, work: Any, step: int = 32) -> Any:
        def piece(first: int) -> None:
            out[first : first + step] = work(slice(first, min(first + step, len(out))))

        list(pool.map(piece, range(0, len(out), step)))
        return out

    def table(work: Any) -> Any:
        return by_rows(np.empty((L, work(slice(1)).shape[1]), np.complex64), work)

    scaling = table(lambda k: screen(np, g.scaling[:, k], g.wide))
    compression = table(
        lambda k: screen(np, g.compression[:, k], g.f) * range_window(np, alpha, g.stretch[k], g.f)
    )
    residual = table(lambda k: screen(np, g.residual[:, k], g.wide))
    azimuth = table(lambda k: screen(np, g.azimuth[:, k], g.offset) * g.weight[k, None])
    weights = kaiser_sinc(np.linspace(0, 1, 2**13 + 1)).astype(np.complex64)
    # Rows a power of two apart would share the sets of the cache in the strided FFTs.
    buffers = [
        np.empty((rows, width + 8), np.complex64)[:, :width]
        for rows, width in ((N, W), (g.pulses.shape[1], W), (L, W), (L, M))
    ]

    def first_order(n: slice) -> Any:
        spectrum = scipy.fft.fft(echoes[n], len(g.f_first))
        spectrum *= turn(np, g.first[0, n, None] + g.first[1, n, None] * g.f_first)
        return scipy.fft.ifft(spectrum, **in_place)[:, :W]

    def spectrum() -> Any:
        data = by_rows(buffers[0], first_order)
        even = by_rows(
            buffers[1], lambda n: sum(data[g.pulses[i, n]] * g.cubic[i, n, None] for i in range(4))
        )
        return scipy.fft.fft(even, **along_azimuth)

    def second_order(data: Any, k: slice) -> Any:
        e = motion(np, g.line[:, k.start : k.stop + 2], g.swath)
        u = (
            guard
            + np.arange(M)
            + (e[1:-1] + g.swath[1] * (e[2:] - e[:-2]) * g.per_step[k, None]) / dr
        )
        base = np.floor(u)
        fraction, first = (
            ((u - base) * 2**13 + 0.5).astype(int),
            (base.astype(int) + 9).clip(0, W + 16),
        )
        windows = sliding_window_view(np.pad(data[k], ((0, 0), (16, 16))), 16, 1)
        out = turn(np, 2 / lam * e[1:-1])
        for rows in np.arange(len(out)).reshape(-1, 4):
            near = windows[rows[:, None], first[rows]]
            out[rows] *= np.vecdot(weights.take(fraction[rows], axis=0), near)
        return out

    def preprocess() -> Any:
        wide = spectrum()
        return scipy.fft.ifft(by_rows(buffers[2], lambda k: wide[g.bins[k]]), **along_azimuth)

    def whole() -> Any:
        wide = spectrum()

        def in_range(k: slice) -> Any:
            part = scipy.fft.fft(wide[g.bins[k]] * scaling[k], len(g.f), **in_place)
            part *= compression[k]
            return scipy.fft.ifft(part, **in_place)[:, :W] * residual[k]

        across = scipy.fft.ifft(by_rows(buffers[2], in_range), **along_azimuth)
        data = by_rows(buffers[3], lambda k: second_order(across, k), 16)
        data = scipy.fft.fft(data, **along_azimuth)
        return scipy.fft.ifft(by_rows(data, lambda k: data[k] * azimuth[k]), **along_azimuth)[
            :lines
        ]

    return preprocess, whole


def with_jax(echoes: Any, g: SimpleNamespace) -> tuple[Any, Any]:
    """One jitted function each. The FFTs along azimuth run on transposed arrays."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = timing.load_jax(os.environ["JAX_PLATFORMS"])
    xp, M, (alpha, dr, lam, guard, lines) = jax.numpy, echoes.shape[1], g.numbers
    W, fft, ifft = len(g.wide), xp.fft.fft, xp.fft.ifft
    arrays = {k: xp.asarray(x) for k, x in vars(g).items() if k != "numbers"}
    arrays["echoes"] = xp.asarray(echoes)

    def spectrum(g: Any) -> Any:
        data = ifft(fft(g.echoes, len(g.f_first)) * screen(xp, g.first, g.f_first))[:, :W]
        rows = [data.at[g.pulses[i]].get(mode="promise_in_bounds") for i in range(4)]
        even = sum(row * g.cubic[i, :, None] for i, row in enumerate(rows))
        return fft(even.T).at[:, g.bins].get(mode="promise_in_bounds")

    def second_order(g: Any, data: Any) -> Any:
        e = motion(xp, g.line, g.swath).T
        e, slope = e[:, 1:-1], (e[:, 2:] - e[:, :-2]) * g.per_step
        u = guard + xp.arange(M)[:, None] + (e + g.swath[1, :, None] * slope) / dr
        base, total = xp.floor(u), 0
        t, base = (u - base - 0.5).astype(np.float32), base.astype(np.int32)
        for tap, coefficients in zip(TAPS.tolist(), tap_polynomials(), strict=True):
            weight, i = coefficients[0], base + tap
            for coefficient in coefficients[1:]:
                weight = weight * t + coefficient
            near = xp.take_along_axis(data, i.clip(0, W - 1), 0, mode="promise_in_bounds")
            total += near * xp.where((i >= 0) & (i < W), weight, 0)
        return total * turn(xp, 2 / lam * e)

    @jax.jit
    def preprocess(arrays: Any) -> Any:
        return ifft(spectrum(SimpleNamespace(**arrays))).T

    @jax.jit
    def whole(arrays: Any) -> Any:
        g = SimpleNamespace(**arrays)
        data = fft(spectrum(g).T * screen(xp, g.scaling, g.wide), len(g.f))
        data = ifft(data * screen(xp, g.compression, g.f) * range_window(xp, alpha, g.stretch, g.f))
        data = fft(second_order(g, ifft((data[:, :W] * screen(xp, g.residual, g.wide)).T)))
        return ifft(data * (screen(xp, g.azimuth, g.offset) * g.weight[:, None]).T)[:, :lines].T

    return tuple(lambda f=f: f(arrays).block_until_ready() for f in (preprocess, whole))


# cuFFT is seven times faster along rows, so a pass that precedes an FFT along the other axis also
# transposes, through a tile. Each step gives the value at row i and column j of its input's layout.
_CUDA = """
#define ARRAYS const float2* in, const double* f_first, const double* f, const double* offset, \\
    const double* wide, const double* first, \\
    const int* pulses, const float2* cubic, const int* bins, const double* scaling, \\
    const double* compression, const double* stretch, const double* residual, \\
    const double* azimuth, const float* weight, const double* line, const double* per_step, \\
    const double* swath
#define GIVEN in, f_first, f, offset, wide, first, pulses, cubic, bins, scaling, compression, \\
    stretch, residual, azimuth, weight, line, per_step, swath
constexpr int N = $N, M = $M, L = $L, X = $X, W = $W, M1 = $M1, M2 = $M2;
constexpr double alpha = $alpha, dr = $dr, lam = $lam;
__constant__ float polynomials[16][$terms] = {$polynomials};

__device__ inline float2 times(float2 a, float2 b) {
    return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}
__device__ inline float2 turn(double turns, float scale) {
    float s, c;
    __sincosf(6.2831853f * float(turns - rint(turns)), &s, &c);
    return make_float2(c * scale, s * scale);
}
__device__ inline float2 screen(const double* c, int rows, int row, double t, float scale) {
    return turn(c[row] + t * (c[rows + row] + t * c[2 * rows + row]), scale);
}
__device__ inline double motion(const double* line, const double* swath, int k, int m) {
    const double across = swath[m] - line[k], ahead = swath[M + m], z = line[L + 2 + k];
    return sqrt(ahead * ahead + across * across + z * z) - swath[2 * M + m] - line[2 * L + 4 + k];
}

__device__ inline float2 first_order(int i, int j, ARRAYS) {
    return times(in[i * M1 + j], turn(first[i] + first[N + i] * f_first[j], 1.0f / M1));
}
__device__ inline float2 resample(int i, int j, ARRAYS) {
    float2 sum = make_float2(0, 0);
    for (int k = 0; k < 4; ++k) {
        const float2 term = times(in[pulses[k * X + i] * M1 + j], cubic[k * X + i]);
        sum.x += term.x, sum.y += term.y;
    }
    return sum;
}
__device__ inline float2 presum(int i, int j, ARRAYS) {
    return times(in[i * X + bins[j]], make_float2(1.0f / L, 0));
}
__device__ inline float2 scale_chirps(int i, int j, ARRAYS) {
    if (i >= W) return make_float2(0, 0);
    return times(in[i * X + bins[j]], screen(scaling, L, j, wide[i], 1.0f / M2));
}
__device__ inline float2 compress_range(int i, int j, ARRAYS) {
    const double u = stretch[i] * f[j];
    const float window = float(alpha) + float(1 - alpha) * __cosf(6.2831853f * float(u));
    return times(in[i * M2 + j], screen(compression, L, i, f[j], fabs(u) <= 0.5 ? window : 0));
}
__device__ inline float2 residual_phase(int i, int j, ARRAYS) {
    return times(in[i * M2 + j], screen(residual, L, i, wide[j], 1.0f / L));
}
__device__ inline float2 second_order(int i, int j, ARRAYS) {
    const double e = motion(line, swath, j + 1, i);
    const double slope = (motion(line, swath, j + 2, i) - motion(line, swath, j, i)) * per_step[j];
    const double u = i + (W - M) / 2 + (e + swath[M + i] * slope) * (1 / dr);
    const double base = floor(u);
    const float t = float(u - base - 0.5);
    float2 sum = make_float2(0, 0);
#pragma unroll
    for (int tap = 0; tap < 16; ++tap) {
        const int m = int(base) + tap - 7;
        float w = polynomials[tap][0];
#pragma unroll
        for (int p = 1; p < $terms; ++p) w = w * t + polynomials[tap][p];
        const float2 value = m >= 0 && m < W ? in[m * L + j] : make_float2(0, 0);
        sum.x += w * value.x, sum.y += w * value.y;
    }
    return times(sum, turn(2 / lam * e, 1));
}
__device__ inline float2 compress_azimuth(int i, int j, ARRAYS) {
    return times(in[i * L + j], screen(azimuth, L, j, offset[i], weight[j] * (1.0f / L)));
}
__device__ inline float2 as_it_is(int i, int j, ARRAYS) { return in[i * L + j]; }
__device__ inline float2 as_presummed(int i, int j, ARRAYS) { return in[i * L + j]; }

// Blocks of 32 by 8 threads take 32 by 32 values. All are read before any is written.
#define PASS(step, rows, columns, transposes) \\
extern "C" __global__ void run_##step(float2* out, ARRAYS) { \\
    const int i = blockIdx.y * 32, j = blockIdx.x * 32, x = threadIdx.x, y = threadIdx.y; \\
    float2 values[4]; \\
    values[0] = step(i + y, j + x, GIVEN), values[1] = step(i + y + 8, j + x, GIVEN); \\
    values[2] = step(i + y + 16, j + x, GIVEN), values[3] = step(i + y + 24, j + x, GIVEN); \\
    if (transposes) { \\
        __shared__ float2 tile[32][33]; \\
        for (int k = 0; k < 4; ++k) tile[y + 8 * k][x] = values[k]; \\
        __syncthreads(); \\
        for (int k = 0; k < 4; ++k) out[(j + y + 8 * k) * rows + i + x] = tile[x][y + 8 * k]; \\
    } else { \\
        for (int k = 0; k < 4; ++k) out[(i + y + 8 * k) * columns + j + x] = values[k]; \\
    } \\
}
"""
_ARRAYS = """f_first f offset wide first pulses cubic bins scaling compression stretch residual
    azimuth weight line per_step swath"""


def with_cupy(echoes: Any, g: SimpleNamespace) -> tuple[Any, Any]:
    """cuFFT along rows only, unscaled and in place, with one kernel between two transforms.

    The echoes already lie in padded rows, as an upload can leave them.
    """
    import cupy
    from cupy.cuda import cufft

    (N, M), L, X, W = echoes.shape, len(g.bins), g.pulses.shape[1], len(g.wide)
    M1, M2, lines = len(g.f_first), len(g.f), g.numbers[-1]
    passes = {
        "first_order": (N, M1, 0),
        "resample": (X, W, 1),
        "presum": (W, L, 0),
        "as_presummed": (W, L, 1),
        "scale_chirps": (M2, L, 1),
        "compress_range": (L, M2, 0),
        "residual_phase": (L, W, 1),
        "second_order": (M, L, 0),
        "compress_azimuth": (M, L, 0),
        "as_it_is": (M, lines, 1),
    }
    numbers = dict(zip(("alpha", "dr", "lam"), map(float, g.numbers), strict=False))
    polynomials = ", ".join(f"{c:.9e}f" for c in tap_polynomials().ravel())
    code = Template(_CUDA).substitute(
        numbers, N=N, M=M, L=L, X=X, W=W, M1=M1, M2=M2, terms=DEGREE + 1, polynomials=polynomials
    )
    code += "".join(f"PASS({name}, {r}, {c}, {t})\n" for name, (r, c, t) in passes.items())
    module = cupy.RawModule(code=code, options=("--std=c++17",))
    kernels = {name: module.get_function(f"run_{name}") for name in passes}
    arrays = [cupy.asarray(np.ascontiguousarray(getattr(g, name))) for name in _ARRAYS.split()]
    given = cupy.asarray(np.pad(echoes, ((0, 0), (0, M1 - M))))
    a, b = cupy.empty_like(given), cupy.empty((W, X), np.complex64)
    c, d = cupy.empty(L * M2, np.complex64), cupy.empty(L * M2, np.complex64)
    pulse_rows, pulse_columns, rows, wide_columns, columns = (
        cufft.Plan1d(length, cufft.CUFFT_C2C, count)
        for count, length in ((N, M1), (W, X), (L, M2), (W, L), (M, L))
    )
    forward, inverse = cufft.CUFFT_FORWARD, cufft.CUFFT_INVERSE

    def run(name: str, source: Any, out: Any, plan: Any = None, direction: int = 0) -> None:
        height, width, _ = passes[name]
        kernels[name]((width // 32, height // 32), (32, 8), (out, source, *arrays))
        if plan is not None:
            plan.fft(out, out, direction)

    def spectrum() -> None:
        pulse_rows.fft(given, a, forward)
        run("first_order", a, a, pulse_rows, inverse)
        run("resample", a, b, pulse_columns, forward)

    def finish(name: str) -> Any:
        run(name, c, d)
        cupy.cuda.runtime.deviceSynchronize()
        width, height, _ = passes[name]
        return d[: height * width].reshape(height, width)

    def preprocess() -> Any:
        spectrum()
        run("presum", b, c, wide_columns, inverse)
        return finish("as_presummed")

    def whole() -> Any:
        spectrum()
        run("scale_chirps", b, c, rows, forward)
        run("compress_range", c, c, rows, inverse)
        run("residual_phase", c, d, wide_columns, inverse)
        run("second_order", d, c, columns, forward)
        run("compress_azimuth", c, c, columns, inverse)
        return finish("as_it_is")

    return preprocess, whole


def measure(peer: Any, folder: str) -> timing.Results:
    """Both times, and the errors in dB against the arrays that gna left in the folder."""
    path = Path(folder)
    radar = SimpleNamespace(**json.loads((path / "radar.json").read_text()))
    echoes, results = np.load(path / "echoes.npy"), {}
    pad = SimpleNamespace(**json.loads((path / "padding.json").read_text()))
    g = vectors(radar, pad, np.load(path / "track.npy"), echoes.shape[1])
    for name, work in zip(("presummed", "image"), peer(echoes, g), strict=True):
        found, ours = work(), np.load(path / f"{name}.npy")
        difference = (found.get() if hasattr(found, "get") else np.asarray(found)) - ours
        error = (
            np.square(abs(difference), dtype=float).sum() / np.square(abs(ours), dtype=float).sum()
        )
        results[f"{name}_error"] = float(10 * np.log10(error))
        results[name] = timing.median_time(lambda _, work=work: work(), budget=0.2)
    return results


def upload(size: str) -> timing.Results:
    import cupy
    import cupyx

    host, device = cupyx.empty_pinned(int(size), np.uint8), cupy.empty(int(size), np.uint8)
    host[:] = 1
    return {
        "seconds": timing.median_time(
            lambda _: (device.set(host), cupy.cuda.runtime.deviceSynchronize())
        )
    }


if __name__ == "__main__":
    timing.serve(
        {
            "NumPy": lambda folder: measure(with_numpy, folder),
            "JAX": lambda folder: measure(with_jax, folder),
            "CuPy": lambda folder: measure(with_cupy, folder),
            "upload": upload,
        }
    )
