#include "transformations/radar/radar.hpp"

#include <algorithm>
#include <cmath>

#include "core/shapes/arrays/require.hpp"

namespace gna::radar {

const char* header() {
    return
#include "transformations/radar/steps.device.hpp.inc"
        ;
}

Expr Radar::operator[](const std::string& name) const {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw WiringError(text("it has no port ", quote(name), "."));
    return values[found - names.begin()];
}

Expr Radar::reference_range(Index samples) const {
    return range(values->formula->number(std::floor(static_cast<double>(samples) / 2)));
}

Expr Radar::range_frequency(Expr bin, Index bins) const {
    const auto count = static_cast<double>(bins);
    return where(2 * bin < count, bin, bin - count) / count * (*this)["sampling_rate"];
}

Expr Radar::doppler(Expr bin, Index bins, double presum) const {
    const Expr rate = (*this)["prf"] / presum;
    const Expr share = bin / static_cast<double>(bins);
    return rate * (share - floor(share - (*this)["doppler_centroid"] / rate + 0.5));
}

Index Step::count(const std::string& name, Index fallback, Index least) const {
    if (!attributes_.has(name)) return fallback;
    const double value = attributes_.get<double>(name);
    if (!(value >= static_cast<double>(least) && value <= longest_line &&
          value == std::floor(value)))
        throw WiringError(
            text(quote(name), " must be a whole number from ", least, " to ", longest_line, "."));
    return static_cast<Index>(value);
}

Placement Step::placement_for(const Outputs& inputs) const {
    const bool fixed = std::ranges::all_of(inputs, [&](const Output& x) {
        return x.node().is_source() && !std::ranges::count(arrays_, x);
    });
    const Placement& outer = current_placement();
    return {fixed ? Device::cpu : outer.device, DType::float64, outer.derived, true};
}

Outputs Step::tables(Outputs inputs, const Formulas& formulas) const {
    const PlacementScope scope(placement_for(inputs));
    const std::size_t own = inputs.size();
    inputs.insert(inputs.end(), values_.begin(), values_.end());
    const auto definition = [&](const Exprs& x) { return formulas(radar(&x[own]), x); };
    const Names ports = numbered("x", inputs.size());
    const std::size_t count = Map("Tables", ports, {}, definition).results().size();
    return apply_all(std::make_shared<Map>("Tables", ports, numbered("table", count), definition),
                     inputs);
}

Output Step::complex_table(Outputs inputs, const ComplexFormula& formula) const {
    const PlacementScope scope(placement_for(inputs));
    const std::size_t own = inputs.size();
    inputs.insert(inputs.end(), values_.begin(), values_.end());
    return complex_map("Table", inputs, [&](const Exprs& x) { return formula(radar(&x[own]), x); });
}

Output Step::demanding(const Output& table, const Outputs& inputs, const Formulas& holds,
                       std::string complaint) const {
    const Output valid = tables(inputs, holds)[0];
    Placement placement = placement_for({});
    placement.device = table.node().device();
    const PlacementScope scope(placement);
    return require(table, valid, std::move(complaint));
}

std::vector<LineStage> filtering(Index given, Index length, LineStage factor, Index more) {
    std::vector stages{fourier(), std::move(factor), inverse_fourier()};
    if (length > given)
        stages.insert(stages.begin(), resized({"range", length}, std::max<Index>(more, 0)));
    if (length > given || more)
        stages.push_back(resized({"range", given + 2 * more}, std::min<Index>(more, 0)));
    return stages;
}

std::string wraps(const char* what_reaches) {
    return text(what_reaches,
                " beyond the zeros that keep the image from wrapping around; check "
                "the settings and the track, and wire a new Chain with them");
}

Registration register_step(const std::string& kind, std::string summary, const Names& arrays,
                           const Names& settings, Names others,
                           const std::function<Output(const Step&)>& wire) {
    Names ports = arrays;
    ports.insert(ports.end(), settings.begin(), settings.end());
    others.insert(others.end(), {"presum", "guard", "looks_right"});
    const auto make = [=](const Attributes& attributes) {
        return composite(kind, ports, {"result"}, ComplexRule::own(), [=](const Outputs& in) {
            const PartsScope on_parts;
            const auto split = in.begin() + std::ssize(arrays);
            return Outputs{wire({{in.begin(), split}, settings, {split, in.end()}, attributes})};
        });
    };
    return {kind, std::move(summary), std::move(others), make, {{}}};
}

}  // namespace gna::radar
