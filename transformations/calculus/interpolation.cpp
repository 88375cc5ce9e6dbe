#include "transformations/calculus/interpolation.hpp"

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

const std::string knot = "#knot";

Output next(const Output& index) { return index + number(1); }

Output increasing(const Output& knots, const std::string& over) {
    const Output segments =
        positions({"segment of " + over, std::max<Index>(knots.type().axis(knot).size - 1, 0)});
    const Output rises = map("Rises", std::less(), gather(knots, knot, segments),
                             gather(knots, knot, next(segments)));
    return require(knots, rises, "the knots must increase, but do not");
}

Output logarithm(const Output& x, const std::string& complaint) {
    const Output positive = map(
        "IsPositive", [](Expr value) { return value > 0; }, x);
    return map(
        "Log", [](Expr value) { return log(value); }, require(x, positive, complaint));
}

struct Curve {
    std::string over;
    std::string rule;
    std::string outside;         ///< "extend", "hold" or "error", or else...
    std::optional<double> fill;  ///< ...this number

    Output at(Output x, const Output& knots, const Output& heights) const {
        const bool log_x = rule == "logarithmic" || rule == "power";
        const bool log_y = rule == "exponential" || rule == "power";
        if (rule == "linear" && fill == 0.0)
            return interpolate(x, knots, heights, over, Outside::zero);

        const Output low = gather(knots, over, number(0));
        const Output high =
            gather(knots, over, number(static_cast<double>(knots.type().axis(over).size - 1)));
        if (outside == "error") {
            const auto inside = [](Expr at, Expr a, Expr b) { return both(a <= at, at <= b); };
            x = require(x, map("Inside", inside, x, low, high),
                        "x must lie between the first and the last knot, but does not");
        }
        const bool extend = outside == "extend" || outside == "error";
        const std::string needs = rule + " interpolation needs positive ";
        Output place = x;
        Output grid = knots;
        if (log_x) {
            grid = logarithm(knots, needs + "knots, but has none");
            place = extend
                        ? logarithm(x, needs + "x, but has none")
                        : map(
                              "Log", [](Expr at, Expr a) { return log(maximum(at, a)); }, x, low);
        }
        Output y = interpolate(
            place, grid, log_y ? logarithm(heights, needs + "heights, but has none") : heights,
            over, extend ? Outside::extend : Outside::hold);
        if (log_y)
            y = map(
                "Exp", [](Expr value) { return exp(value); }, y);
        if (!fill) return y;
        const auto filled = [&](Expr value, Expr at, Expr a, Expr b) {
            return where(either(at < a, b < at), *fill, value);
        };
        return map("Fill", filled, y, x, low, high);
    }
};

Example example(const char* rule, Attributes::Value outside) {
    return {{{{{"i", 9}}, 0, 5},
             {.axes = {{"k", 4}}, .values = {1, 1.5, 3, 4}},
             {{{"j", 3}, {"k", 4}}}},
            {{"over", "k"}, {"rule", rule}, {"outside", std::move(outside)}}};
}

const Registration interpolation(
    "Interpolate", "A broken line at x, on linear or logarithmic scales",
    {"over", "rule", "outside"},
    [](const Attributes& attributes) {
        Curve curve{attributes.get<std::string>("over"),
                    attributes.choice("rule", {"linear", "exponential", "logarithmic", "power"}),
                    "",
                    {}};
        if (attributes.has("outside") &&
            std::holds_alternative<double>(attributes.all().at("outside"))) {
            curve.fill = attributes.get<double>("outside");
        } else {
            curve.outside = attributes.choice("outside", {"extend", "zero", "hold", "error"});
            if (curve.outside == "zero") curve.fill = 0;
        }
        return composite(
            "Interpolate", {"x", "knots", "heights"}, {"result"},
            [curve](const Outputs& in) { return Outputs{curve.at(in[0], in[1], in[2])}; });
    },
    {example("linear", "extend"), example("linear", "zero"), example("linear", "hold"),
     example("exponential", "extend"), example("power", 0.5)});

}  // namespace

Output interpolate(const Output& x, const Output& knots, const Output& heights,
                   const std::string& over, Outside outside) {
    Axes agreed = {knots.type().axis(over)};
    align(agreed, {heights.type().axis(over)});
    const Output grid = increasing(rename(knots, {over}, {knot}), over);
    const Output segment = apply<Search>({grid, x}, knot);
    const Output tap = positions({"#tap", 2});
    const Output weight = map(
        "Weight",
        [&](Expr at, Expr low, Expr high, Expr upper) {
            Expr share = (at - low) / (high - low);
            if (outside == Outside::hold) share = minimum(maximum(share, 0), 1);
            const Expr value = where(upper, share, 1 - share);
            return outside == Outside::zero ? where(either(at<low, at> high), 0, value) : value;
        },
        x, gather(grid, knot, segment), gather(grid, knot, next(segment)), tap);
    return contract({gather(rename(heights, {over}, {knot}), knot, segment + tap), weight},
                    {"#tap"});
}

}  // namespace gna
