// Three stable neutrinos through layers, with each layer's evolution in closed form. Its
// eigensystem depends on the energy and the density, and is shared by all directions.

#include <span>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/stacked_map.hpp"
#include "transformations/neutrino/constants.hpp"
#include "transformations/neutrino/hamiltonian.hpp"
#include "transformations/neutrino/layers.hpp"

namespace gna::neutrino {
namespace {

/// Up to so many layers are one formula, whose states stay in registers. More are a loop.
constexpr Index most_written_out = 6;

/// Of the energies and layers whose eigensystems a loop keeps, at 0.6 kB each.
constexpr Index most_kept = 1 << 17;

const Names layer_ports = {"baseline", "density", "electron_fraction"};

/// The s for which exp(i 2EH s) is the evolution.
Expr evolution_time(Expr energy, Expr length) {
    return length * (-2 * phase_factor / per_ev2 / energy);
}

/// A flavour, or with `of_mass` a mass state, in the basis of the eigensystem.
Vector initial_ket(const Symbols& x, Expr position, bool of_mass) {
    const Matrix bras = flavours_in_basis(x);
    if (!of_mass) return conjugate(row_at(bras, position));
    const Matrix u = mixing_of(x);
    const Matrix kets = matrix_of(3, [&](int mass, int k) {
        return dot(conjugate({bras[0][k], bras[1][k], bras[2][k]}),
                   {u[0][mass], u[1][mass], u[2][mass]});
    });
    return row_at(kets, position);
}

/// The state that is orthogonal to two others.
Vector third_state(const Vector& a, const Vector& b) {
    Vector c;
    for (int k = 0; k < 3; ++k) {
        const int i = (k + 1) % 3;
        const int j = (k + 2) % 3;
        c.push_back(conj(plus_product(times(a[i], b[j]), {-a[j].re, -a[j].im}, b[i])));
    }
    return c;
}

class LayeredOscillation {
   public:
    explicit LayeredOscillation(const Attributes& attributes)
        : layers_(attributes), of_mass_(attributes.flag("from_mass")) {}

    Output wire(const Names& ports, const Outputs& inputs) {
        const ByPort<Output> given(ports, inputs);
        for (const std::string& port : layer_ports) media_.push_back(given[port]);
        for (const std::string& port : ports) {
            if (contains(layer_ports, port)) continue;
            if (given[port].type().has(layers_.over))
                throw WiringError(
                    text(port, " has the axis of the layers, ", quote(layers_.over), "."));
            (port == "initial" || port == "final" ? channel_ : inputs_).push_back(given[port]);
            if (port != "initial" && port != "final") ports_.push_back(port);
        }
        if (!channel_.empty()) channel_ = {given["initial"], given["final"]};
        count_ = layers_.over.empty() ? 1 : media_[0].type().axis(layers_.over).size;
        return count_ <= most_written_out ? as_one_formula() : as_loop();
    }

   private:
    /// From the lengths, densities and electron fractions, three for each layer.
    std::vector<Matrix> evolutions(const Symbols& x, std::span<const Expr> media) const {
        std::vector<Matrix> all;
        for (Index k = 0; k < count_; ++k) {
            const bool turns = layers_.mirrored && k > 0 && k == count_ - 1;
            const Expr length = turns ? 2 * media[3 * k] : media[3 * k];
            // The air's eigensystem is then the same for all energies.
            const bool air = layers_.mirrored && k == 0;
            const Expr density = air ? length.formula->number(0) : media[3 * k + 1];
            all.push_back(eigensystem_of(x, density, media[3 * k + 2])
                              .exponential(evolution_time(x["energy"], length)));
        }
        for (Index k = count_ - 2; layers_.mirrored && k > 0; --k) all.push_back(Matrix(all[k]));
        return all;
    }

    Output as_one_formula() const {
        Outputs operands = inputs_;
        for (Index k = 0; k < count_; ++k) {
            for (const Output& x : media_) {
                const Attributes entry = {{"over", layers_.over},
                                          {"entries", static_cast<double>(k)}};
                operands.push_back(x.type().has(layers_.over) ? gna::wire("Select", {x}, entry)[0]
                                                              : x);
            }
        }
        operands.insert(operands.end(), channel_.begin(), channel_.end());
        const auto probabilities = [&](const Exprs& symbols) {
            const Symbols x(ports_, symbols);
            const Matrix bras = flavours_in_basis(x);
            Matrix kets;
            if (channel_.empty()) {
                for (const int k : {0, 1})
                    kets.push_back(initial_ket(x, symbols[0].formula->number(k), of_mass_));
            } else {
                kets = {initial_ket(x, symbols.end()[-2], of_mass_)};
            }
            for (const Matrix& s : evolutions(x, std::span(symbols).subspan(ports_.size()))) {
                for (Vector& ket : kets) ket = times(s, ket);
            }
            if (!channel_.empty()) return Exprs{norm(dot(row_at(bras, symbols.back()), kets[0]))};
            kets.push_back(third_state(kets[0], kets[1]));
            Exprs nine;
            for (int k = 0; k < 9; ++k) nine.push_back(norm(dot(bras[k % 3], kets[k / 3])));
            return nine;
        };
        if (!channel_.empty()) return map("Probability", operands, probabilities);
        return stacked_map("Probabilities", operands, {flavours("initial"), flavours("final")},
                           probabilities);
    }

