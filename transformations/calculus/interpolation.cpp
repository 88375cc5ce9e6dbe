#include "transformations/calculus/interpolation.hpp"

#include <algorithm>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/blocks.hpp"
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

Output first(const Output& knots, const std::string& over) {
    return gather(knots, over, number(0));
}

Output last(const Output& knots, const std::string& over) {
    return gather(knots, over, number(static_cast<double>(knots.type().axis(over).size - 1)));
}

/// The two neighbouring knots that each x belongs to.
struct Segment {
    Segment(const Output& x, const Output& knots, const Output& heights, const std::string& over) {
        Axes agreed = {knots.type().axis(over)};
        align(agreed, {heights.type().axis(over)});
        const Output grid = increasing(rename(knots, {over}, {knot}), over);
        index = apply<Search>({grid, x}, knot);
        low = gather(grid, knot, index);
        high = gather(grid, knot, next(index));
    }

    /// Of the lower knot where `tap` is 0, and of the upper one where it is 1.
    Output weight(const Output& x, const Output& tap, Outside outside) const {
        const auto formula = [&](Expr at, Expr a, Expr b, Expr upper) {
            Expr share = (at - a) / (b - a);
            if (outside == Outside::hold) share = minimum(maximum(share, 0), 1);
            const Expr value = where(upper, share, 1 - share);
            return outside == Outside::zero ? where(either(at < a, b < at), 0, value) : value;
        };
        return map("Weight", formula, x, low, high, tap);
    }

    Output index, low, high;
};

Output logarithm(const Output& x, const std::string& complaint) {
    const Output positive = map(
        "IsPositive", [](Expr value) { return value > 0; }, x);
    return map(
        "Log", [](Expr value) { return log(value); }, require(x, positive, complaint));
}

/// The height at the knot before x, after it or nearest to it, or at the last one on that side.
Output steps(const Output& x, const Output& knots, const Output& heights, const std::string& over,
             const std::string& rule) {
    const Segment segment(x, knots, heights, over);
    const Output entry = map(
        "Step",
        [&](Expr at, Expr low, Expr high, Expr k) {
            if (rule == "nearest") return k + (0.5 * low + 0.5 * high < at);
            return k + (rule == "next" ? low < at : high <= at);
        },
        x, segment.low, segment.high, segment.index);
    return map(
        "Height", [](Expr height, Expr at) { return where(equal(at, at), height, at); },
        gather(rename(heights, {over}, {knot}), knot, entry), x);
}

/// What a curve is beyond its knots.
struct Beyond {
    explicit Beyond(const Attributes& attributes) {
        if (attributes.has("outside") &&
            std::holds_alternative<double>(attributes.all().at("outside"))) {
            fill = attributes.get<double>("outside");
        } else {
            outside = attributes.choice("outside", {"extend", "zero", "hold", "error"});
            if (outside == "zero") fill = 0;
        }
    }

    bool extends() const { return outside == "extend" || outside == "error"; }

    Output checked(const Output& x, const Output& knots, const std::string& over) const {
        if (outside != "error") return x;
        const auto inside = [](Expr at, Expr a, Expr b) { return both(a <= at, at <= b); };
        return require(x, map("Inside", inside, x, first(knots, over), last(knots, over)),
                       "x must lie between the first and the last knot, but does not");
    }

    Output filled(const Output& y, const Output& x, const Output& knots,
                  const std::string& over) const {
        if (!fill) return y;
        const auto chosen = [with = *fill](Expr value, Expr at, Expr a, Expr b) {
            return where(either(at < a, b < at), with, value);
        };
        return map("Fill", chosen, y, x, first(knots, over), last(knots, over));
    }

    std::string outside;         ///< "extend", "hold" or "error", or else...
    std::optional<double> fill;  ///< ...this number
};

struct Curve {
    std::string over;
    std::string rule;
    Beyond beyond;

    Output at(Output x, const Output& knots, const Output& heights) const {
        const bool log_x = rule == "logarithmic" || rule == "power";
        const bool log_y = rule == "exponential" || rule == "power";
        if (rule == "linear" && beyond.fill == 0.0)
            return interpolate(x, knots, heights, over, Outside::zero);

        x = beyond.checked(x, knots, over);
        if (rule != "linear" && !log_x && !log_y)
            return beyond.filled(steps(x, knots, heights, over, rule), x, knots, over);
        const bool extend = beyond.extends();
        const std::string needs = rule + " interpolation needs positive ";
        Output place = x;
        Output grid = knots;
        if (log_x) {
            grid = logarithm(knots, needs + "knots, but has none");
            place = extend ? logarithm(x, needs + "x, but has none")
                           : map(
                                 "Log", [](Expr at, Expr a) { return log(maximum(at, a)); }, x,
                                 first(knots, over));
        }
        Output y = interpolate(
            place, grid, log_y ? logarithm(heights, needs + "heights, but has none") : heights,
            over, extend ? Outside::extend : Outside::hold);
        if (log_y)
            y = map(
                "Exp", [](Expr value) { return exp(value); }, y);
        return beyond.filled(y, x, knots, over);
    }
};

