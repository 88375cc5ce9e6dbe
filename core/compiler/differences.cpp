#include "core/compiler/differences.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/contract.hpp"
#include "core/shapes/sparse.hpp"
#include "core/shapes/views.hpp"

namespace gna {
namespace {

// Steps, as shares of an element, that balance rounding against curvature. A difference of
// differences needs a longer one.
constexpr double first_step = 1e-5;
constexpr double second_step = 3e-4;

/// The most that rounding changes a function's value, as a share of it.
constexpr double noise = 1e-14;

const std::string displaced_kind = "Displaced";

struct Differences {
    Outputs slopes;
    Outputs rounding;
};

/// Along `direction`, a tangent of one input, with a step that suits elements of these sizes.
Differences central(const Node& node, const Outputs& inputs, std::size_t input,
                    const Output& direction, const Output& sizes, const Names& over) {
    const bool nested = std::ranges::any_of(
        inputs, [](const Output& x) { return x.node().declared().kind() == displaced_kind; });
    const Output reach = map(
        "Reach", [](Expr t, Expr size) { return abs(t) / size; }, direction, sizes);
    const Output step = stop_derivatives(map(
        "Step", [&](Expr r) { return where(r > 0, (nested ? second_step : first_step) / r, 1); },
        contract({reach}, over)));
    const auto at = [&](double sign) {
        Outputs moved = inputs;
        moved[input] = map(
            displaced_kind, [&](Expr x, Expr h, Expr t) { return x + sign * h * t; }, inputs[input],
            step, direction);
        return reapply(node, moved);
    };
    const Outputs above = at(1);
    const Outputs below = at(-1);
    Differences found;
    for (std::size_t k = 0; k < above.size(); ++k) {
        found.slopes.push_back((above[k] - below[k]) / (2 * step));
        found.rounding.push_back(map(
            "Rounding", [](Expr a, Expr b, Expr h) { return noise * (abs(a) + abs(b)) / (2 * h); },
            above[k], below[k], step));
    }
    return found;
}

/// The change of each output along `direction`. An element near zero may be small by accident, or
/// in its own right as under a logarithm. So it takes its step from the others, unless a step of
/// its own size proves that wrong.
Outputs difference(const Node& node, const Outputs& inputs, std::size_t input,
                   const Output& direction, const Names& batch) {
    const PlacementScope precision(DType::float64);
    const Output& x = inputs[input];
    const Axes own = without(x.axes(), batch);
    const Output magnitudes = map(
        "Abs", [](Expr a) { return abs(a); }, x);
    const auto count = static_cast<double>(element_count(own));
    const Output shared = map(
        "Size", [&](Expr a, Expr sum) { return where(sum > 0, a + 1e-2 * sum / count, 1); },
        magnitudes, contract({magnitudes}, names_of(own)));
    Outputs slopes = central(node, inputs, input, direction, shared, names_of(own)).slopes;
    if (count <= 1) return slopes;

    const Output single = map(
        "Size", [](Expr a, Expr other) { return where(both(a > 0, 2 * a < other), a, other); },
        magnitudes, shared);
    const Differences narrow = central(node, inputs, input, direction, single, names_of(own));
    const auto better = [](Expr wide, Expr fine, Expr rounding) {
        return where(abs(wide - fine) <= rounding, wide, fine);
    };
    for (std::size_t k = 0; k < slopes.size(); ++k)
        slopes[k] = map("Slope", better, slopes[k], narrow.slopes[k], narrow.rounding[k]);
    return slopes;
}

}  // namespace

Outputs tangent_by_differences(const Node& node, const Linearization& linearization) {
    Outputs tangents(linearization.outputs.size());
    for (std::size_t input = 0; input < linearization.inputs.size(); ++input) {
        if (!linearization.seeds[input]) continue;
        const Outputs changes =
            difference(node, linearization.inputs, input, linearization.seeds[input], {});
        for (std::size_t k = 0; k < changes.size(); ++k)
            tangents[k] = plus(tangents[k], changes[k]);
    }
    return tangents;
}

Outputs adjoint_by_differences(const Node& node, const Linearization& linearization) {
    const Names& kept = linearization.kept;
    Outputs adjoints(linearization.inputs.size());
    for (std::size_t input = 0; input < adjoints.size(); ++input) {
        if (!linearization.wanted[input]) continue;
        const Axes own = without(linearization.inputs[input].axes(), kept);
        Names directions;
        for (const Axis& axis : own) directions.push_back(text("#", node.id(), axis.name));
        const Outputs changes =
            difference(node, linearization.inputs, input, identity(own, directions), kept);
        for (std::size_t k = 0; k < changes.size(); ++k) {
            if (!linearization.seeds[k]) continue;
            const Names over = names_of(without(linearization.outputs[k].axes(), kept));
            adjoints[input] =
                plus(adjoints[input], rename(contract({linearization.seeds[k], changes[k]}, over),
                                             directions, names_of(own)));
        }
    }
    return adjoints;
}

}  // namespace gna
