// A spline is linear in its heights. So only the splines through the unit vectors are kept as
// cubics, and a million events need their heights alone, not four coefficients a segment.

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

using Vector = std::vector<double>;
using Cubic = std::array<double, 4>;  // rising powers

constexpr Index max_knots = 1000;

/// Half the second derivatives of the cubic spline through (x, y) that has none at its ends.
Vector natural_curvatures(const Vector& x, const Vector& y) {
    const std::size_t n = x.size();
    const auto h = [&](std::size_t i) { return x[i + 1] - x[i]; };
    Vector above(n);
    Vector c(n);
    for (std::size_t i = 1; i + 1 < n; ++i) {
        const double bend = 3 * ((y[i + 1] - y[i]) / h(i) - (y[i] - y[i - 1]) / h(i - 1));
        const double pivot = 2 * (h(i - 1) + h(i)) - h(i - 1) * above[i - 1];
        above[i] = h(i) / pivot;
        c[i] = (bend - h(i - 1) * c[i - 1]) / pivot;
    }
    for (std::size_t i = n - 1; i-- > 1;) c[i] -= above[i] * c[i + 1];
    return c;
}

/// The piece below the first knot, around that knot, and then the piece from each knot on.
std::vector<Cubic> pieces(const Vector& x, const Vector& y, bool extend) {
    const Vector c = natural_curvatures(x, y);
    std::vector<Cubic> result(1);
    double last_slope = 0;
    for (std::size_t i = 0; i + 1 < x.size(); ++i) {
        const double h = x[i + 1] - x[i];
        const double chord = (y[i + 1] - y[i]) / h;
        result.push_back(
            {y[i], chord - h * (2 * c[i] + c[i + 1]) / 3, c[i], (c[i + 1] - c[i]) / (3 * h)});
        last_slope = chord + h * c[i] / 3;
    }
    result[0] = {y.front(), extend ? result[1][1] : 0, 0, 0};
    result.push_back({y.back(), extend ? last_slope : 0, 0, 0});
    return result;
}

/// Along "#knot": what each height adds to the spline at x.
Output basis(const Output& x, const Vector& knots, bool extend) {
    const Axis knot{"#knot", std::ssize(knots)};
    const Axis piece{"#piece", knot.size + 1};
    std::array<Vector, 4> tables;
    for (Index k = 0; k < knot.size; ++k) {
        Vector y(knots.size());
        y[k] = 1;
        for (const Cubic& cubic : pieces(knots, y, extend)) {
            for (std::size_t power = 0; power < cubic.size(); ++power)
                tables[power].push_back(cubic[power]);
        }
    }
    // The search takes the outer pieces to go on for ever, wherever they are said to end.
    Vector origins = knots;
    origins.insert(origins.begin(), knots.front());
    Vector limits = origins;
    limits.push_back(knots.back());
    const Output index =
        apply<Search>({constant(limits, {{piece.name, piece.size + 1}}), x}, piece.name);

    Outputs operands = {x - gather(constant(origins, {piece}), piece.name, index)};
    for (const Vector& table : tables)
        operands.push_back(gather(constant(table, {knot, piece}), piece.name, index));
    return map("Cubic", operands, [](const Exprs& a) {
        return Exprs{a[1] + a[0] * (a[2] + a[0] * (a[3] + a[0] * a[4]))};
    });
}

Example spline_example(const char* outside) {
    return {{{.axes = {{"j", 4}}, .values = {-2.5, -0.3, 1.2, 3.4}}, {{{"i", 3}, {"k", 4}}}},
            {{"over", "k"}, {"knots", Vector{-2, -1, 0.5, 3}}, {"outside", outside}}};
}

const Registration registration(
    "ResponseSpline", "The natural cubic spline through weights at some knots, at x",
    {"over", "knots", "outside"},
    [](const Attributes& attributes) {
        const auto& knots = attributes.get<Vector>("knots");
        const auto& over = attributes.get<std::string>("over");
        const bool extend = attributes.choice("outside", {"extend", "hold"}) == "extend";
        if (knots.size() < 2 || std::ssize(knots) > max_knots)
            throw WiringError(text("it needs from 2 to ", max_knots, " knots."));
        if (!std::ranges::all_of(knots, [](double x) { return std::isfinite(x); }) ||
            std::ranges::adjacent_find(knots, std::greater_equal()) != knots.end()) {
            throw WiringError("its knots must be finite and increase.");
        }
        return composite("ResponseSpline", {"x", "weights"}, {"result"}, [=](const Outputs& in) {
            if (const Index size = in[1].type().axis(over).size; size != std::ssize(knots)) {
                throw WiringError(text("it has ", knots.size(), " knots, but axis ", quote(over),
                                       " has ", size, " weights."));
            }
            return Outputs{contract({basis(checked_finite(in[0], "x"), knots, extend),
                                     rename(in[1], {over}, {"#knot"})},
                                    {"#knot"})};
        });
    },
    {spline_example("hold"), spline_example("extend")});

}  // namespace
}  // namespace gna
