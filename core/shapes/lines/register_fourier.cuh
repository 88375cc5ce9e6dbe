// Fourier transforms in float32, with 16 samples in each thread's registers. A length is a power
// of two from 16 on, times an odd number up to 15.
//
// The order is Stockham's, which needs no bit reversal. With w_N = exp(-2 pi i / N), suppose that
// the array holds N / D transforms of length D, each in one stretch: that of the samples q + (N /
// D) m is Y_q. A stage of radix R joins R of them into one of length D R. For p < N / (D R), k < D,
// s < R:
//
//     Z_p[k + D s] = sum_r w_R^(r s) ( w_(D R)^(r k) Y_(p + r N / (D R))[k] ).
//
// So butterfly j = p D + k reads the entries j + r N / R, multiplies them by the twiddle factors
// w_(D R)^(r k), takes a transform of length R, and writes the entries p D R + k + s D. D, which
// the code calls `done`, grows from 1 to N. Between stages, the threads exchange through shared
// memory.

namespace gna {

/// Swapping the parts before and after makes the forward transform the inverse.
__forceinline__ Sample<float> swapped(Sample<float> z) { return {z.im, z.re}; }

/// exp(i pi x)
__forceinline__ Sample<float> exp_i_pi(float x) {
    Sample<float> z;
    sincospif(x, &z.im, &z.re);
    return z;
}

/// exp(-2 pi i k / count) for k from 0 up, by Taylor's series while the kernel is compiled.
template <int count>
struct Roots {
    Sample<float> of[count] = {};

    constexpr Roots() {
        for (int k = 0; k < count; ++k) {
            const double angle = -6.283185307179586 * k / count;
            double sums[2] = {}, term = 1;
            for (int n = 0; n < 50; term *= angle / ++n) sums[n % 2] += n % 4 < 2 ? term : -term;
            of[k] = {float(sums[0]), float(sums[1])};
        }
    }
};

/// The forward transform of `radix` values in registers, `stride` apart, in natural order.
template <int radix, int stride>
__forceinline__ void butterfly(Sample<float>* x) {
    constexpr Roots<radix> roots;
    Sample<float> joined[radix];
    if constexpr (radix % 2 == 0) {
        butterfly<radix / 2, 2 * stride>(x);
        butterfly<radix / 2, 2 * stride>(x + stride);
#pragma unroll
        for (int k = 0; k < radix / 2; ++k) {
            Sample<float> odd = x[(2 * k + 1) * stride];
            if (4 * k == radix) odd = {odd.im, -odd.re};
            if (4 * k % radix) odd = odd * roots.of[k];
            joined[k] = x[2 * k * stride] + odd;
            joined[k + radix / 2] = x[2 * k * stride] - odd;
        }
    } else {
        // The samples n and -n share a cosine and a sine, and so do the bins k and -k.
        joined[0] = x[0];
#pragma unroll
        for (int n = 1; 2 * n < radix; ++n) {
            const Sample<float> a = x[n * stride], b = x[(radix - n) * stride];
            x[n * stride] = a + b;
            x[(radix - n) * stride] = a - b;
            joined[0] = joined[0] + x[n * stride];
        }
#pragma unroll
        for (int k = 1; 2 * k < radix; ++k) {
            Sample<float> even = x[0] + x[stride] * roots.of[k].re;
            Sample<float> odd = x[(radix - 1) * stride] * roots.of[k].im;
#pragma unroll
            for (int n = 2; 2 * n < radix; ++n) {
                even = even + x[n * stride] * roots.of[n * k % radix].re;
                odd = odd + x[(radix - n) * stride] * roots.of[n * k % radix].im;
            }
            joined[k] = {even.re - odd.im, even.im + odd.re};
            joined[radix - k] = {even.re + odd.im, even.im - odd.re};
        }
    }
#pragma unroll
    for (int k = 0; k < radix; ++k) x[k * stride] = joined[k];
}

/// Butterfly `number` of a stage of Stockham's transform, after stages whose radices make `done`.
template <int length, int done, int radix, int stride, bool has_roots>
__forceinline__ void twiddled_butterfly(Sample<float>* x, int number, const Sample<float>* roots) {
    if constexpr (done > 1 && has_roots) {
        const int root = number % done * (length / (done * radix));
#pragma unroll
        for (int r = 1; r < radix; ++r) x[r * stride] = x[r * stride] * roots[r * root];
    } else if constexpr (done > 1) {
        // Each power is a product of at most four that were computed exactly or squared once.
        const float angle = number % done * (-2.0f / (done * radix));
        Sample<float> powers[radix];
#pragma unroll
        for (int r = 1; r < radix; ++r) {
            if (r == 1 || r == 4) {
                powers[r] = exp_i_pi(r * angle);
            } else {
                const int part = r & (r - 1) ? r & -r : r / 2;
                powers[r] = powers[part] * powers[r - part];
            }
            x[r * stride] = x[r * stride] * powers[r];
        }
    }
    butterfly<radix, stride>(x);
}

/// Stockham's transform of a line whose sample `thread + j * length / 16` is in `x[j]`, before and
/// after. `tile_width` lines may lie side by side in shared memory, and then share a table of the
/// `roots` of unity. `done` is the product of the radices so far.
template <int length, int tile_width = 1, int done = 1>
__forceinline__ void transform(Sample<float> (&x)[16], Sample<float>* shared, int thread,
                               const Sample<float>* roots = nullptr) {
    constexpr int threads = length / 16, left = length / done;
    // Of a single line, one entry in 17 stays empty, against conflicts of banks.
    const auto padded = [](int i) { return tile_width == 1 ? i + i / 16 : i * tile_width; };
    // The second term is a constant wherever the threads are a multiple of 16.
    const auto own = [&](int j) {
        return threads % 16 ? padded(thread + j * threads) : padded(thread) + padded(j * threads);
    };
    if constexpr (left < 16 && 16 % left) {
        // This radix does not divide a thread's samples, so the last stage works in shared memory.
#pragma unroll
        for (int b = 0; b < (16 + left - 1) / left; ++b) {
            const int number = thread + b * threads;
            if ((b + 1) * threads > done && number >= done) break;
            Sample<float>* column = shared + padded(number);
            Sample<float> values[left];
#pragma unroll
            for (int r = 0; r < left; ++r) values[r] = column[padded(r * done)];
            twiddled_butterfly<length, done, left, 1, (tile_width > 1)>(values, number, roots);
#pragma unroll
            for (int r = 0; r < left; ++r) column[padded(r * done)] = values[r];
        }
        __syncthreads();
    }
    if constexpr (done > 1) {
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = shared[own(j)];
    }
    if constexpr (left >= 16 || 16 % left == 0) {
        constexpr int twos = left & -left, radix = twos < 16 ? twos : 16, stride = 16 / radix;
#pragma unroll
        for (int b = 0; b < stride; ++b) {
            twiddled_butterfly<length, done, radix, stride, (tile_width > 1)>(
                x + b, thread + b * threads, roots);
        }
        if constexpr (length == 16) __syncthreads();  // every transform has a barrier
        if constexpr (left > radix) {
            __syncthreads();
#pragma unroll
            for (int b = 0; b < stride; ++b) {
                const int number = thread + b * threads;
                Sample<float>* written =
                    shared + padded(number / done * done * radix + number % done);
#pragma unroll
                for (int r = 0; r < radix; ++r) written[padded(r * done)] = x[b + r * stride];
            }
            __syncthreads();
            transform<length, tile_width, done * radix>(x, shared, thread, roots);
        }
    }
}

}  // namespace gna
