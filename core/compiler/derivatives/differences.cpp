#include "core/compiler/derivatives/differences.hpp"

#include <algorithm>

#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

// Steps, as shares of an element, that balance rounding against curvature. A difference of
// differences needs a longer one.
constexpr double first_step = 1e-5;
constexpr double second_step = 3e-4;

/// The most that rounding changes a function's value, as a share of it.
constexpr double noise = 1e-14;

/// Below this, an element counts as 0: the reciprocal of its step would overflow.
constexpr double smallest = 1e-290;

const std::string displaced_kind = "Displaced";

/// The part of the distance over which a function changes by its own value that counts as an
/// element's size. Its curvature may have a shorter scale.
constexpr double caution = 0.1;

/// An element above this share of the size that is proposed for it is not taken for a zero, and its
/// step does not cross 0.
constexpr double nearly_zero = 1e-5;

/// How closely a function must be proportional to an element to be taken as linear in it.
constexpr double linearity = 1e-3;

struct Differences {
    Outputs slopes;
    Outputs rounding;
    Output response;  ///< the relative change of the function, over that of the element
};

/// A difference along `direction`, a tangent of one input.
class Stencil {
   public:
    Stencil(const Node& node, const Linearization& at, std::size_t input, Output direction,
            Names batch)
        : node_(node),
          inputs_(at.inputs),
          outputs_(at.outputs),
          input_(input),
          direction_(std::move(direction)),
          batch_(std::move(batch)) {}

    double share() const {
        const auto displaced = [](const Output& x) {
            return x.node().declared().kind() == displaced_kind;
        };
        return std::ranges::any_of(inputs_, displaced) ? second_step : first_step;
    }

    /// With a step that suits elements of these sizes.
    Differences central(const Output& sizes) const {
        const Output reach = map(
            "Reach", [](Expr t, Expr size) { return abs(t) / size; }, direction_, sizes);
        const Output step = stop_derivatives(map(
            "Step", [&](Expr r) { return where(r > 0, share() / r, 1); },
            total(reach, inputs_[input_].axes())));
        const Outputs above = at(1, step);
        const Outputs below = at(-1, step);
        const Names directions =
            names_of(without(direction_.axes(), names_of(inputs_[input_].axes())));
        Differences found;
        Output change;
        Output level;
        Output bend;
        for (int k = 0; k < std::ssize(above); ++k) {
            const Output gap = above[k] - below[k];
            const Output sum = map(
                "Level", [](Expr a, Expr b) { return abs(a) + abs(b); }, above[k], below[k]);
            found.slopes.push_back(gap / (2 * step));
            found.rounding.push_back(noise / 2 * sum / step);
            const Axes axes = without(gap.axes(), directions);
            change = plus(change, total(magnitudes(gap), axes));
            level = plus(level, total(sum, axes));
            bend = plus(bend, total(magnitudes(above[k] + below[k] - 2 * outputs_[k]), axes));
        }
        // A function that is proportional to the element tells nothing of its scale.
        const auto response = [h = share()](Expr first, Expr second, Expr value) {
            const Expr ratio = first / (h * value);
            return where(both(abs(ratio - 1) < linearity, second < linearity * h * h * value), 0,
                         ratio);
        };
        found.response = stop_derivatives(map("Response", response, change, bend, level));
        return found;
    }

    Output total(const Output& x, const Axes& axes) const {
        return contract({x}, names_of(without(axes, batch_)));
    }

    static Output magnitudes(const Output& x) {
        return map(
            "Abs", [](Expr a) { return abs(a); }, x);
    }

   private:
    Outputs at(double sign, const Output& step) const {
        Outputs moved = inputs_;
        moved[input_] = map(
            displaced_kind, [&](Expr x, Expr h, Expr t) { return x + sign * h * t; },
            inputs_[input_], step, direction_);
        return reapply(node_, moved);
    }

    const Node& node_;
    const Outputs& inputs_;
    const Outputs& outputs_;
    std::size_t input_;
    Output direction_;
    Names batch_;
};

/// The size, up to 1, that an element deserves if the function responds so to its own.
Expr size_by_response(Expr own, Expr response, double share) {
    const Expr size = where(response > 0, minimum(caution * own / response, 1), 1);
    return where(own > nearly_zero * size, minimum(size, own / (4 * share)), size);
}

/// The change of each output along `direction`. An element near zero may be small by accident, or
/// in its own right as under a logarithm. So it takes its step from the others or from the
/// function's response, unless a step of its own size proves that wrong.
Outputs difference(const Node& node, const Linearization& at, std::size_t input,
                   const Output& direction, const Names& batch) {
    const PlacementScope precision(DType::float64);
    const Stencil stencil(node, at, input, direction, batch);
    const Output& x = at.inputs[input];
    const Output magnitudes = Stencil::magnitudes(x);
    const auto count = static_cast<double>(element_count(without(x.axes(), batch)));
    const Output shared = map(
        "Size", [&](Expr a, Expr sum) { return where(sum > smallest, a + 1e-2 * sum / count, 1); },
        magnitudes, stencil.total(magnitudes, x.axes()));
    const Output single = map(
        "Size", [](Expr a, Expr other) { return where(a > smallest, a, other); }, magnitudes,
        shared);
    const Differences narrow = stencil.central(single);
    const auto widened = [&](Expr own, Expr other, Expr response) {
        return maximum(other, size_by_response(own, response, stencil.share()));
    };
    Outputs slopes = stencil.central(map("Size", widened, single, shared, narrow.response)).slopes;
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
            difference(node, linearization, input, linearization.seeds[input], {});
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
            difference(node, linearization, input, identity(own, directions), kept);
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
