#include "core/compiler/counted_checks.hpp"

#include "core/compiler/rewrite.hpp"
#include "core/shapes/contract.hpp"
#include "core/shapes/map.hpp"
#include "core/shapes/require.hpp"

namespace gna {
namespace {

constexpr Index large_array = 1 << 16;

}  // namespace

Outputs count_in_checks(const Outputs& outputs, const Outputs& vary) {
    const Cone cone(outputs, vary);
    return rewrite(outputs, cone.nodes(), {}, [&](const Node& node, const Outputs& inputs) {
        if (!dynamic_cast<const Require*>(node.transformation().get())) return Outputs();
        const Output& x = inputs[0];
        if (!cone.is_source(x) || x.type().size() < large_array) return Outputs();
        const PlacementScope scope(x.type().dtype);
        const auto is_zero = [](Expr n) { return equal(n, 0); };
        const Output faults =
            contract({map("AtFault", is_zero, inputs[1])}, names_of(inputs[1].axes()));
        const Output zero = reapply(node, {faults, map("IsValid", is_zero, faults)})[0];
        return Outputs{(x + zero).named(node.name())};
    });
}

}  // namespace gna
