#pragma once

// The processor's vector registers. The library is compiled for those of 32 bytes, and some loops
// once more for AVX-512, which is chosen at run time.

namespace gna {

/// Whether the processor has AVX-512, and GNA_AVX512=0 does not forbid it.
bool has_avx512();

/// So many doubles in a vector register, or in several where the processor has no such.
template <int Count>
struct Lanes {
    static constexpr int count = Count;

    // NOLINTBEGIN(modernize-use-using): GCC drops a dependent size from an alias
    typedef double Vector __attribute__((vector_size(8 * Count)));
    typedef double Unaligned __attribute__((vector_size(8 * Count), aligned(8), may_alias));
    // NOLINTEND(modernize-use-using)

    static const Unaligned& at(const double* x) { return *reinterpret_cast<const Unaligned*>(x); }
    static Unaligned& at(double* x) { return *reinterpret_cast<Unaligned*>(x); }

    static double sum(const auto& x) {
        using Half = double __attribute__((vector_size(32)));
        Half y = {x[0], x[1], x[2], x[3]};
        if constexpr (Count == 8) y += Half{x[4], x[5], x[6], x[7]};
        return (y[0] + y[2]) + (y[1] + y[3]);
    }
};

#ifdef __AVX2__
template <class Work>
[[gnu::target("avx512f,avx512dq,avx512vl"), gnu::flatten]] void with_avx512(const Work& work) {
    work(Lanes<8>());
}
#endif

/// Calls `work` with the widest `Lanes`, if it is `worthwhile`. All that `work` calls in its own
/// source file is then compiled for them.
template <class Work>
void with_widest_vectors([[maybe_unused]] bool worthwhile, const Work& work) {
#ifdef __AVX2__
    if (worthwhile && has_avx512()) return with_avx512(work);
#endif
    work(Lanes<4>());
}

}  // namespace gna
