// The four-step FFT (Bailey, J. Supercomputing 4 (1990) 23), on a tile of neighbouring strided
// lines.
//
// Let the length be N = A B, and w_N = exp(-2 pi i / N). With the sample n = b + B a and the bin
// k = c + A d, w_N^(n k) = w_A^(a c) w_N^(b c) w_B^(b d), since w_N^(A B a d) = 1. So
//
//     X[c + A d] = sum_b w_B^(b d) ( w_N^(b c) sum_a w_A^(a c) x[b + B a] ).
//
// The four steps are B transforms of length A, the twiddle factors w_N^(b c), a transposition, and
// A transforms of length B. One kernel *starts* the FFT with the first two, and the next *finishes*
// it; the transposition is only the order in which that reads its rows. In either kernel, `piece`
// is the length of the short transforms and `groups` their number.
//
// The group c ends with the bins c + A d for all d. Those are a group of the next FFT's first step,
// with A and B exchanged, so one kernel can finish an FFT and start another.

namespace gna {

/// The bins k, k + length, ... of a line, for a stage that keeps one of them as its bin k.
template <int count, int length>
struct Aliases {
    using Real = float;

    Sample<float> bins[count];

    Sample<float> operator[](int k) const { return at(k); }
    Sample<float> at(int k) const {
        Sample<float> found = bins[0];
#pragma unroll
        for (int a = 1; a < count; ++a) found = k >= a * length ? bins[a] : found;
        return found;
    }
};

/// The cache drops first what is read only once, and so keeps the scratch memory.
template <long long stride>
struct PassingLine : Line<float, stride> {
    Sample<float> operator[](int k) const {
        const float2 z = __ldcs(reinterpret_cast<const float2*>(this->data + k * stride));
        return {z.x, z.y};
    }
};

/// `finishes` and `starts` are 1 for a forward transform, -1 for an inverse one, and 0 for none.
/// A side whose `inner` is 1 is scratch memory of [tiles][length][tile_width] samples, from the
/// line `first` on.
template <class Pass>
void run_four_step(const Sample<float>* from, Sample<float>* to, long long first, int lines,
                   const Tables* tables) {
    constexpr int piece = Pass::piece, groups = Pass::groups, tile_width = Pass::tile_width;
    constexpr int threads = piece / 16;
    constexpr int together = Pass::threads / threads;  // pieces of a block
    constexpr bool from_scratch = Pass::from_inner == 1, to_scratch = Pass::to_inner == 1;
    constexpr long long from_stride = from_scratch ? tile_width : Pass::from_inner;
    constexpr long long to_stride = to_scratch ? tile_width : Pass::to_inner;

    const unsigned tiles = (lines + tile_width - 1) / tile_width;
    const int place = threadIdx.x % together, thread = threadIdx.x / together;
    const int column = place % tile_width, within = place / tile_width;
    const int group = blockIdx.x / tiles * (together / tile_width) + within;
    const int wanted = blockIdx.x % tiles * tile_width + column;
    const unsigned own = min(wanted, lines - 1);
    const long long line = first + own;
    from += start_of<from_stride>(from_scratch ? own : line, Pass::from_length);
    to += start_of<to_stride>(to_scratch ? own : line, Pass::length);
    // A pass in place writes a group where it read it, so groups are packed and spread in turn.
    const auto row_of = [&](bool packed, int j) {
        return packed ? group * piece + thread + j * threads
                      : group + groups * thread + j * (groups * threads);
    };

    // The lines share these. A transform has a barrier before it reads any.
    extern __shared__ Sample<float> exchange[];
    __shared__ Sample<float> roots[piece], twiddles[together / tile_width][piece + 1];
    if (threadIdx.x < piece) roots[threadIdx.x] = exp_i_pi(threadIdx.x * (-2.0f / piece));
    if constexpr (Pass::starts) {
        const int k = thread + column * threads;
        twiddles[within][k] = exp_i_pi(group * k * (-2.0f / Pass::length));
    }

    constexpr int aliases = Pass::aliases;
    constexpr bool crops = Pass::finishes && aliases == 1 && Pass::length < Pass::from_length;
    constexpr int kept = 16 / aliases;
    Sample<float> x[16];
    if constexpr (Pass::finishes) {
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = from[row_of(Pass::packed, j) * from_stride];
        transform<piece, together>(x, exchange + place, thread, roots);
        if constexpr (!Pass::starts)  // all threads have read their rows, for the last time
            intrinsic::discard(from - own % tile_width +
                               row_of(Pass::packed, column) * from_stride);
#pragma unroll
        for (int j = 0; j < kept; ++j) {
            Aliases<aliases, Pass::length> in;
#pragma unroll
            for (int a = 0; a < aliases; ++a)
                in.bins[a] = Pass::finishes < 0 ? swapped(x[j + a * kept]) : x[j + a * kept];
            const int k = crops ? min(row_of(false, j), Pass::length - 1) : row_of(false, j);
            x[j] = Pass::value(tables, in, line, k);
        }
    } else {
        const PassingLine<from_stride> in{{from, Pass::from_length}};
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = Pass::value(tables, in, line, row_of(false, j));
    }
    if constexpr (Pass::starts) {
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = Pass::starts < 0 ? swapped(x[j]) : x[j];
        transform<piece, together>(x, exchange + place, thread, roots);
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = x[j] * twiddles[within][thread + j * threads];
    }
    if (wanted >= lines) return;
#pragma unroll
    for (int j = 0; j < kept; ++j) {
        if (crops && row_of(false, j) >= Pass::length) break;
        Sample<float>* target = to + row_of(Pass::packed && Pass::starts, j) * to_stride;
        if constexpr (to_scratch) {
            *target = x[j];
        } else {
            __stcs(reinterpret_cast<float2*>(target), {x[j].re, x[j].im});
        }
    }
}

}  // namespace gna
