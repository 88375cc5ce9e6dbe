// The cells of a grid that lie near one level of a function on it.

#include <algorithm>
#include <cmath>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

struct Settings {
    Names over;
    std::string mode;
    bool mean_of_section;
    double level, half_width, deviation, influence, multiplier;
    std::vector<double> steps;
};

double number_of(const Attributes& attributes, const std::string& name, double otherwise,
                 bool whole) {
    const double value = attributes.has(name) ? attributes.get<double>(name) : otherwise;
    if (!std::isfinite(value) || value < 0 || (whole && value != std::floor(value))) {
        throw WiringError(text(quote(name), " must be a ", whole ? "whole" : "finite",
                               " number from 0 on, but is ", value, "."));
    }
    return value;
}

Settings settings_of(const Attributes& attributes) {
    Settings s{attributes.names("over"),
               attributes.choice("mode", {"section", "fixed", "automatic", "variable"}),
               attributes.choice("mean", {"grid", "section"}) == "section",
               attributes.get<double>("level"),
               number_of(attributes, "half_width", 0, false),
               number_of(attributes, "deviation", 1, true),
               number_of(attributes, "influence", 1, false),
               number_of(attributes, "multiplier", 1, true),
               {}};
    if (s.over.empty() || s.over.size() > 2 || (s.over.size() == 2 && s.over[0] == s.over[1]))
        throw WiringError("the grid is one axis or two different ones; name them in `over`.");
    if (!std::isfinite(s.level)) throw WiringError("the level must be finite.");
    s.steps = attributes.has("steps") ? attributes.get<std::vector<double>>("steps")
                                      : std::vector<double>(s.over.size(), 1);
    const auto is_step = [](double step) { return std::isfinite(step) && step > 0; };
    if (s.steps.size() != s.over.size() || !std::ranges::all_of(s.steps, is_step))
        throw WiringError("it needs a positive step for each axis of the grid.");
    return s;
}

Expr is_finite(Expr x) { return abs(x) < HUGE_VAL; }

/// The length of the forward differences, which are backward ones in the last row and column.
Output gradient_length(const Output& z, const Axes& grid, const std::vector<double>& steps) {
    Output squares;
    for (std::size_t k = 0; k < grid.size(); ++k) {
        const auto last = static_cast<double>(grid[k].size - 1);
        const auto neighbour = [last](Expr i) { return where(i < last, i + 1, maximum(i - 1, 0)); };
        const Output next = gather(rename(z, {grid[k].name}, {"#entry"}), "#entry",
                                   map("Neighbour", neighbour, positions(grid[k])));
        const auto slope = [step = steps[k]](Expr a, Expr b) { return square((b - a) / step); };
        squares = plus(squares, map("SquaredSlope", slope, z, next));
    }
    const auto root = [](Expr x) { return sqrt(x); };
    return map("Sqrt", root, squares);
}

/// In cells. Beside an infinite z there is no gradient: it counts as 0, and not in a mean.
Output radius_of(const Output& z, const Output& section, const Axes& grid, const Settings& s) {
    if (s.mode == "fixed") return number(s.multiplier * s.deviation);
    const Output length = gradient_length(z, grid, s.steps);
    const auto finite_part = [](Expr x) { return where(is_finite(x), x, 0); };
    Output gradient = map("Finite", finite_part, length);
    if (s.mode == "automatic") {
        Output counted = map("IsFinite", is_finite, length);
        if (s.mean_of_section) counted = counted * section;
        const auto mean = [](Expr sum, Expr count) { return sum / maximum(count, 1); };
        gradient =
            map("Mean", mean, contract({gradient, counted}, s.over), contract({counted}, s.over));
    }
    const auto radius = [&s](Expr g) {
        return s.multiplier * minimum(-floor(-s.influence * g), 1e15);
    };
    return map("Radius", radius, gradient);
}

/// Each square leaves +-1 at its corners. Running sums along the axes then count the squares that
/// cover a cell, so the cost does not depend on the radius.
Output widened(const Output& section, const Output& radius, const Axes& grid) {
    const Index cells = element_count(grid);
    Output cell = number(0), corner = number(0), sign = section;
    Names summed = names_of(grid);
    for (const Axis& axis : grid) {
        const auto size = static_cast<double>(axis.size);
        const Axis side{"#side of " + axis.name, 2};
        const auto further = [size, cells](Expr before, Expr i, Expr r, Expr is_end) {
            const Expr edge = where(is_end, i + r + 1, maximum(i - r, 0));
            return where(edge < size, before * size + edge, static_cast<double>(cells));
        };
        corner = map("Corner", further, corner, positions(axis), radius, positions(side));
        cell = size * cell + positions(axis);
        sign = sign * constant(std::vector{1.0, -1.0}, {side});
        summed.push_back(side.name);
    }
    Output count =
        gather(apply<Scatter>({sign, corner}, summed, Axis{"#cell", cells}), "#cell", cell);
    for (const Axis& axis : grid) count = wire("CumulativeSum", {count}, {{"over", axis.name}})[0];
    const auto is_covered = [](Expr n) { return n > 0.5; };
    return relabel(map("IsCovered", is_covered, count), section.axes());
}

Output grid_filter(const Output& given, const Settings& s) {
    Axes grid;
    for (const auto& name : s.over) grid.push_back(given.type().axis(name));
    const auto is_number = [](Expr x) { return equal(x, x); };
    const Output z = checked(stop_derivatives(given), is_number, "z must not be NaN");
    const auto is_near = [&s](Expr x) { return abs(x - s.level) <= s.half_width; };
    const Output near = map("Section", is_near, z);
    const Output count = contract({near}, s.over);
    const Output found = require(count, count,
                                 text("the section is empty, so raise half_width: no z is within ",
                                      s.half_width, " of the level ", s.level));
    const Output section = map(
        "Section", [](Expr x, Expr n) { return minimum(x, n); }, near, found);
    return s.mode == "section" ? section : widened(section, radius_of(z, section, grid, s), grid);
}

std::vector<Example> grid_filter_examples() {
    std::vector<Example> all;
    for (const std::string mode : {"section", "fixed", "automatic", "variable"}) {
        all.push_back({{{{{"x", 9}, {"j", 2}, {"y", 7}}}},
                       {{"over", Names{"x", "y"}},
                        {"level", 1.0},
                        {"half_width", 0.06},
                        {"mode", mode},
                        {"influence", mode == "variable" ? 2.0 : 1.0}}});
    }
    return all;
}

const Registration grid_filter_registration(
    "GridFilter", "1 in the cells of a grid where z is near a level, and in those around them",
    {"over", "level", "half_width", "mode", "deviation", "influence", "multiplier", "mean",
     "steps"},
    [](const Attributes& attributes) {
        return composite(
            "GridFilter", {"z"}, {"result"},
            [s = settings_of(attributes)](const Outputs& in) {
                return Outputs{grid_filter(in[0], s)};
            },
            DType::float64);
    },
    grid_filter_examples());

}  // namespace
}  // namespace gna
