#include "core/shapes/cpu/vector_math.hpp"

#include <cmath>
#include <cstring>

#define GNA_UNROLL _Pragma("GCC unroll 8")
#include "core/shapes/formula/sine.device.hpp"

namespace gna::vector_math {
namespace {

template <bool cosine, class T>
void waves(Index n, T* __restrict out, const T* __restrict x) {
    using Bits = typename sine::Constants<T>::Bits;
    constexpr T limit = sine::Constants<T>::limit;
    Bits far = 0;
    for (Index i = 0; i < n; ++i) {
        out[i] = sine::near<cosine>(x[i]);
        far |= std::fabs(x[i]) > limit ? ~Bits(0) : Bits(0);
    }
    for (Index i = 0; far && i < n; ++i) {
        if (std::fabs(x[i]) > limit) out[i] = cosine ? std::cos(x[i]) : std::sin(x[i]);
    }
}

}  // namespace

template <class T>
void sin(Index n, T* out, const T* x) {
    waves<false>(n, out, x);
}

template <class T>
void cos(Index n, T* out, const T* x) {
    waves<true>(n, out, x);
}

template void sin(Index, float*, const float*);
template void sin(Index, double*, const double*);
template void cos(Index, float*, const float*);
template void cos(Index, double*, const double*);

}  // namespace gna::vector_math
