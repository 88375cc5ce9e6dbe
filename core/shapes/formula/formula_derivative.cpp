#include "core/shapes/formula/formula_derivative.hpp"

#include <numbers>

#include "core/graph/errors.hpp"
#include "core/shapes/formula/digamma.hpp"

namespace gna {
namespace {

// In this file a null expression is an exact zero.

Expr plus(Expr a, Expr b) {
    if (a && b) return a + b;
    return a ? a : b;
}
Expr times(Expr change, Expr factor) { return change ? change * factor : change; }
Expr minus(Expr a) { return a ? -a : a; }

Expr choose(Expr condition, Expr yes, Expr no) {
    const Expr zero = condition.formula->number(0);
    return yes || no ? where(condition, yes ? yes : zero, no ? no : zero) : Expr{};
}

// At a = 0 the formulas for the slopes of y = a^b are 0 times infinity, and their limits stand in.
// Those must have the right slopes in turn: the mixed derivative there is 0 for b > 1, and minus
// infinity for b <= 1, which a root supplies.

Expr slope_in_base(Expr a, Expr b) {
    const Expr general = b * pow(a, b - 1);
    const auto at_zero = [&](Expr limit) { return where(equal(a, 0), limit, general); };
    return where(equal(b, 0), at_zero(a.formula->number(0)),
                 where(equal(b, 1), at_zero(1 - sqrt(b - 1)), general));
}

Expr slope_in_exponent(Expr a, Expr b, Expr y) {
    return where(equal(a, 0), where(b > 1, 0, -sqrt(a)), y * log(a));
}

/// The differential of y = op(a, b, c).
Expr differential(Op op, Expr y, const std::array<Expr, 3>& operands,
                  const std::array<Expr, 3>& changes) {
    const auto [a, b, c] = operands;
    const auto [da, db, dc] = changes;
    switch (op) {
        case Op::add:
            return plus(da, db);
        case Op::subtract:
            return plus(da, minus(db));
        case Op::multiply:
            return plus(times(da, b), times(db, a));
        case Op::multiply_add:
            return plus(plus(times(da, b), times(db, a)), dc);
        case Op::divide:
            return plus(da, minus(times(db, y))) / b;
        case Op::negate:
            return -da;
        case Op::power:
            return plus(times(da, slope_in_base(a, b)), times(db, slope_in_exponent(a, b, y)));
        case Op::abs:
            return where(a < 0, -1, 1) * da;
        case Op::sqrt:
            return 0.5 * da / y;
        case Op::exp:
            return da * y;
        case Op::log:
            return da / a;
        case Op::sin:
            return da * cos(a);
        case Op::cos:
            return -(da * sin(a));
        case Op::erf:
            return da * (2 * std::numbers::inv_sqrtpi * exp(-square(a)));
        case Op::erfc:
            return da * (-2 * std::numbers::inv_sqrtpi * exp(-square(a)));
        case Op::log_gamma:
            return da * digamma(a);
        case Op::fmod:
            return plus(da, minus(times(db, floor((a - y) / b + 0.5))));
        case Op::asin:
            return da / sqrt((1 - a) * (1 + a));
        case Op::acos:
            return -da / sqrt((1 - a) * (1 + a));
        case Op::atan2:
            return plus(times(da, b), minus(times(db, a))) / (square(a) + square(b));
        case Op::tanh:
            return da * (1 - square(y));
        case Op::log1p:
            return da / (1 + a);
        case Op::expm1:
            return da * exp(a);
        case Op::minimum:
            return choose(a < b, da, db);
        case Op::maximum:
            return choose(b <= a, da, db);
        case Op::where:
            return choose(a, db, dc);
        case Op::floor:
        case Op::less:
        case Op::less_equal:
        case Op::equal:
            return {};
        default:
            throw WiringError(text("the derivative of ", info(op).name, " is not available."));
    }
}

/// That of an instruction, given the changes of its operands.
Expr differential_at(Formula& formula, int id, const std::array<Expr, 3>& changes) {
    if (!changes[0] && !changes[1] && !changes[2]) return {};
    const Instruction instruction = formula[id];
    std::array<Expr, 3> operands;
    for (int k = 0; k < 3 && instruction.operands[k] >= 0; ++k)
        operands[k] = {&formula, instruction.operands[k]};
    return differential(instruction.op, {&formula, id}, operands, changes);
}

void follow_operands(Formula& formula, int id, Exprs& changes) {
    const std::array<int, 3> operands = formula[id].operands;
    std::array<Expr, 3> given;
    for (int k = 0; k < 3 && operands[k] >= 0; ++k) given[k] = changes[operands[k]];
    if (operands[0] >= 0) changes[id] = differential_at(formula, id, given);
}

}  // namespace

void push_forward(Formula& formula, Exprs& changes) {
    for (int id = 0; id < std::ssize(changes); ++id) follow_operands(formula, id, changes);
}

void pull_back(Formula& formula, Exprs& adjoints, const std::vector<bool>& wanted) {
    const int count = static_cast<int>(adjoints.size());
    std::vector<bool> active(count);
    for (int id = 0; id < count; ++id) {
        active[id] = formula[id].op == Op::input && wanted[formula[id].slot];
        for (const int operand : formula[id].operands)
            active[id] = active[id] || (operand >= 0 && active[operand]);
    }
    // A differential is linear in each change, and a scalar slope is its own transpose.
    for (int id = count - 1; id >= 0; --id) {
        const std::array<int, 3> operands = formula[id].operands;
        for (int k = 0; k < 3 && operands[k] >= 0; ++k) {
            if (!active[operands[k]]) continue;
            std::array<Expr, 3> seed;
            seed[k] = adjoints[id];
            adjoints[operands[k]] = plus(adjoints[operands[k]], differential_at(formula, id, seed));
        }
    }
}

Expr Formula::derivative(int root, int slot) {
    const auto marks = needed({root});
    Exprs changes(root + 1);
    for (int id = 0; id <= root; ++id) {
        if (!marks[id]) continue;
        if (code_[id].op == Op::input && code_[id].slot == slot) changes[id] = number(1);
        follow_operands(*this, id, changes);
    }
    return changes[root];
}

}  // namespace gna
