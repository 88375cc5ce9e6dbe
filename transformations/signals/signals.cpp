// Fourier transforms and resampling along a named axis.

#include <cmath>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/lines/lines.hpp"
#include "transformations/signals/resampling.hpp"

namespace gna {
namespace {

constexpr int most_taps = 32;

TransformationPtr transform(const std::string& kind, bool inverse, const Attributes& attributes) {
    const auto over = attributes.get<std::string>("over");
    const Axis to{attributes.has("to") ? attributes.get<std::string>("to") : over};
    return std::make_shared<Lines>(kind, over,
                                   std::vector{inverse ? inverse_fourier(to) : fourier(to)});
}

Output resample(const Output& x, const Output& given, const std::string& over, int taps) {
    const std::string tap = "#tap", sample = "#sample";
    const Output samples = rename(x, {over}, {sample});
    const auto first_of = [&](Expr at) { return floor(at - (taps / 2.0 - 1)); };
    const auto weight = [&](const Exprs& in) {
        return lagrange_weight(in[0] - first_of(in[0]), in[1], taps);
    };
    const Placement outer = current_placement();
    const PlacementScope exact(DType::float64);
    const Output at = checked_finite(given, "a position");
    const Output first = map("FirstNeighbour", first_of, at);
    const Outputs inputs = {at, positions({tap, taps})};
    const Output weights =
        map("Weights", inputs, [&](const Exprs& in) { return Exprs{weight(in)}; });
    const Output index = first + inputs[1];
    const PlacementScope as_given(outer);
    return contract({gather(samples, sample, index), weights}, {tap});
}

const Registration forward("FFT", "The discrete Fourier transform along an axis", {"over", "to"},
                           [](const Attributes& attributes) {
                               return transform("FFT", false, attributes);
                           },
                           {{{}, {{"over", "i"}}}});

const Registration backward("InverseFFT", "The inverse of FFT, which divides by the length",
                            {"over", "to"},
                            [](const Attributes& attributes) {
                                return transform("InverseFFT", true, attributes);
                            },
                            {{{}, {{"over", "i"}}}});

const Registration resampled(
    "Resample", "x between its entries along an axis, by Lagrange polynomials", {"over", "taps"},
    [](const Attributes& attributes) {
        const double taps = attributes.get<double>("taps");
        if (!(taps >= 1 && taps <= most_taps && taps == std::floor(taps)))
            throw WiringError(text("its taps must be a whole number from 1 to ", most_taps, "."));
        return composite("Resample", {"x", "positions"}, {"result"}, ComplexRule::linear_in_first(),
                         [over = attributes.get<std::string>("over"), taps](const Outputs& in) {
                             return Outputs{resample(in[0], in[1], over, static_cast<int>(taps))};
                         });
    },
    {{{{{{"i", 6}, {"j", 3}}}, {{{"k", 4}}, -0.5, 5.5}}, {{"over", "i"}, {"taps", 4.0}}}});

}  // namespace
}  // namespace gna
