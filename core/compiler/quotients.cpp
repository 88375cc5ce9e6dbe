#include "core/compiler/quotients.hpp"

#include <algorithm>

#include "core/shapes/require.hpp"
#include "core/shapes/sparse.hpp"

namespace gna {
namespace {

constexpr int reach = 8;  // operations and nodes

// The slope of a minimum or maximum is a step. Were a value and its slope to divide in two ways,
// they would share nothing that follows.
constexpr std::array steps = {Op::floor, Op::less,    Op::less_equal,
                              Op::equal, Op::minimum, Op::maximum};

void follow(const Output& output, int left, Instructions& found);

void follow(const Node& node, const Map& map, int id, int left, Instructions& found) {
    const Instruction& instruction = map.formula()[id];
    if (left == 0) return;
    switch (instruction.op) {
        case Op::input:
            return follow(node.inputs()[instruction.slot], left - 1, found);
        case Op::divide:
            found.emplace(&node, id);
            return;
        case Op::add:
        case Op::subtract:
        case Op::multiply:
        case Op::negate:
        case Op::abs:
        case Op::minimum:
        case Op::maximum:
            for (int k = 0; k < info(instruction.op).operands; ++k)
                follow(node, map, instruction.operands[k], left - 1, found);
            return;
        default:
            return;
    }
}

void follow(const Output& output, int left, Instructions& found) {
    const Node& node = output.node();
    const Transformation* transformation = node.transformation().get();
    if (left == 0) return;
    if (const auto* map = dynamic_cast<const Map*>(transformation)) {
        follow(node, *map, map->results()[output.index()], left, found);
    } else if (transformation->is_view() || dynamic_cast<const Require*>(transformation)) {
        follow(node.inputs()[output.index()], left - 1, found);
    }
}

}  // namespace

Instructions quotients_before_steps(const std::vector<Node*>& nodes) {
    Instructions found;
    for (const Node* node : nodes) {
        const Transformation* transformation = node->transformation().get();
        if (dynamic_cast<const Lookup*>(transformation)) follow(node->inputs()[1], reach, found);
        const auto* map = dynamic_cast<const Map*>(transformation);
        for (int id = 0; map && id < map->formula().size(); ++id) {
            const Formula& formula = map->formula();
            const auto [a, b, none] = formula[id].operands;
            const Op op = formula[id].op;
            if (!std::ranges::count(steps, op)) continue;
            // Statistics compare whole predictions with 0, and a reciprocal keeps the sign.
            if (formula.as_number(a) == 0.0 || formula.as_number(b) == 0.0 || a == b) continue;
            for (const int operand : {a, b}) {
                if (operand >= 0) follow(*node, *map, operand, reach, found);
            }
        }
    }
    return found;
}

}  // namespace gna
