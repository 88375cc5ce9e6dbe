#include "transformations/radar/radar.hpp"

#include <algorithm>
#include <cmath>

#include "core/shapes/require.hpp"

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
    const auto definition = [&](const Exprs& x) { return formulas({names_, &x[own]}, x); };
    const Names ports = numbered("x", inputs.size());
    const std::size_t count = Map("Tables", ports, {}, definition).results().size();
    return apply_all(std::make_shared<Map>("Tables", ports, numbered("table", count), definition),
                     inputs);
}

Output Step::complex_table(Outputs inputs, const ComplexFormula& formula) const {
    const PlacementScope scope(placement_for(inputs));
    const std::size_t own = inputs.size();
    inputs.insert(inputs.end(), values_.begin(), values_.end());
    return complex_map("Table", inputs, [&](const Exprs& x) {
        return formula({names_, &x[own]}, x);
    });
}

Output Step::demanding(const Output& table, const Outputs& inputs, const Formulas& holds,
                       std::string complaint) const {
    const Output valid = tables(inputs, holds)[0];
    Placement placement = placement_for({});
    placement.device = table.node().device();
    const PlacementScope scope(placement);
    return require(table, valid, std::move(complaint));
}

Registration register_step(const std::string& kind, std::string summary, const Names& arrays,
                           const Names& settings, Names others,
                           const std::function<Output(const Step&, const Attributes&)>& wire) {
    Names ports = arrays;
    ports.insert(ports.end(), settings.begin(), settings.end());
    others.emplace_back("presum");
    const auto make = [=](const Attributes& attributes) {
        const double presum = attributes.has("presum") ? attributes.get<double>("presum") : 1;
        if (!(presum >= 1 && presum <= 1 << 20 && presum == std::floor(presum)))
            throw WiringError("\"presum\" must be a whole number from 1 up.");
        return composite(kind, ports, {"result"}, [=](const Outputs& in) {
            const auto split = in.begin() + std::ssize(arrays);
            return Outputs{
                wire({{in.begin(), split}, settings, {split, in.end()}, presum}, attributes)};
        });
    };
    return {kind, std::move(summary), std::move(others), make, {{}}};
}

}  // namespace gna::radar
