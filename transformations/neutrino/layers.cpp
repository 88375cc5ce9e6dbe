#include "transformations/neutrino/layers.hpp"

#include "core/compiler/recurrences/iterate.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna::neutrino {
namespace {

Parts forwards(const Parts& s, const Parts& ket) {
    return contract_parts(s, rename_parts(ket, row_axis, column_axis), column_axis);
}

Parts backwards(const Parts& bra, const Parts& s) {
    return rename_parts(contract_parts(bra, s, row_axis), column_axis, row_axis);
}

Output overlap(const Parts& bra, const Parts& ket) {
    const Parts amplitude = contract_parts(bra, ket, row_axis);
    return map(
        "Norm", [](Expr re, Expr im) { return square(re) + square(im); }, amplitude.re,
        amplitude.im);
}

}  // namespace

Parts contract_parts(const Parts& a, const Parts& b, const std::string& over) {
    const auto sum = [&](const Output& x, const Output& y) { return contract({x, y}, {over}); };
    return {sum(a.re, b.re) + sum(-1 * a.im, b.im), sum(a.re, b.im) + sum(a.im, b.re)};
}

Parts rename_parts(const Parts& x, const std::string& from, const std::string& to) {
    return {rename(x.re, {from}, {to}), rename(x.im, {from}, {to})};
}

Layers::Layers(const Attributes& attributes)
    : over(attributes.has("over") ? attributes.get<std::string>("over") : ""),
      mirrored(attributes.flag("mirrored")) {}

Output cross_layers(const Layers& layers, const Outputs& arrays, const Evolution& evolution,
                    const Parts& ket, const Parts& bra) {
    if (layers.over.empty()) return overlap(bra, forwards(evolution(arrays), ket));

    const Axis axis = arrays[0].type().axis(layers.over);
    Outputs sliced;
    for (const Output& array : arrays) {
        sliced.push_back(repeated_along(array, {axis}));
    }
    sliced.push_back(positions(axis));

    // In a mirrored path the bra comes to meet the ket, so that each evolution serves twice.
    const auto step = [&](const Outputs& state, const Outputs& entries) {
        const Parts s = evolution({entries.begin(), entries.end() - 1});
        const Parts next = forwards(s, {state[0], state[1]});
        if (!layers.mirrored) return Outputs{next.re, next.im};
        const Parts back = backwards({state[2], state[3]}, s);
        const auto unless_first = [&](const Output& after, const Output& before) {
            return map(
                "Returned", [](Expr k, Expr a, Expr b) { return where(k, a, b); }, entries.back(),
                after, before);
        };
        return Outputs{next.re, next.im, unless_first(back.re, state[2]),
                       unless_first(back.im, state[3])};
    };

    // A state has from the start all the axes that a step gives it.
    Outputs state = {ket.re, ket.im};
    if (layers.mirrored) state.insert(state.end(), {bra.re, bra.im});
    Outputs first;
    for (const Output& array : sliced)
        first.push_back(stand_in(Type(array.type().dtype, without(array.axes(), {axis.name})), ""));
    const Outputs after = step(state, first);
    for (std::size_t k = 0; k < state.size(); ++k)
        state[k] = repeated_along(state[k], after[k].axes());

    state = iterate(step, state, axis, sliced).last;
    return overlap(layers.mirrored ? Parts{state[2], state[3]} : bra, {state[0], state[1]});
}

}  // namespace gna::neutrino