    /// Both parts of a complex array along `entries`, from the inputs and some more.
    Parts parts_from(Outputs more, const Axes& entries,
                     const std::function<Vector(const Symbols&, const Exprs& more)>& values) const {
        more.insert(more.begin(), inputs_.begin(), inputs_.end());
        const auto part = [&](Expr Complex::*which) {
            return stacked_map("Part", more, entries, [&](const Exprs& symbols) {
                Exprs parts;
                const Exprs rest(symbols.begin() + std::ssize(ports_), symbols.end());
                for (const Complex z : values(Symbols(ports_, symbols), rest))
                    parts.push_back(z.*which);
                return parts;
            });
        };
        return {part(&Complex::re), part(&Complex::im)};
    }

    /// The evolution is a sum of P, i P, 1 - P and i K, weighted by waves of two frequencies.
    /// These are the frequencies, and the parts of the matrices.
    Outputs terms_of(const Output& density, const Output& electron_fraction) const {
        const Axes entries = {{"#term", 4}, {row_axis, 3}, {column_axis, 3}};
        const auto matrices = [](const Symbols& x, const Exprs& medium) {
            const Eigensystem e = eigensystem_of(x, medium[0], medium[1]);
            const Matrix p = e.projectors()[0];
            Vector all(36);
            for (int n = 0; n < 9; ++n) {
                const Complex one = p[n / 3][n % 3];
                const Complex k = e.k[n / 3][n % 3];
                all[n] = one;
                all[9 + n] = {-one.im, one.re};
                all[18 + n] = {(n % 4 == 0 ? 1 : 0) - one.re, -one.im};
                all[27 + n] = {-k.im, k.re};
            }
            return all;
        };
        const Parts terms = parts_from({density, electron_fraction}, entries, matrices);
        const Parts frequencies =
            parts_from({density, electron_fraction}, {}, [](const Symbols& x, const Exprs& medium) {
                const Eigensystem e = eigensystem_of(x, medium[0], medium[1]);
                const Expr per_metre = evolution_time(x["energy"], e.d.formula->number(1));
                return Vector{{e.distance * per_metre, e.d * per_metre}};
            });
        return {frequencies.re, frequencies.im, terms.re, terms.im};
    }

    Parts evolution_of(const Output& length, const Outputs& terms) const {
        const Output energy = ByPort<Output>(ports_, inputs_)["energy"];
        const Output waves = stacked_map(
            "Waves", {length, terms[0], terms[1], energy}, {{"#term", 4}}, [](const Exprs& x) {
                const Expr per_metre = evolution_time(x[3], x[0].formula->number(1));
                return Exprs{cos(x[0] * x[1]), sin(x[0] * x[1]), cos(x[0] * x[2]),
                             sin(x[0] * x[2]) * (per_metre / x[2])};
            });
        return {contract({waves, terms[2]}, {"#term"}), contract({waves, terms[3]}, {"#term"})};
    }

    Output as_loop() const {
        const Outputs channel =
            channel_.empty() ? Outputs{positions(flavours("initial")), positions(flavours("final"))}
                             : channel_;
        const Axes vector = {{row_axis, 3}};
        const Parts ket = parts_from({channel[0]}, vector, [&](const Symbols& x, const Exprs& at) {
            return initial_ket(x, at[0], of_mass_);
        });
        const Parts bra = parts_from({channel[1]}, vector, [](const Symbols& x, const Exprs& at) {
            return row_at(flavours_in_basis(x), at[0]);
        });

        Axes axes;
        for (const Output& x : inputs_) align(axes, x.axes());
        for (const Output& x : {media_[1], media_[2]}) align(axes, x.axes());
        const bool kept = element_count(axes) <= most_kept;
        Outputs arrays = kept ? terms_of(media_[1], media_[2]) : Outputs{media_[1], media_[2]};
        arrays.insert(arrays.begin(), media_[0]);
        const auto evolution = [&](const Outputs& x) {
            return evolution_of(x[0],
                                kept ? Outputs(x.begin() + 1, x.end()) : terms_of(x[1], x[2]));
        };
        return cross_layers(layers_, arrays, evolution, ket, bra);
    }

    Layers layers_;
    bool of_mass_;
    Index count_ = 0;
    Names ports_;
    Outputs inputs_;
    Outputs media_;    ///< as `layer_ports`
    Outputs channel_;  ///< the initial and final flavour, or nothing for all nine
};

Example layered_example(Index layers, const Names& channel, const Names& varied) {
    Names ports = standard_ports(layer_ports);
    ports.insert(ports.end(), channel.begin(), channel.end());
    Example example = example_of(
        ports, varied, {{"ports", ports}, {"over", std::string("layer")}, {"mirrored", true}});
    example.inputs[8] = {{{"j", 2}, {"layer", layers}}, 5e4, 1e5, {}, false};
    example.inputs[9].axes = {{"layer", layers}};
    for (Index k = 0; k < layers; ++k) example.inputs[9].values.push_back(static_cast<double>(k));
    return example;
}

const Registration layered_registration(
    "LayeredOscillation",
    "The probability of a change among three flavours, or all nine, through layers of matter",
    {"ports", "over", "mirrored", "from_mass"},
    [](const Attributes& attributes) {
        const Names ports = attributes.names("ports");
        return composite("LayeredOscillation", ports, {"result"}, [=](const Outputs& in) {
            return Outputs{LayeredOscillation(attributes).wire(ports, checked_inputs(ports, in))};
        });
    },
    {layered_example(most_written_out + 1, {"initial", "final"}, {"dm2_31"}),
     layered_example(2, {}, {"sin2_theta13", "electron_fraction"})});

}  // namespace
}  // namespace gna::neutrino
