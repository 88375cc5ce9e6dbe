// The kernels of a `Lines` node. `Pass` is a struct of sizes and of the functors' calls.

namespace gna {

/// Of a line in an array of [..][length][inner] samples.
template <long long inner>
long long start_of(long long line, int length) {
    return line / inner * length * inner + line % inner;
}

/// A line with `pad` zeros at both ends, so that its taps need no checks.
template <class T, int length>
struct PaddedLine {
    using Real = T;
    static constexpr int pad = 16;

    const Sample<T>* data;

    template <int taps>
    auto window(int first) const {
        static_assert(taps <= pad);
        return [near = data + min(max(first, -pad), length)](int tap) { return near[tap]; };
    }
};

/// Gathers and scales. `from_inner` and `to_inner` are 1 on a side whose lines lie end to end, and
/// such a side starts at the line `first`.
template <class Pass, class T>
void run_segment(const Sample<T>* from, Sample<T>* to, long long first, int lines,
                 const Tables* tables) {
    constexpr int each = 8;
    constexpr bool from_strided = Pass::from_inner > 1, to_strided = Pass::to_inner > 1;
    const auto value_at = [&](auto line, int k) {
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
        // Then the compiler sees that all samples share what depends on the line alone.
        constexpr bool one_line = Pass::length % Pass::samples_a_block == 0;
        const unsigned start = blockIdx.x * Pass::samples_a_block;
        const unsigned count =
            one_line ? Pass::samples_a_block
                     : min(1U * Pass::samples_a_block, 1U * lines * Pass::length - start);
        const unsigned end = start + count;
        const auto offset_of = [&](int j) {
            return min(threadIdx.x % Pass::threads + j * Pass::threads, count - 1);
        };
        if constexpr (Pass::padded) {
            constexpr int given = Pass::from_length, held = Pass::samples_a_block / Pass::length;
            using Padded = PaddedLine<T, given>;
            constexpr int pad = Padded::pad;
            constexpr int loads = (held * given + Pass::threads - 1) / Pass::threads;
            __shared__ Sample<T> rows[held][pad + given + pad];
            const auto row_of = [&](int j) { return held == 1 ? 0 : offset_of(j) / Pass::length; };
            const auto k_of = [&](int j) { return offset_of(j) - row_of(j) * Pass::length; };
            const unsigned there = one_line ? given : count / Pass::length * given;
            const auto entry_of = [](int j) {
                return threadIdx.x % Pass::threads + j * Pass::threads;
            };
            Sample<T> loaded[loads];
#pragma unroll
            for (int j = 0; j < loads; ++j)
                loaded[j] = from[blockIdx.x * (held * given) + min(entry_of(j), there - 1)];
            if (const int row = threadIdx.x / pad, k = threadIdx.x % pad; row < held)
                rows[row][k] = rows[row][pad + given + k] = {};
#pragma unroll
            for (int j = 0; j < loads; ++j) {
                const unsigned row = held == 1 ? 0 : entry_of(j) / given;
                if (entry_of(j) < there) rows[row][pad + entry_of(j) - row * given] = loaded[j];
            }
            __syncthreads();
#pragma unroll
            for (int j = 0; j < each; ++j) {
                values[j] = Pass::value(tables, Padded{rows[row_of(j)] + pad},
                                        first + blockIdx.x * held + row_of(j), k_of(j));
            }
        } else {
#pragma unroll
            for (int j = 0; j < each; ++j) {
                const unsigned i = start + offset_of(j);
                values[j] = value_at(i / Pass::length, i % Pass::length);
            }
            __syncthreads();  // it may write over what it has read
        }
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
        const Sample<T> delay = phasor<T>(tables(0, k) * (-1.0 / in.length));
        Sample<T> sum = in[k + (phases - 1) * (in.length / phases)];
#pragma unroll
        for (int p = phases - 2; p >= 0; --p) sum = sum * delay + in[k + p * (in.length / phases)];
        return sum * tables.as<Sample<T>>(1)[k];
    }
};

/// Scales, pads, transforms, scales, transforms back, crops and scales, with a line in the
/// registers throughout.
template <class Pass>
void run_filter(const Sample<float>* from, Sample<float>* to, long long first, int lines,
                const Tables* tables) {
    extern __shared__ Sample<float> exchange[];
    constexpr int length = Pass::filtered, threads = length / 16;
    constexpr int together = Pass::threads / threads;
    const int thread = threadIdx.x % threads, within = threadIdx.x / threads;
    const int wanted = blockIdx.x * together + within, line = min(wanted, lines - 1);
    Sample<float>* shared = exchange + within * threads * 17;
    from += 1LL * line * Pass::from_length;
    to += 1LL * line * Pass::length;

    Sample<float> x[16];
#pragma unroll
    for (int j = 0; j < 16; ++j) {
        const int k = thread + j * threads - Pass::lead_in;
        x[j] = unsigned(k) < Pass::from_length ? Pass::before(tables, from[k], first + line, k)
                                               : Sample<float>{};
    }
    transform<length>(x, shared, thread);
#pragma unroll
    for (int j = 0; j < 16; ++j)
        x[j] = swapped(Pass::between(tables, x[j], first + line, thread + j * threads));
    transform<length>(x, shared, thread);
    if (wanted >= lines) return;
#pragma unroll
    for (int j = 0; j < 16; ++j) {
        const int k = thread + j * threads + Pass::lead_out;
        if (unsigned(k) < Pass::length) to[k] = Pass::after(tables, swapped(x[j]), first + line, k);
    }
}

}  // namespace gna
