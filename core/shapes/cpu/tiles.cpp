#include "core/shapes/cpu/tiles.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "core/shapes/cpu/vector_math.hpp"
#include "core/shapes/machine.hpp"
#include "core/shapes/matrices/vectors.hpp"

namespace gna::vectorised {

using namespace std;

// glibc's vector functions, which its own header offers only under -ffast-math. The build lists
// those that it found, and they hide the scalar ones.
#define GNA_DECLARE(T, name, symbol, ...)                                   \
    _Pragma("omp declare simd notinbranch") __attribute__((const, nothrow)) \
    T name(__VA_ARGS__) __asm__(symbol);
#define GNA_VECTOR_v(name) \
    GNA_DECLARE(double, name, #name, double) GNA_DECLARE(float, name, #name "f", float)
#define GNA_VECTOR_vv(name)                          \
    GNA_DECLARE(double, name, #name, double, double) \
    GNA_DECLARE(float, name, #name "f", float, float)
#include "core/shapes/cpu/vector_functions.inc"

template <Op op, class T>
T compute([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
#define GNA_COMPUTE(name, operands, cost, value) \
    if constexpr (op == Op::name) return value;
    GNA_OPERATIONS(GNA_COMPUTE)
#undef GNA_COMPUTE
}

}  // namespace gna::vectorised

namespace gna {
namespace {

using Pointers = void* const*;

template <bool number, class T>
T at(const T* values, T first, Index i) {
    return number ? first : values[i];
}

template <class T, Op op, unsigned numbers>
void run_operation(const TileInstruction& instruction, Pointers pointers, Index n) {
    T* __restrict out = static_cast<T*>(pointers[instruction.out]);
    const T* __restrict a = static_cast<const T*>(pointers[instruction.a]);
    const T* __restrict b = static_cast<const T*>(pointers[instruction.b]);
    const T* __restrict c = static_cast<const T*>(pointers[instruction.c]);
    if constexpr (op == Op::sin) {
        vector_math::sin(n, out, a);
    } else if constexpr (op == Op::cos) {
        vector_math::cos(n, out, a);
    } else if constexpr (op == Op::exp) {
        vector_math::exp(n, out, a);
    } else if constexpr (op == Op::log) {
        vector_math::log(n, out, a);
    } else {
        const T a0 = *a;
        const T b0 = *b;
        const T c0 = *c;
#pragma GCC unroll 4
        for (Index i = 0; i < n; ++i) {
            out[i] = vectorised::compute<op, T>(at<(numbers & 1) != 0>(a, a0, i),
                                                at<(numbers & 2) != 0>(b, b0, i),
                                                at<(numbers & 4) != 0>(c, c0, i));
        }
    }
}

template <TileInstruction::Routine routine>
void run_widely(const TileInstruction& instruction, Pointers pointers, Index n) {
    with_widest_vectors(n >= machine::tiles::wide_elements,
                        [&](auto /*lanes*/) { routine(instruction, pointers, n); });
}

/// One routine for each choice of operands that are numbers, but for all of them.
template <class T, Op op, int operands>
TileInstruction::Routine pick_operation(unsigned numbers) {
    constexpr unsigned choices = (1U << operands) - 1;
    constexpr auto routines = []<unsigned... mask>(std::integer_sequence<unsigned, mask...>) {
        return std::array<TileInstruction::Routine, choices>{
            run_widely<run_operation<T, op, mask>>...};
    }
    (std::make_integer_sequence<unsigned, choices>());
    return routines[numbers % choices];
}

template <class T, class From>
void copy_tile(Index n, T* __restrict out, const From* __restrict a, Index stride) {
    if (stride == 1) {
        for (Index i = 0; i < n; ++i) out[i] = static_cast<T>(a[i]);
    } else {
        for (Index i = 0; i < n; ++i) out[i] = static_cast<T>(a[i * stride]);
    }
}

template <class T, class From>
void run_load(const TileInstruction& instruction, Pointers pointers, Index n) {
    copy_tile(n, static_cast<T*>(pointers[instruction.out]),
              static_cast<const From*>(pointers[instruction.a]), instruction.stride);
}

/// `found(i, offset)` for each key that lies within the indexed axis, and `missing(i)` for the
/// others. Keys are checked and converted a block at a time, which vector instructions can do.
template <class T, class Found, class Missing>
void each_key(const TileInstruction& instruction, const T* keys, Index n, Found found,
              Missing missing) {
    constexpr Index block = 256;
    const auto extent = static_cast<T>(instruction.extent);
    const Index stride = instruction.stride;
    const Index pitch = instruction.index_stride;
    const bool plain = stride == 0 && pitch == 1;
    const bool narrow = instruction.extent < Index(1) << std::numeric_limits<float>::digits;
    const int last = narrow ? static_cast<int>(instruction.extent) - 1 : 0;
    std::array<int, block> entries;
    for (Index start = 0; start < n; start += block) {
        const Index count = std::min(block, n - start);
        int signs = narrow ? 0 : -1;
        for (Index k = 0; narrow && k < count; ++k) {
            const T key = keys[start + k];
            const T floored = std::floor(std::min(extent, std::max(T(-1), key)));
            entries[k] = static_cast<int>(floored);
            signs |= entries[k] | (last - entries[k]);
        }
        if (signs >= 0 && plain) {
#pragma GCC unroll 4
            for (Index k = 0; k < count; ++k) found(start + k, entries[k]);
            continue;
        }
        for (Index i = start; i < start + count; ++i) {
            if (signs >= 0) {
                found(i, i * stride + entries[i - start] * pitch);
            } else if (keys[i] >= 0 && keys[i] < extent) {
                found(i, i * stride + static_cast<Index>(keys[i]) * pitch);
            } else {
                missing(i);
            }
        }
    }
}

template <class T, class From>
void run_gather(const TileInstruction& instruction, Pointers pointers, Index n) {
    T* out = static_cast<T*>(pointers[instruction.out]);
    const From* table = static_cast<const From*>(pointers[instruction.a]);
    each_key(
        instruction, static_cast<const T*>(pointers[instruction.b]), n,
        [=](Index i, Index at) { out[i] = static_cast<T>(table[at]); },
        [=](Index i) { out[i] = 0; });
}

/// Many bisections at once: one alone waits for each load, or guesses a branch and is wrong.
template <class T, class From>
void run_search(const TileInstruction& instruction, Pointers pointers, Index n) {
    constexpr Index together = 64;
    const Index stride = instruction.stride;
    const Index pitch = instruction.index_stride;
    for (Index start = 0; start < n; start += together) {
        const From* table = static_cast<const From*>(pointers[instruction.a]) + start * stride;
        const T* keys = static_cast<const T*>(pointers[instruction.b]) + start;
        const Index count = std::min(together, n - start);
        std::array<Index, together> first = {};
        for (Index left = instruction.extent - 1; left > 1; left -= left / 2) {
            const Index half = left / 2;
            for (Index i = 0; i < count; ++i)
                first[i] += half & -Index(table[i * stride + (first[i] + half) * pitch] <= keys[i]);
        }
        std::copy_n(first.begin(), count, static_cast<T*>(pointers[instruction.out]) + start);
    }
}

template <class T, class From>
void run_gather_row(const TileInstruction& instruction, Pointers pointers, Index n) {
    T* __restrict out = static_cast<T*>(pointers[instruction.out]);
    const T key = *static_cast<const T*>(pointers[instruction.b]);
    if (!(key >= 0 && key < static_cast<T>(instruction.extent)))
        return void(std::fill_n(out, n, T(0)));
    copy_tile(n, out,
              static_cast<const From*>(pointers[instruction.a]) +
                  static_cast<Index>(key) * instruction.index_stride,
              instruction.stride);
}

/// With enough partial sums to hide the latency of an addition.
template <class T, class Term>
T sum(Index n, Term term) {
    constexpr Index lanes = 128 / sizeof(T);
    T total = 0;
    Index i = 0;
    if (n >= lanes) {
        T partial[lanes] = {};
        for (; i + lanes <= n; i += lanes) {
#pragma omp simd
            for (Index k = 0; k < lanes; ++k) partial[k] += term(i + k);
        }
#pragma omp simd reduction(+ : total)
        for (Index k = 0; k < lanes; ++k) total += partial[k];
    }
    for (; i < n; ++i) total += term(i);
    return total;
}

enum class Spacing : std::uint8_t { summed, contiguous, strided };
enum class Second : std::uint8_t { none, tile, number };

template <class T, bool add, Spacing spacing, Second second>
void run_store(const TileInstruction& instruction, Pointers pointers, Index n) {
    T* __restrict out = static_cast<T*>(pointers[instruction.out]);
    const T* __restrict a = static_cast<const T*>(pointers[instruction.a]);
    const T* __restrict b = static_cast<const T*>(pointers[instruction.b]);
    const T b0 = *b;
    const auto term = [=](Index i) {
        return second == Second::none ? a[i] : a[i] * at<second == Second::number>(b, b0, i);
    };
    if constexpr (spacing == Spacing::summed) {
        double& total = *static_cast<double*>(pointers[instruction.c]);
        if (!add || static_cast<T>(total) != *out) total = add ? *out : 0;
        total += sum<T>(n, term);
        *out = static_cast<T>(total);
    } else if constexpr (spacing == Spacing::contiguous) {
#pragma omp simd simdlen(128 / sizeof(T))
        for (Index i = 0; i < n; ++i) out[i] = add ? out[i] + term(i) : term(i);
    } else {
        const Index stride = instruction.stride;
        for (Index i = 0; i < n; ++i) out[i * stride] = add ? out[i * stride] + term(i) : term(i);
    }
}

template <class T, Second second>
TileInstruction::Routine pick_store(bool add, Index stride) {
    using enum Spacing;
    if (stride == 0)
        return add ? run_widely<run_store<T, true, summed, second>>
                   : run_widely<run_store<T, false, summed, second>>;
    if (stride == 1) {
        return add ? run_widely<run_store<T, true, contiguous, second>>
                   : run_widely<run_store<T, false, contiguous, second>>;
    }
    return add ? run_store<T, true, strided, second> : run_store<T, false, strided, second>;
}

template <class T>
void run_scatter(const TileInstruction& instruction, Pointers pointers, Index n) {
    T* out = static_cast<T*>(pointers[instruction.out]);
    const T* a = static_cast<const T*>(pointers[instruction.a]);
    each_key(
        instruction, static_cast<const T*>(pointers[instruction.b]), n,
        [=](Index i, Index at) { out[at] += a[i]; }, [](Index /*i*/) {});
}

}  // namespace

template <class T>
TileInstruction::Routine Tiles<T>::operation(Op op, unsigned numbers) {
    switch (op) {
#define GNA_PICK(name, operands, cost, value) \
    case Op::name:                            \
        return pick_operation<T, Op::name, operands>(numbers);
        GNA_OPERATIONS(GNA_PICK)
#undef GNA_PICK
        default:
            return nullptr;
    }
}

template <class T>
TileInstruction::Routine Tiles<T>::load(DType from) {
    return from == DType::float32 ? run_load<T, float> : run_load<T, double>;
}

template <class T>
TileInstruction::Routine Tiles<T>::lookup(Op op, DType table) {
    if (op == Op::gather)
        return table == DType::float32 ? run_gather<T, float> : run_gather<T, double>;
    return table == DType::float32 ? run_search<T, float> : run_search<T, double>;
}

template <class T>
TileInstruction::Routine Tiles<T>::gather_row(DType table) {
    return table == DType::float32 ? run_gather_row<T, float> : run_gather_row<T, double>;
}

template <class T>
TileInstruction::Routine Tiles<T>::store(bool add, Index stride) {
    return pick_store<T, Second::none>(add, stride);
}

template <class T>
TileInstruction::Routine Tiles<T>::store_product(bool add, Index stride, bool b_is_number) {
    return b_is_number ? pick_store<T, Second::number>(add, stride)
                       : pick_store<T, Second::tile>(add, stride);
}

template <class T>
TileInstruction::Routine Tiles<T>::scatter() {
    return run_scatter<T>;
}

template struct Tiles<float>;
template struct Tiles<double>;

}  // namespace gna
