// The kernels of a `Lines` node. `Pass` is a struct of sizes and of the functors' calls.

namespace gna {

/// Of a line in an array of [..][length][inner] samples.
template <long long inner>
long long start_of(long long line, int length) {
    return line / inner * length * inner + line % inner;
}

/// Gathers and scales. `from_inner` and `to_inner` are 1 on a side whose lines lie end to end, and
/// such a side starts at the line `first`.
template <class Pass, class T>
void run_segment(const Sample<T>* from, Sample<T>* to, long long first, int lines,
                 const Tables* tables) {
    constexpr int each = 8;
    constexpr bool from_strided = Pass::from_inner > 1, to_strided = Pass::to_inner > 1;
    const auto value_at = [&](int line, int k) {
        const Line<T, Pass::from_inner> in{
            from +
                start_of<Pass::from_inner>(from_strided ? first + line : line, Pass::from_length),
            Pass::from_length};
        return Pass::value(tables, in, first + line, k);
    };
    const auto place_of = [](unsigned k) {
        return k % Pass::phases * (Pass::length / Pass::phases) + k / Pass::phases;
    };
    Sample<T> values[each];

    if constexpr (!from_strided && !to_strided) {
        const unsigned start = blockIdx.x * Pass::samples_a_block;
        const unsigned end = min(start + Pass::samples_a_block, 1U * lines * Pass::length);
#pragma unroll
        for (int j = 0; j < each; ++j) {
            const unsigned i = min(start + threadIdx.x + j * Pass::threads, end - 1);
            values[j] = value_at(i / Pass::length, i % Pass::length);
        }
        __syncthreads();  // it may write over what it has read
#pragma unroll
        for (int j = 0; j < each; ++j) {
            const unsigned i = start + threadIdx.x + j * Pass::threads, k = i % Pass::length;
            if (i < end) to[i - k + place_of(k)] = values[j];
        }
    } else {
        // A tile of 32 lines by 64 samples. A warp lies along whichever is contiguous.
        const int groups = (lines + 31) / 32;
        const int line0 = blockIdx.x % groups * 32, k0 = blockIdx.x / groups * 64;
        const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
        const auto line_of = [&](bool strided, int j) { return strided ? lane : warp * 4 + j / 2; };
        const auto k_of = [&](bool strided, int j) {
            return strided ? warp * each + j : lane + j % 2 * 32;
        };
#pragma unroll
        for (int j = 0; j < each; ++j) {
            values[j] = value_at(min(line0 + line_of(from_strided, j), lines - 1),
                                 min(k0 + k_of(from_strided, j), Pass::length - 1));
        }
        if constexpr (from_strided != to_strided) {
            __shared__ Sample<T> tile[32][65];
#pragma unroll
            for (int j = 0; j < each; ++j)
                tile[line_of(from_strided, j)][k_of(from_strided, j)] = values[j];
            __syncthreads();
#pragma unroll
            for (int j = 0; j < each; ++j)
                values[j] = tile[line_of(to_strided, j)][k_of(to_strided, j)];
        }
#pragma unroll
        for (int j = 0; j < each; ++j) {
            const int line = line0 + line_of(to_strided, j), k = k0 + k_of(to_strided, j);
            if (line >= lines || k >= Pass::length) continue;
            to[start_of<Pass::to_inner>(to_strided ? first + line : line, Pass::length) +
               place_of(k) * Pass::to_inner] = values[j];
        }
    }
}

/// The bins of a line's transform, from the transforms of its `phases` pieces. The tables are those
/// of `WeightedNeighbours<1>`.
template <int phases>
struct SumOfPhases {
    template <class In, class T = typename In::Real>
    static Sample<T> gather(const Tables& tables, const In& in, int /*line*/, int k) {
        const Sample<T> delay = turn<T>(tables(0, k) * (-1.0 / in.length));
        Sample<T> sum = in[k + (phases - 1) * (in.length / phases)];
#pragma unroll
        for (int p = phases - 2; p >= 0; --p) sum = sum * delay + in[k + p * (in.length / phases)];
        return sum * tables.as<Sample<T>>(1)[k];
    }
};

/// The forward transform of `radix` values in registers, `step` apart, in natural order.
template <int radix, int step>
__forceinline__ void butterfly(Sample<float>* x) {
    if constexpr (radix > 1) {
        constexpr float cosine[] = {1, 0.92387953251f, 0.70710678119f, 0.38268343237f, 0};
        butterfly<radix / 2, 2 * step>(x);
        butterfly<radix / 2, 2 * step>(x + step);
        Sample<float> joined[radix];
#pragma unroll
        for (int k = 0; k < radix / 2; ++k) {
            const int angle = k * 16 / radix;  // in sixteenths of a turn
            Sample<float> odd = x[(2 * k + 1) * step];
            if (angle % 4) odd = odd * Sample<float>{cosine[angle % 4], -cosine[4 - angle % 4]};
            if (angle >= 4) odd = {odd.im, -odd.re};
            joined[k] = x[2 * k * step] + odd;
            joined[k + radix / 2] = x[2 * k * step] - odd;
        }
#pragma unroll
        for (int k = 0; k < radix; ++k) x[k * step] = joined[k];
    }
}

/// Stockham's transform of a line whose sample `thread + j * length / 16` is in `x[j]`, before and
/// after. `done` is the product of the radices so far.
template <int length, int done = 1>
__forceinline__ void transform(Sample<float> (&x)[16], Sample<float>* shared, int thread) {
    constexpr int threads = length / 16, radix = length / done < 16 ? length / done : 16;
    constexpr int step = 16 / radix;
#pragma unroll
    for (int b = 0; b < step; ++b) {
        if constexpr (done > 1) {
            // Each power is a product of at most four that were computed exactly or squared once.
            const float angle = (thread + b * threads) % done * (-2.0f / (done * radix));
            Sample<float> powers[radix];
#pragma unroll
            for (int r = 1; r < radix; ++r) {
                if (r == 1 || r == 4) {
                    sincospif(r * angle, &powers[r].im, &powers[r].re);
                } else {
                    const int part = r & (r - 1) ? r & -r : r / 2;
                    powers[r] = powers[part] * powers[r - part];
                }
                x[b + r * step] = x[b + r * step] * powers[r];
            }
        }
        butterfly<radix, step>(x + b);
    }
    if constexpr (done * radix < length) {
        // One entry in 17 stays empty, against conflicts of banks.
        const auto padded = [](int i) { return i + i / 16; };
        Sample<float>* written = shared + padded(thread / done * done * 16 + thread % done);
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 16; ++j) written[padded(j * done)] = x[j];
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = shared[padded(thread) + padded(j * threads)];
        transform<length, done * radix>(x, shared, thread);
    }
}