/// The inputs are a coordinate and its knots for each axis in turn, and then the heights.
Output on_grid(const Outputs& in, const Names& over, const Beyond& beyond) {
    const Output& heights = in.back();
    Axes grid;
    Names taps;
    Outputs factors(1);
    Output corner;
    for (std::size_t k = 0; k < over.size(); ++k) {
        const Output& knots = in[2 * k + 1];
        const Output x = beyond.checked(in[2 * k], knots, over[k]);
        const Segment segment(x, knots, heights, over[k]);
        const Output tap = positions({taps.emplace_back(text("#tap", k)), 2});
        const auto size = static_cast<double>(grid.emplace_back(heights.type().axis(over[k])).size);
        corner = plus(corner ? size * corner : corner, segment.index + tap);
        factors.push_back(
            segment.weight(x, tap, beyond.extends() ? Outside::extend : Outside::hold));
    }
    const Output flat = assemble({heights}, {{{grid, 0}}}, {{knot, element_count(grid)}});
    factors[0] = gather(flat, knot, corner);
    Output y = contract(factors, taps);
    for (std::size_t k = 0; k < over.size(); ++k)
        y = beyond.filled(y, in[2 * k], in[2 * k + 1], over[k]);
    return y;
}

Example example(const char* rule, Attributes::Value outside) {
    return {{{{{"i", 9}}, 0, 5},
             {.axes = {{"k", 4}}, .values = {1, 1.5, 3, 4}},
             {{{"j", 3}, {"k", 4}}}},
            {{"over", "k"}, {"rule", rule}, {"outside", std::move(outside)}}};
}

const Registration interpolation(
    "Interpolate", "Steps or a broken line at x, on linear or logarithmic scales",
    {"over", "rule", "outside"},
    [](const Attributes& attributes) {
        const Curve curve{
            attributes.get<std::string>("over"),
            attributes.choice("rule", {"linear", "exponential", "logarithmic", "power", "step",
                                       "previous", "next", "nearest"}),
            Beyond(attributes)};
        return composite(
            "Interpolate", {"x", "knots", "heights"}, {"result"},
            [curve](const Outputs& in) { return Outputs{curve.at(in[0], in[1], in[2])}; });
    },
    {example("linear", "extend"), example("linear", "zero"), example("linear", "hold"),
     example("step", "zero"), example("nearest", "extend"), example("exponential", "extend"),
     example("power", 0.5)});

constexpr std::size_t most_grid_axes = 6;

const Registration grid_interpolation(
    "InterpolateGrid", "Heights on a grid, linear between the knots of each axis",
    {"over", "outside"},
    [](const Attributes& attributes) {
        const Names over = attributes.names("over");
        if (over.empty() || over.size() > most_grid_axes)
            throw WiringError(text("a grid has from 1 to ", most_grid_axes, " axes."));
        Names ports;
        for (const auto& name : over) {
            if (std::ranges::count(over, name) > 1)
                throw WiringError(text("axis ", quote(name), " is named twice."));
            ports.insert(ports.end(), {"place along " + name, "knots of " + name});
        }
        ports.emplace_back("heights");
        return composite("InterpolateGrid", ports, {"result"},
                         [over, beyond = Beyond(attributes)](const Outputs& in) {
                             return Outputs{on_grid(in, over, beyond)};
                         });
    },
    {{{{{{"i", 9}}, 0, 5},
       {.axes = {{"k", 4}}, .values = {1, 1.5, 3, 4}},
       {{{"i", 9}}, 0, 3},
       {.axes = {{"l", 3}}, .values = {0.5, 1, 2.5}},
       {{{"l", 3}, {"j", 2}, {"k", 4}}}},
      {{"over", Names{"k", "l"}}}}});

}  // namespace

Output interpolate(const Output& x, const Output& knots, const Output& heights,
                   const std::string& over, Outside outside) {
    const Segment segment(x, knots, heights, over);
    const Output tap = positions({"#tap", 2});
    return contract({gather(rename(heights, {over}, {knot}), knot, segment.index + tap),
                     segment.weight(x, tap, outside)},
                    {"#tap"});
}

}  // namespace gna
