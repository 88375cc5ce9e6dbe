#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "transformations/calculus/interpolation.hpp"
#include "transformations/detector/bins.hpp"

namespace gna {
namespace {

Output edges_of(const Axis& bins) { return constant(*bins.edges, {{"#edge", bins.size + 1}}); }

/// From values at the edges: those at the lower and at the upper edge of each bin.
std::pair<Output, Output> by_bin(const Output& values, const Axis& bins) {
    const Output rows = positions(bins);
    return {gather(values, "#edge", rows), gather(values, "#edge", rows + number(1))};
}

/// The share of (low, high) that lies in (from, to).
Expr overlap(Expr from, Expr to, Expr low, Expr high) {
    const auto below = [&](Expr x) { return minimum(maximum((x - low) / (high - low), 0), 1); };
    return below(to) - below(from);
}

Output distortion(const Outputs& in, const std::string& over, const Axis& bins) {
    const Output segments = positions({"segment of " + over, in[0].type().axis(over).size - 1});
    const Output rises = map("Rises", std::less_equal(), gather(in[0], over, segments),
                             gather(in[0], over, segments + number(1)));
    const Output source = require(in[0], rises, "the source must increase, but does not");
    const auto [from, to] =
        by_bin(interpolate(edges_of(bins), in[1], source, over, Outside::hold), bins);
    return map("Share", overlap, from, to, lower_edges(bins.primed()), upper_edges(bins.primed()));
}

Output visible(const Output& energy, const Output& knots, const Output& ratio,
               const std::string& over) {
    return energy *
           interpolate(energy, knots, checked_positive(ratio, "the ratio"), over, Outside::hold);
}

Output bent_bins(const Outputs& in, const std::string& over, const Axis& bins) {
    const auto [low, high] = by_bin(visible(edges_of(bins), in[0], in[1], over), bins.primed());
    const Output rising = require(high, map("Rises", std::less(), low, high),
                                  "the visible energy must rise with the true one, but does not");
    return map("Share", overlap, lower_edges(bins), upper_edges(bins), low, rising);
}

const Axis example_bins = Axis::binned("e", {0.5, 1, 1.5, 2.5, 3, 4});
const Example::Input example_knots = {.axes = {{"k", 3}}, .values = {0.1, 2.1, 5}};
const Example::Input example_ratio = {{{"j", 2}, {"k", 3}}, 0.9, 0.98};

const Registration distortion_matrix(
    "DistortionMatrix",
    "The share of each bin that an increasing broken line sends into each other", {"over", "bins"},
    [](const Attributes& attributes) {
        return composite("DistortionMatrix", {"source", "target"}, {"result"},
                         [bins = bins_of(attributes), over = attributes.get<std::string>("over")](
                             const Outputs& in) { return Outputs{distortion(in, over, bins)}; });
    },
    {{{example_knots, {.axes = {{"j", 2}, {"k", 3}}, .values = {0.2, 1.9, 5.3, 0.07, 2.3, 4.6}}},
      {{"over", "k"}, {"bins", example_bins}}}});

const Registration nonlinearity(
    "Nonlinearity", "An energy times a tabulated ratio of visible to true energy", {"over"},
    [](const Attributes& attributes) {
        return composite("Nonlinearity", {"energy", "knots", "ratio"}, {"result"},
                         [over = attributes.get<std::string>("over")](const Outputs& in) {
                             return Outputs{visible(checked_non_negative(in[0], "the energy"),
                                                    in[1], in[2], over)};
                         });
    },
    {{{{{{"i", 6}}, 0, 6}, example_knots, example_ratio}, {{"over", "k"}}}});

const Registration nonlinearity_matrix(
    "NonlinearityMatrix",
    "The share of each bin that a tabulated ratio of visible to true energy sends into each other",
    {"over", "bins"},
    [](const Attributes& attributes) {
        return composite("NonlinearityMatrix", {"knots", "ratio"}, {"result"},
                         [bins = bins_of(attributes), over = attributes.get<std::string>("over")](
                             const Outputs& in) { return Outputs{bent_bins(in, over, bins)}; });
    },
    {{{example_knots, example_ratio}, {{"over", "k"}, {"bins", example_bins}}}});

}  // namespace
}  // namespace gna
