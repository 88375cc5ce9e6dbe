#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna::neutrino {
namespace {

/// Half of the chord through a sphere, for a path that ends on the concentric surface.
Expr half_chord(Expr cosine, Expr radius, Expr surface) {
    const Expr squared = square(surface * cosine) - (surface - radius) * (surface + radius);
    const Expr crosses = both(cosine<0, squared> 0);
    return where(crosses, sqrt(where(crosses, squared, 1)), 0);
}

/// A shell counts once, for the way in. One whose outer radius is 0 stands for the air.
Expr way_in(Expr cosine, Expr height, Expr inner, Expr outer, Expr surface) {
    // sqrt((R + h)^2 - R^2 sin^2) - R |cos|, in a form that does not cancel.
    const Expr excess = height * (2 * surface + height);
    const Expr rise = abs(surface * cosine);
    const Expr some = either(height > 0, rise > 0);
    const Expr air = excess / where(some, sqrt(where(some, square(rise) + excess, 1)) + rise, 1);
    const Expr shell = half_chord(cosine, outer, surface) - half_chord(cosine, inner, surface);
    return where(outer > 0, maximum(shell, 0), air);
}

const Names chord_ports = {"cos_zenith", "height", "inner", "outer", "surface"};

const Registration chord_registration(
    "PathInShell",
    "The length of a path through a spherical shell, on its way in, or through the air", {},
    [](const Attributes& /*none*/) {
        return composite("PathInShell", chord_ports, {"result"}, [](Outputs in) {
            in[0] = checked(
                in[0], [](Expr c) { return abs(c) <= 1; }, "cos_zenith must be from -1 to 1");
            in[1] = checked_non_negative(in[1], "the height");
            return Outputs{map("Length", in, definition_of<5>(way_in))};
        });
    },
    {{.inputs = {{{{"i", 4}}, -0.95, -0.8},
                 {{}, 0.1, 0.2},
                 {.axes = {{"j", 2}}, .values = {0, 0.7}, .differentiable = false},
                 {.axes = {{"j", 2}}, .values = {0, 0.9}, .differentiable = false},
                 {{}, 1, 1.01}}}});

}  // namespace
}  // namespace gna::neutrino
