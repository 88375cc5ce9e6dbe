#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

using Vector = std::vector<double>;

/// The slopes at the knots of the cubic spline through (x, y) whose third derivative is continuous
/// at the second and the last but one (de Boor, A Practical Guide to Splines, chapter IV).
Vector not_a_knot_slopes(const Vector& x, const Vector& y) {
    const std::size_t n = x.size();
    const auto h = [&](std::size_t i) { return x[i + 1] - x[i]; };
    const auto chord = [&](std::size_t i) { return (y[i + 1] - y[i]) / h(i); };
    const auto end = [&](std::size_t outer, std::size_t inner) {
        const double both = h(outer) + h(inner);
        return ((h(outer) + 2 * both) * h(inner) * chord(outer) +
                h(outer) * h(outer) * chord(inner)) /
               both;
    };
    Vector below(n);
    Vector on(n);
    Vector above(n);
    Vector slopes(n);
    std::tie(on[0], above[0], slopes[0]) = std::tuple(h(1), h(0) + h(1), end(0, 1));
    for (std::size_t i = 1; i + 1 < n; ++i) {
        std::tie(below[i], on[i], above[i]) = std::tuple(h(i), 2 * (h(i - 1) + h(i)), h(i - 1));
        slopes[i] = 3 * (h(i) * chord(i - 1) + h(i - 1) * chord(i));
    }
    std::tie(below[n - 1], on[n - 1], slopes[n - 1]) =
        std::tuple(h(n - 2) + h(n - 3), h(n - 3), end(n - 2, n - 3));
    for (std::size_t i = 1; i < n; ++i) {
        const double factor = below[i] / on[i - 1];
        on[i] -= factor * above[i - 1];
        slopes[i] -= factor * slopes[i - 1];
    }
    for (std::size_t i = n; i-- > 0;)
        slopes[i] = (slopes[i] - (i + 1 < n ? above[i] * slopes[i + 1] : 0)) / on[i];
    return slopes;
}

/// (knot, point): the spline is linear in the heights.
Vector spline_weights(const Vector& knots, const Vector& points) {
    Vector weights;
    for (std::size_t k = 0; k < knots.size(); ++k) {
        Vector y(knots.size());
        y[k] = 1;
        const Vector slopes = not_a_knot_slopes(knots, y);
        for (const double point : points) {
            const auto i =
                std::upper_bound(knots.begin() + 1, knots.end() - 1, point) - knots.begin() - 1;
            const double h = knots[i + 1] - knots[i];
            const double t = (point - knots[i]) / h;
            const double rise = y[i + 1] - y[i];
            const double weight =
                y[i] + t * rise +
                t * (1 - t) * ((1 - t) * (h * slopes[i] - rise) - t * (h * slopes[i + 1] - rise));
            // The influence of a knot dies away exponentially, into numbers that are slow to
            // multiply.
            weights.push_back(std::abs(weight) < 1e-25 ? 0 : weight);
        }
    }
    return weights;
}

const Registration spline(
    "Spline", "Heights at some knots, resampled at other points by a not-a-knot cubic spline",
    {"over", "knots", "points", "to"},
    [](const Attributes& attributes) {
        const auto& knots = attributes.get<Vector>("knots");
        const auto& points = attributes.get<Vector>("points");
        const auto& over = attributes.get<std::string>("over");
        const auto& to = attributes.get<std::string>("to");
        Axis::binned(over, knots);
        if (knots.size() < 4) throw WiringError("it needs at least four knots.");
        if (knots.size() * points.size() > 100'000'000)
            throw WiringError("knots times points must not exceed 1e8.");
        if (!std::ranges::all_of(points, [](double x) { return std::isfinite(x); }))
            throw WiringError("its points must be finite.");
        return composite("Spline", {"heights"}, {"result"}, [=](const Outputs& in) {
            Axes agreed = {in[0].type().axis(over)};
            align(agreed, {{over, std::ssize(knots)}});
            const Output weights =
                constant(spline_weights(knots, points),
                         {{"#knot", std::ssize(knots)}, {to, std::ssize(points)}});
            return Outputs{contract({rename(in[0], {over}, {"#knot"}), weights}, {"#knot"})};
        });
    },
    {{{{{{"j", 3}, {"k", 5}}}},
      {{"over", "k"},
       {"knots", Vector{0, 1, 2.5, 3, 4}},
       {"points", Vector{0.5, 1, 2, 3.9}},
       {"to", "i"}}}});

}  // namespace
}  // namespace gna
