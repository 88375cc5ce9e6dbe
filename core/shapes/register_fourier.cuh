// Fourier transforms of a power of two in float32, with 16 samples in each thread's registers.

namespace gna {

/// Swapping the parts before and after makes the forward transform the inverse.
__forceinline__ Sample<float> swapped(Sample<float> z) { return {z.im, z.re}; }

/// exp(i pi x)
__forceinline__ Sample<float> half_turns(float x) {
    Sample<float> z;
    sincospif(x, &z.im, &z.re);
    return z;
}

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
/// after. Several lines may lie `abreast` in shared memory, and then share a table of the `roots`
/// of unity. `done` is the product of the radices so far.
template <int length, int abreast = 1, int done = 1>
__forceinline__ void transform(Sample<float> (&x)[16], Sample<float>* shared, int thread,
                               const Sample<float>* roots = nullptr) {
    constexpr int threads = length / 16, radix = length / done < 16 ? length / done : 16;
    constexpr int step = 16 / radix;
#pragma unroll
    for (int b = 0; b < step; ++b) {
        if constexpr (done > 1 && abreast > 1) {
            const int root = (thread + b * threads) % done * (length / (done * radix));
#pragma unroll
            for (int r = 1; r < radix; ++r) x[b + r * step] = x[b + r * step] * roots[r * root];
        } else if constexpr (done > 1) {
            // Each power is a product of at most four that were computed exactly or squared once.
            const float angle = (thread + b * threads) % done * (-2.0f / (done * radix));
            Sample<float> powers[radix];
#pragma unroll
            for (int r = 1; r < radix; ++r) {
                if (r == 1 || r == 4) {
                    powers[r] = half_turns(r * angle);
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
        // Of a single line, one entry in 17 stays empty, against conflicts of banks.
        const auto padded = [](int i) { return abreast == 1 ? i + i / 16 : i * abreast; };
        Sample<float>* written = shared + padded(thread / done * done * 16 + thread % done);
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 16; ++j) written[padded(j * done)] = x[j];
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 16; ++j) x[j] = shared[padded(thread) + padded(j * threads)];
        transform<length, abreast, done * radix>(x, shared, thread, roots);
    }
}

}  // namespace gna