/// Scales, transforms, scales, transforms back and scales, with a line in the registers throughout.
template <class Pass>
void run_filter(const Sample<float>* from, Sample<float>* to, long long first, int lines,
                const Tables* tables) {
    extern __shared__ Sample<float> exchange[];
    constexpr int threads = Pass::length / 16, together = Pass::threads / threads;
    const int thread = threadIdx.x % threads, within = threadIdx.x / threads;
    const int wanted = blockIdx.x * together + within, line = min(wanted, lines - 1);
    Sample<float>* shared = exchange + within * threads * 17;
    const long long start = 1LL * line * Pass::length + thread;
    const auto swapped = [](Sample<float> z) { return Sample<float>{z.im, z.re}; };

    Sample<float> x[16];
#pragma unroll
    for (int j = 0; j < 16; ++j)
        x[j] = Pass::before(tables, from[start + j * threads], first + line, thread + j * threads);
    transform<Pass::length>(x, shared, thread);
    // Swapping the parts before and after makes the forward transform the inverse.
#pragma unroll
    for (int j = 0; j < 16; ++j)
        x[j] = swapped(Pass::between(tables, x[j], first + line, thread + j * threads));
    transform<Pass::length>(x, shared, thread);
#pragma unroll
    for (int j = 0; j < 16; ++j)
        x[j] = Pass::after(tables, swapped(x[j]), first + line, thread + j * threads);
    if (wanted >= lines) return;
#pragma unroll
    for (int j = 0; j < 16; ++j) to[start + j * threads] = x[j];
}

}  // namespace gna
