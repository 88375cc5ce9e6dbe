#include <numbers>

#include "core/shapes/map.hpp"
#include "core/shapes/require.hpp"
#include "transformations/detector/bins.hpp"

namespace gna {
namespace {

Expr integrated_share(Expr low, Expr high, Expr mean, Expr sigma) {
    // Mirrored so that the bin lies above the mean, where erfc is small and nothing cancels.
    const Expr mirror = where(low + high < 2 * mean, -1, 1);
    const Expr slope = mirror * (std::numbers::sqrt2 / 2 / sigma);
    // The tails end at 12.7 sigma, where they would leave the range of float32 and become slow.
    const auto beyond = [&](Expr edge) {
        return erfc(maximum(minimum((edge - mean) * slope, 9), -9));
    };
    return (beyond(low) - beyond(high)) * (0.5 * mirror);
}

Expr sampled_share(Expr low, Expr high, Expr mean, Expr sigma) {
    // Far tails are cut off anyway, and an exponential that underflows is slow.
    const Expr exponent = maximum(-square(((low + high) / 2 - mean) / sigma) / 2, -80);
    const Expr share = (high - low) * exp(exponent) / (std::sqrt(2 * std::numbers::pi) * sigma);
    return where(share < 1e-10, 0, share);
}

Output resolution(const Outputs& in, const Axis& bins, bool sampled) {
    const Output energy =
        in.size() > 3 ? in[3] : 0.5 * (lower_edges(bins.primed()) + upper_edges(bins.primed()));
    if (energy.type().has(bins.name)) {
        throw WiringError(text("the true energy has the axis ", quote(bins.name),
                               " of the reconstructed bins. Rename one of the two."));
    }
    // sigma / E = sqrt(a^2 + b^2 / E + c^2 / E^2)
    const Output variance = map(
        "Variance",
        [](Expr e, Expr a, Expr b, Expr c) { return square(a * e) + square(b) * e + square(c); },
        energy, in[0], in[1], in[2]);
    const Output valid = map(
        "IsValid", [&](Expr x) { return sampled ? x > 0 : x >= 0; }, variance);
    // Without any width, an energy on an edge is shared between its two bins.
    const Output sigma = map(
        "Sqrt", [](Expr x) { return sqrt(maximum(x, 1e-36)); },
        require(variance, valid, "the variance is not positive"));
    return map("Share", sampled ? sampled_share : integrated_share, lower_edges(bins),
               upper_edges(bins), energy, sigma);
}

Example example(const char* rule, bool points) {
    Example result = {{{{{"j", 3}}, 0.1, 0.2}, {{}, 0.2, 0.3}, {{}, 0.3, 0.4}},
                      {{"bins", Axis::binned("e", {0.5, 1, 1.5, 2.5, 3, 4})},
                       {"rule", rule},
                       {"points", points}}};
    if (points) result.inputs.push_back({{{"i", 4}}, 0.2, 4.5});
    return result;
}

const Registration resolution_matrix(
    "ResolutionMatrix", "Gaussian smearing with sigma / E = sqrt(a^2 + b^2 / E + c^2 / E^2)",
    {"bins", "rule", "points"},
    [](const Attributes& attributes) {
        Names ports = {"a", "b", "c"};
        if (attributes.flag("points")) ports.emplace_back("energy");
        return composite(
            "ResolutionMatrix", ports, {"result"},
            [bins = bins_of(attributes),
             sampled = attributes.choice("rule", {"integrated", "sampled"}) == "sampled"](
                const Outputs& in) { return Outputs{resolution(in, bins, sampled)}; });
    },
    {example("sampled", false), example("integrated", true)});

}  // namespace
}  // namespace gna
