#include "transformations/neutrino/mixing.hpp"

#include "core/shapes/arrays/checked.hpp"

namespace gna::neutrino {
namespace {

// Keeps the slope of a square root finite at 0, so that a probability that is smooth in sin^2 has
// its derivative there too. It moves an amplitude by at most 1e-16.
constexpr double least_square = 1e-32;

Output checked_input(const std::string& port, const Output& x, int flavour_count) {
    if (port == "energy") return checked_positive(x, "the energy");
    const Names sizes = {"baseline",     "baseline_range", "density", "electron_density", "decay",
                         "energy_width", "spread",         "filter",  "decoherence"};
    if (contains(sizes, port)) return checked_non_negative(x, port);
    if (port.starts_with("sin2") || port == "electron_fraction") return checked_fraction(x, port);
    if (port == "lepton_number") {
        return checked(
            x, [](Expr sign) { return equal(abs(sign), 1); }, "lepton_number must be 1 or -1");
    }
    if (port != "initial" && port != "final") return checked_finite(x, port);
    return checked(
        x, [&](Expr k) { return is_whole(k, 0, flavour_count); },
        text("the ", port, " flavour must be a whole number from 0 to ", flavour_count - 1));
}

Example::Input example_input(const std::string& port) {
    if (port == "energy") return {{{"i", 4}}, 1500, 4000};
    if (port == "energy_width") return {{}, 200, 400};
    if (port == "baseline") return {{{"j", 2}}, 8e5, 13e5};
    if (port == "spread" || port == "decoherence") return {{}, 0.1, 0.2};
    if (port == "dm2_21" || port == "decay") return {{}, 7e-5, 8e-5};
    if (port.starts_with("dm2")) return {{}, 2e-3, 3e-3};
    if (port.starts_with("sin2") || port == "electron_fraction") return {{}, 0.1, 0.6};
    if (port == "lepton_number") return {.axes = {{"j", 2}}, .values = {1, -1}};
    if (port == "initial") return {.axes = {{"i", 4}}, .values = {1, 1, 0, 2}};
    if (port == "final") return {.axes = {{"i", 4}}, .values = {0, 1, 2, 1}};
    return {{}, 1, 3};
}

Expr pick_one(Expr index, int count, const std::function<Expr(int)>& entry) {
    Expr chosen = entry(0);
    for (int k = 1; k < count; ++k) chosen = where(equal(index, k), entry(k), chosen);
    return chosen;
}

}  // namespace

Angle::Angle(Expr sin2) : s(sqrt(sin2 + least_square)), c(sqrt((1 - sin2) + least_square)) {}

Mixing::Mixing(Expr sin2_12, Expr sin2_13, Expr sin2_23, Expr delta, int size) {
    const Expr zero = delta.formula->number(0);
    rows_.assign(size, std::vector<Complex>(size, {zero, zero}));
    for (int k = 0; k < size; ++k) rows_[k][k].re = delta.formula->number(1);
    rotate(0, 1, sin2_12, zero);
    rotate(0, 2, sin2_13, delta);
    rotate(1, 2, sin2_23, zero);
}

void Mixing::rotate(int i, int j, Expr sin2, Expr delta) {
    const Angle angle(sin2);
    const Complex below = -angle.s * unit(delta);
    const Complex above = angle.s * conj(unit(delta));
    for (std::size_t k = 0; k < rows_.size(); ++k) {
        const Complex upper = rows_[i][k];
        const Complex lower = rows_[j][k];
        rows_[i][k] = angle.c * upper + above * lower;
        rows_[j][k] = angle.c * lower + below * upper;
    }
}

Complex Mixing::quartet(int a, int b, int i, int j) const {
    if (a == b) return {norm(rows_[a][i]) * norm(rows_[a][j]), rows_[a][i].re.formula->number(0)};
    return conj(rows_[a][i]) * rows_[b][i] * conj(conj(rows_[a][j]) * rows_[b][j]);
}

Axis flavours(std::string name, int count) {
    Names labels = {"e", "mu", "tau", "sterile"};
    labels.resize(count);
    return Axis::labelled(std::move(name), labels);
}

Axis mass_axis() { return Axis::labelled("mass", {"m1", "m2", "m3"}); }

Expr pick(Expr initial, Expr final, int count, const Channels& probability) {
    return pick_one(initial, count, [&](int a) {
        return pick_one(final, count, [&](int b) { return probability(a, b); });
    });
}

Outputs checked_inputs(const Names& ports, const Outputs& inputs, int flavour_count) {
    Outputs results;
    for (std::size_t k = 0; k < inputs.size(); ++k)
        results.push_back(checked_input(ports[k], inputs[k], flavour_count));
    return results;
}

Example example_of(const Names& ports, const Names& varied, Attributes attributes) {
    Example example{{}, std::move(attributes)};
    for (const std::string& port : ports) {
        example.inputs.push_back(example_input(port));
        example.inputs.back().differentiable = contains(varied, port);
    }
    return example;
}

}  // namespace gna::neutrino
