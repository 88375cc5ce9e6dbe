#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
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

/// sigma / E = sqrt(a^2 + b^2 / E + c^2 / E^2). Without b, the "energy" may have either sign.
Output variance_at(const Output& energy, const Outputs& in, bool may_vanish) {
    const Output variance = map(
        "Variance",
        [](Expr e, Expr a, Expr b, Expr c) { return square(a * e) + square(b) * e + square(c); },
        energy, in[0], in[1], in[2]);
    const auto is_valid = [&](Expr x, Expr e, Expr b) {
        return both(may_vanish ? x >= 0 : x > 0, either(e >= 0, equal(b, 0)));
    };
    return require(variance, map("IsValid", is_valid, variance, energy, in[1]),
                   "the true energy is negative, or the variance is not positive");
}

/// Without any width, an energy on an edge is shared between its two bins.
Expr deviation(Expr variance) { return sqrt(maximum(variance, 1e-36)); }

void refuse_shared_axis(const Axes& true_axes, const Axis& bins) {
    if (!find(true_axes, bins.name)) return;
    throw WiringError(text("the true energy has the axis ", quote(bins.name),
                           " of the reconstructed bins. Rename one of the two."));
}

Output from_points(const Outputs& in, const Output& energy, const Axis& bins, bool sampled) {
    refuse_shared_axis(energy.axes(), bins);
    const Output sigma = map("Sqrt", deviation, variance_at(energy, in, !sampled));
    return map("Share", sampled ? sampled_share : integrated_share, lower_edges(bins),
               upper_edges(bins), energy, sigma);
}

/// The true bins, cut so finely that sigma is the same throughout each piece.
struct Pieces {
    explicit Pieces(const Axis& bins) {
        constexpr double relative_width = 0.02;  // sigma changes by no more than the energy does
        constexpr double most = 64;
        for (Index k = 0; k < bins.size; ++k) {
            const double low = (*bins.edges)[k];
            const double high = (*bins.edges)[k + 1];
            const double widest = relative_width * std::min(std::abs(low), std::abs(high));
            const double count = std::clamp(std::ceil((high - low) / widest), 1.0, most);
            for (int piece = 0; piece < count; ++piece) {
                from.push_back(std::lerp(low, high, piece / count));
                to.push_back(std::lerp(low, high, (piece + 1) / count));
                bin.push_back(static_cast<double>(k));
            }
        }
    }

    Output along_pieces(const std::vector<double>& values) const {
        return constant(values, {{"#piece", std::ssize(bin)}});
    }

    std::vector<double> from;
    std::vector<double> to;
    std::vector<double> bin;
};

// Events spread evenly over (from, to) end above an edge x with the weight
//     integral of Phi((E - x) / sigma) dE = sigma [G((to - x) / sigma) - G((from - x) / sigma)],
// where G(z) = max(z, 0) + H(|z|) and H(u) = phi(u) - u (1 - Phi(u)). The first term of G gives the
// overlap of the two bins. This is what the second adds to it.
Expr migration(Expr low, Expr high, Expr from, Expr to, Expr variance) {
    const Expr sigma = deviation(variance);
    const auto tail = [&](Expr distance) {
        const Expr v = minimum(abs(distance) * (std::numbers::sqrt2 / 2 / sigma), 9);
        return std::numbers::inv_sqrtpi * exp(-square(v)) - v * erfc(v);
    };
    return where(variance > 0, sigma * (std::numbers::sqrt2 / 2), 0) *
           ((tail(to - low) - tail(from - low)) - (tail(to - high) - tail(from - high)));
}

Output from_bins(const Outputs& in, const Axis& true_bins, const Axis& bins) {
    refuse_shared_axis({true_bins}, bins);
    Output shares;
    {
        // For bins that are narrow beside sigma, the four tails nearly cancel.
        const PlacementScope scope(DType::float64);
        const Pieces pieces(true_bins);
        const Output from = pieces.along_pieces(pieces.from);
        const Output to = pieces.along_pieces(pieces.to);
        const Output moved = map("Migration", migration, lower_edges(bins), upper_edges(bins), from,
                                 to, variance_at(0.5 * (from + to), in, true));
        const auto share = [](Expr low, Expr high, Expr first, Expr last, Expr gained) {
            const Expr overlap = maximum(minimum(high, last) - maximum(low, first), 0);
            return (overlap + gained) / (last - first);
        };
        shares = map(
            "Share", share, lower_edges(bins), upper_edges(bins), lower_edges(true_bins),
            upper_edges(true_bins),
            apply<Scatter>({moved, pieces.along_pieces(pieces.bin)}, Names{"#piece"}, true_bins));
    }
    return arrange(shares, shares.type().as(current_placement().precision.value()));
}

Output resolution(const Outputs& in, const Axis& true_bins, const Axis& bins, bool sampled) {
    if (in.size() > 3) return from_points(in, in[3], bins, sampled);
    if (!sampled) return from_bins(in, true_bins, bins);
    return from_points(in, 0.5 * (lower_edges(true_bins) + upper_edges(true_bins)), bins, true);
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
    {"bins", "rule", "points", "true"},
    [](const Attributes& attributes) {
        Names ports = {"a", "b", "c"};
        if (attributes.flag("points")) ports.emplace_back("energy");
        return composite(
            "ResolutionMatrix", ports, {"result"},
            [bins = bins_of(attributes),
             true_bins = attributes.has("true") ? bins_of(attributes, "true")
                                                : bins_of(attributes).primed(),
             sampled = attributes.choice("rule", {"integrated", "sampled"}) == "sampled"](
                const Outputs& in) { return Outputs{resolution(in, true_bins, bins, sampled)}; });
    },
    {example("sampled", false), example("integrated", true), example("integrated", false)});

}  // namespace
}  // namespace gna
