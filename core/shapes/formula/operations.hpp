#pragma once

#include <cmath>
#include <cstdint>

/// Every elementwise operation: its name, operands, rough cost in additions, and its value as an
/// expression in a, b, c and the type T that is valid in both C++ and CUDA.
/// A comparison gives 1 or 0. `minimum` and `maximum` pass a NaN on.
#define GNA_OPERATIONS(X)                       \
    X(add, 2, 1, (a + b))                       \
    X(subtract, 2, 1, (a - b))                  \
    X(multiply, 2, 1, (a * b))                  \
    X(divide, 2, 4, (a / b))                    \
    X(negate, 1, 1, (-a))                       \
    X(power, 2, 40, pow(a, b))                  \
    X(abs, 1, 1, fabs(a))                       \
    X(sqrt, 1, 6, sqrt(a))                      \
    X(exp, 1, 15, exp(a))                       \
    X(log, 1, 15, log(a))                       \
    X(sin, 1, 15, sin(a))                       \
    X(cos, 1, 15, cos(a))                       \
    X(asin, 1, 20, asin(a))                     \
    X(acos, 1, 20, acos(a))                     \
    X(atan2, 2, 30, atan2(a, b))                \
    X(tanh, 1, 20, tanh(a))                     \
    X(log1p, 1, 20, log1p(a))                   \
    X(expm1, 1, 20, expm1(a))                   \
    X(floor, 1, 1, floor(a))                    \
    X(fmod, 2, 30, fmod(a, b))                  \
    X(erfc, 1, 20, erfc(a))                     \
    X(erf, 1, 20, erf(a))                       \
    X(log_gamma, 1, 100, lgamma(a))             \
    X(minimum, 2, 1, (a < b || a != a ? a : b)) \
    X(maximum, 2, 1, (a > b || a != a ? a : b)) \
    X(less, 2, 1, (a < b ? T(1) : T(0)))        \
    X(less_equal, 2, 1, (a <= b ? T(1) : T(0))) \
    X(equal, 2, 1, (a == b ? T(1) : T(0)))      \
    X(where, 3, 1, (a != T(0) ? b : c))         \
    X(multiply_add, 3, 1, (a * b + c))

namespace gna {

enum class Op : std::uint8_t {
#define GNA_ENUMERATE(name, operands, cost, value) name,
    GNA_OPERATIONS(GNA_ENUMERATE)
#undef GNA_ENUMERATE
        number,
    input,
    table,   ///< an input that is looked up along one axis, by the two below
    gather,  ///< table[b], or 0 where b is out of range
    search,  ///< the segment of an increasing table that holds b; the outer two go on for ever
};

struct OperationInfo {
    const char* name;
    int operands;
    int cost;
    const char* code;
};

inline const OperationInfo& info(Op op) {
    static constexpr OperationInfo table[] = {
#define GNA_DESCRIBE(name, operands, cost, value) {#name, operands, cost, #value},
        GNA_OPERATIONS(GNA_DESCRIBE)
#undef GNA_DESCRIBE
            {"number", 0, 0, ""},
        {"input", 0, 0, ""},
        {"table", 0, 0, ""},
        {"gather", 2, 4, ""},
        {"search", 2, 40, ""},
    };
    return table[static_cast<int>(op)];
}

template <Op op, class T>
T compute([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) {
    using namespace std;
#define GNA_COMPUTE(name, operands, cost, value) \
    if constexpr (op == Op::name) return value;
    GNA_OPERATIONS(GNA_COMPUTE)
#undef GNA_COMPUTE
}

}  // namespace gna
