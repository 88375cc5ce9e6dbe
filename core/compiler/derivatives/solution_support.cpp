#include "core/compiler/derivatives/solution_support.hpp"

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {
namespace {

/// The orders in the change of the matrix that are followed.
constexpr int orders = 3;

/// The axes along which the solution's elements depend on each other.
Axes coupled_axes(const Transformation& solve, Axes axes) {
    std::erase_if(axes, [&](const Axis& axis) { return solve.passes(axis.name); });
    return axes;
}

/// The mask times numbers that have no relation, so that no sum of them cancels.
Output generic(const Output& mask, const Axes& axes, double salt) {
    Outputs operands = {mask};
    for (const Axis& axis : axes) operands.push_back(positions(axis));
    return map("Generic", operands, [&](const Exprs& x) {
        Expr phase = x[0].formula->number(salt);
        for (std::size_t k = 1; k < x.size(); ++k) phase = 100 * sin(phase + square(x[k] + 1));
        return Exprs{where(x[0], 2 + sin(phase), 0)};
    });
}

}  // namespace

// (A + dA)^-1 b is the series of (-A^-1 dA)^n A^-1 b. Once an order reaches no new element, none
// after it does. If the last that is followed still does, any element may move.
Output support_nearby(const Transformation& solve, const Outputs& inputs, const Output& solution,
                      const Outputs& patterns) {
    Outputs seeds(inputs.size());
    for (int k = 0; k < std::ssize(inputs); ++k) {
        if (!patterns[k] || !solve.differentiable(k)) continue;
        seeds[k] = generic(broadcast(patterns[k], inputs[k]), coupled_axes(solve, inputs[k].axes()),
                           k + 1);
    }
    const Axes rows = coupled_axes(solve, solution.axes());
    const auto joined = [](Expr known, Expr found) { return where(known, 1, where(found, 1, 0)); };
    Output support = map("Support", joined, solution, number(0));
    Output before;
    for (int order = 0; order < orders; ++order) {
        const auto reached = solve.tangent({inputs, {generic(support, rows, 0)}, seeds});
        if (!reached) return number(1);
        before = support;
        support = map("Support", joined, support, reached->front());
    }
    return map("Support", joined, support, contract({support - before}, names_of(rows)));
}

}  // namespace gna
