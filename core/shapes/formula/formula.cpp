#include "core/shapes/formula/formula.hpp"

#include <bit>

namespace gna {
namespace {

std::optional<double> evaluate(Op op, double a, double b, double c) {
    switch (op) {
#define GNA_EVALUATE(name, operands, cost, value) \
    case Op::name:                                \
        return compute<Op::name>(a, b, c);
        GNA_OPERATIONS(GNA_EVALUATE)
#undef GNA_EVALUATE
        default:
            return {};
    }
}

}  // namespace

Expr Formula::intern(const Instruction& instruction) {
    const auto& [op, operands, slot, number] = instruction;
    const auto [entry, added] =
        known_.try_emplace({op, operands, slot, std::bit_cast<std::uint64_t>(number)}, size());
    if (added) code_.push_back(instruction);
    return {this, entry->second};
}

std::optional<double> Formula::as_number(int id) const {
    if (id < 0 || code_[id].op != Op::number) return {};
    return code_[id].number;
}

// Only identities that hold for NaN and infinity too: x * 0 stays.
Expr Formula::simplify(Op op, Expr a, Expr b, Expr c) {
    const auto x = as_number(a.id);
    const auto y = as_number(b.id);
    const auto z = as_number(c.id);
    if (x && (y || !b) && (z || !c)) {
        if (const auto value = evaluate(op, *x, y.value_or(0), z.value_or(0)))
            return number(*value);
    }
    switch (op) {
        case Op::add:
            if (x == 0.0) return b;
            if (y == 0.0) return a;
            return a.id == b.id ? 2 * a : Expr{};
        case Op::subtract:
            return y == 0.0 ? a : Expr{};
        case Op::multiply:
            if (x == 1.0) return b;
            return y == 1.0 ? a : Expr{};
        case Op::divide:
            return y == 1.0 ? a : Expr{};
        case Op::power:
            if (y == 0.0) return number(1);
            if (y == 0.5) return sqrt(a);
            if (y == 1.0) return a;
            if (y == 2.0) return square(a);
            if (y == 3.0) return square(a) * a;
            if (y == 4.0) return square(square(a));
            return y == -1.0 || y == -2.0 ? 1 / pow(a, -*y) : Expr{};
        case Op::where:
            if (!x) return {};
            return *x != 0 ? b : c;
        default:
            return {};
    }
}

Expr Formula::apply(Op op, Expr a, Expr b, Expr c) {
    if (const Expr simpler = simplify(op, a, b, c)) return simpler;
    if ((op == Op::add || op == Op::multiply) && b.id < a.id) std::swap(a, b);
    return intern({.op = op, .operands = {a.id, b.id, c.id}});
}

std::vector<bool> Formula::needed(const std::vector<int>& roots) const {
    std::vector<bool> marks(code_.size());
    for (const int root : roots) marks[root] = true;
    for (int id = size() - 1; id >= 0; --id) {
        for (const int operand : code_[id].operands) {
            if (marks[id] && operand >= 0) marks[operand] = true;
        }
    }
    return marks;
}

double Formula::cost(const std::vector<int>& roots) const {
    const auto marks = needed(roots);
    double total = 0;
    for (int id = 0; id < size(); ++id) total += marks[id] ? info(code_[id].op).cost : 0;
    return total;
}

Exprs Formula::import(const Formula& from, const std::vector<int>& roots,
                      const std::function<Expr(int id)>& replace) {
    Exprs copies(from.size());
    std::vector<bool> marks(from.size());
    for (const int root : roots) marks[root] = true;
    for (int id = from.size() - 1; id >= 0; --id) {
        if (!marks[id] || (replace && (copies[id] = replace(id)))) continue;
        for (const int operand : from[id].operands) {
            if (operand >= 0) marks[operand] = true;
        }
    }
    const auto copy_of = [&](int id) { return id < 0 ? Expr{} : copies[id]; };
    for (int id = 0; id < from.size(); ++id) {
        if (!marks[id] || copies[id]) continue;
        const auto [a, b, c] = from[id].operands;
        copies[id] =
            a < 0 ? intern(from[id]) : apply(from[id].op, copy_of(a), copy_of(b), copy_of(c));
    }
    Exprs result;
    for (const int root : roots) result.push_back(copies[root]);
    return result;
}

std::vector<int> ids(const Exprs& expressions) {
    std::vector<int> result;
    for (const Expr expression : expressions) result.push_back(expression.id);
    return result;
}

}  // namespace gna
