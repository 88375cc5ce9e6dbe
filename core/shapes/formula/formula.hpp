#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/shapes/formula/operations.hpp"

namespace gna {

class Formula;

/// A symbolic scalar: running a C++ function on these records its formula. Branch with `where`.
struct Expr {
    Formula* formula = nullptr;
    int id = -1;

    explicit operator bool() const { return formula != nullptr; }
};

using Exprs = std::vector<Expr>;

struct Instruction {
    Op op = Op::number;
    std::array<int, 3> operands = {-1, -1, -1};  ///< earlier instructions
    int slot = -1;                               ///< of an input or table
    double number = 0;
};

/// Scalar instructions, each after its operands and none twice.
class Formula {
   public:
    Expr input(int slot) { return intern({.op = Op::input, .slot = slot}); }
    Expr table(int slot) { return intern({.op = Op::table, .slot = slot}); }
    Expr number(double value) { return intern({.number = value}); }
    Expr apply(Op op, Expr a, Expr b = {}, Expr c = {});

    const Instruction& operator[](int id) const { return code_[id]; }
    int size() const { return static_cast<int>(code_.size()); }
    std::optional<double> as_number(int id) const;

    /// Which instructions `roots` depend on, themselves included.
    std::vector<bool> needed(const std::vector<int>& roots) const;
    double cost(const std::vector<int>& roots) const;

    /// Copy `roots` from another formula. Where `replace` gives an expression for one of its
    /// instructions, that stands in for it; it is asked only about those that are needed.
    Exprs import(const Formula& from, const std::vector<int>& roots,
                 const std::function<Expr(int id)>& replace = {});

    /// The derivative with respect to an input, or nothing where it is zero throughout.
    Expr derivative(int root, int slot);

   private:
    Expr intern(const Instruction& instruction);
    Expr simplify(Op op, Expr a, Expr b, Expr c);

    std::vector<Instruction> code_;
    std::map<std::tuple<Op, std::array<int, 3>, int, std::uint64_t>, int> known_;
};

std::vector<int> ids(const Exprs& expressions);

#define GNA_UNARY(function, op) \
    inline Expr function(Expr a) { return a.formula->apply(Op::op, a); }
#define GNA_BINARY(function, op)                                                         \
    inline Expr function(Expr a, Expr b) { return a.formula->apply(Op::op, a, b); }      \
    inline Expr function(Expr a, double b) { return function(a, a.formula->number(b)); } \
    inline Expr function(double a, Expr b) { return function(b.formula->number(a), b); }
GNA_UNARY(operator-, negate)
GNA_UNARY(abs, abs)
GNA_UNARY(sqrt, sqrt)
GNA_UNARY(exp, exp)
GNA_UNARY(log, log)
GNA_UNARY(sin, sin)
GNA_UNARY(cos, cos)
GNA_UNARY(asin, asin)
GNA_UNARY(acos, acos)
GNA_UNARY(tanh, tanh)
GNA_UNARY(log1p, log1p)
GNA_UNARY(expm1, expm1)
GNA_UNARY(floor, floor)
GNA_UNARY(erf, erf)
GNA_UNARY(erfc, erfc)
GNA_UNARY(log_gamma, log_gamma)
GNA_BINARY(operator+, add)
GNA_BINARY(operator-, subtract)
GNA_BINARY(operator*, multiply)
GNA_BINARY(operator/, divide)
GNA_BINARY(pow, power)
GNA_BINARY(atan2, atan2)
GNA_BINARY(fmod, fmod)
GNA_BINARY(minimum, minimum)
GNA_BINARY(maximum, maximum)
GNA_BINARY(operator<, less)
GNA_BINARY(operator<=, less_equal)
GNA_BINARY(equal, equal)
#undef GNA_UNARY
#undef GNA_BINARY

inline Expr square(Expr a) { return a * a; }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>(Expr a, double b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr operator>=(Expr a, double b) { return b <= a; }
inline Expr operator>(double a, Expr b) { return b < a; }
inline Expr operator>=(double a, Expr b) { return b <= a; }
inline Expr both(Expr a, Expr b) { return minimum(a, b); }
inline Expr either(Expr a, Expr b) { return maximum(a, b); }

/// `yes` where the condition is not zero, else `no`; either may be a number. The one not chosen
/// may be NaN, and so may its derivative.
template <class Yes, class No>
Expr where(Expr condition, Yes yes, No no) {
    const auto lift = [&](auto value) {
        if constexpr (std::is_same_v<decltype(value), Expr>) {
            return value;
        } else {
            return condition.formula->number(value);
        }
    };
    return condition.formula->apply(Op::where, condition, lift(yes), lift(no));
}

}  // namespace gna
