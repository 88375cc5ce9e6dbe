// Any Hamiltonian through layers. Its exponential comes from scaling and squaring, which needs no
// eigenvalues, and so is smooth where they meet and holds for a matrix that is not Hermitian.

#include "core/compiler/recurrences/iterate.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/layers.hpp"
#include "transformations/neutrino/mixing.hpp"

namespace gna::neutrino {
namespace {

// The series errs by phase (phase / 2^squarings)^order / (order + 1)!, which up to the largest
// phase is less than the rounding of that phase.
constexpr int series_order = 8;
constexpr int squarings = 28;
constexpr double largest_phase = 1.5e7;

constexpr double radians_per_ev_m = 4e6 * phase_factor;  // 1 / (hbar c)

Parts matrix_product(const Parts& a, const Parts& b) {
    return contract_parts(rename_parts(a, column_axis, "#inner"),
                          rename_parts(b, row_axis, "#inner"), "#inner");
}

/// exp(-i H L). It works on exp - 1, in which a small phase keeps its digits.
Parts evolution_by_squaring(const Parts& h, const Output& length, const Output& one) {
    const Output scaled = std::ldexp(radians_per_ev_m, -squarings) * length;
    const Parts x = {scaled * h.im, -1 * scaled * h.re};

    std::vector<double> inverses;
    for (int k = series_order - 1; k >= 1; --k) inverses.push_back(1.0 / k);
    const Axis terms{"#term", series_order - 1};
    const auto horner = [&](const Outputs& sum, const Outputs& inverse) {
        const Parts product = matrix_product(x, {sum[0], sum[1]});
        return Outputs{inverse[0] * (x.re + product.re), inverse[0] * (x.im + product.im)};
    };
    const Outputs last = {(1.0 / series_order) * x.re, (1.0 / series_order) * x.im};
    const Outputs series = iterate(horner, last, terms, {constant(inverses, {terms})}).last;

    const auto doubled = [](const Outputs& e, const Outputs& /*none*/) {
        const Parts product = matrix_product({e[0], e[1]}, {e[0], e[1]});
        return Outputs{2 * e[0] + product.re, 2 * e[1] + product.im};
    };
    const Outputs whole = iterate(doubled, series, {"#squaring", squarings}).last;
    return {whole[0] + one, whole[1]};
}

Output with_engine_axes(const Output& part, const std::string& rows) {
    return rename(checked_finite(part, "the Hamiltonian"), {rows, rows + "'"},
                  {row_axis, column_axis});
}

Output propagated(const Outputs& in, const std::string& rows, const Layers& layers) {
    Parts h = {with_engine_axes(in[0], rows), with_engine_axes(in[1], rows)};
    h = {broadcast(h.re, h.im), broadcast(h.im, h.re)};
    const Axis row = h.re.type().axis(row_axis);
    if (h.re.type().axis(column_axis).size != row.size)
        throw WiringError("the Hamiltonian must have as many columns as rows.");
    const Outputs checked = checked_inputs({"baseline", "initial", "final"}, {in[2], in[3], in[4]},
                                           static_cast<int>(row.size));

    // A common phase changes no probability.
    const Output one = identity({row}, {column_axis});
    const Output trace = contract({h.re, one}, {row_axis, column_axis});
    h.re = h.re - (1.0 / static_cast<double>(row.size)) * trace * one;

    const auto squared_norm = [](const Output& part) {
        const Output per_metre = radians_per_ev_m * part;
        return contract({per_metre, per_metre}, {row_axis, column_axis});
    };
    const Output within = map(
        "IsValid", [](Expr h2, Expr length) { return h2 * square(length / largest_phase) < 1; },
        squared_norm(h.re) + squared_norm(h.im), checked[0]);
    const Output length =
        require(checked[0], within,
                text("check the units (eV for a Hamiltonian, MeV, m): a phase exceeds ",
                     largest_phase, " radians in one layer"));

    const auto basis_vector = [&](const Output& position) {
        const Output re = map(
            "IsFlavour", [](Expr a, Expr b) { return equal(a, b); }, position, positions(row));
        return Parts{re, 0 * re};
    };
    return cross_layers(
        layers, {length, h.re, h.im},
        [&](const Outputs& x) {
            return evolution_by_squaring({x[1], x[2]}, x[0], one);
        },
        basis_vector(checked[1]), basis_vector(checked[2]));
}

Example propagation_example(const Axes& along, Attributes attributes) {
    const Axes matrix = {{"f", 2}, {"f'", 2}};
    attributes.set("rows", std::string("f"));
    return {{{matrix, 1e-13, 3e-13},
             {.axes = matrix, .low = -1e-13, .high = 0, .differentiable = false},
             {along, 2e5, 4e5},
             {.axes = {{"i", 4}}, .values = {0, 1, 0, 1}, .differentiable = false},
             {.axes = {}, .values = {1}, .differentiable = false}},
            attributes};
}

const Registration propagation_registration(
    "Propagate", "|exp(-i H L)|^2 between two flavours, for any Hamiltonian and through layers",
    {"rows", "over", "mirrored"},
    [](const Attributes& attributes) {
        return composite("Propagate", {"real", "imaginary", "baseline", "initial", "final"},
                         {"result"},
                         [rows = attributes.get<std::string>("rows"), layers = Layers(attributes)](
                             const Outputs& in) { return Outputs{propagated(in, rows, layers)}; });
    },
    {propagation_example({{"j", 2}}, {})});

}  // namespace
}  // namespace gna::neutrino
