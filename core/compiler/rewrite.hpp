#pragma once

#include "core/graph/traversal.hpp"

namespace gna {

class Map;

/// Its formula, if the node is a map and no special kind of one.
const Map* as_plain_map(const Node& node);

/// Whether its outputs are its operands. `0 + x`, with which Python's `sum` starts, is one too.
bool is_alias(const Node& node);

/// Where a copy or a derivative of `node` goes.
inline Placement derived_placement(const Node& node) {
    return {node.device(), node.precision(), true, node.precision_is_pinned()};
}

/// The node's operation on other inputs, under its name, placed as `current_placement()` says.
Outputs reapply(const Node& node, const Outputs& inputs);

/// The outputs, with each key of `replaced` exchanged for its value.
Outputs looked_up(Outputs outputs, const OutputMap& replaced);

/// If any operand of the node is replaced, so are its outputs from now on, by those of a copy.
void copy_if_changed(Node& node, OutputMap& replaced);

/// Gives the outputs that stand in for a node with the inputs given, or none to leave it be.
using Rule = std::function<Outputs(Node& node, const Outputs& inputs)>;

/// Visits `nodes`, which are in order, copying each whose inputs have changed unless the rule
/// steps in. The rest of the graph is shared.
Outputs rewrite(const Outputs& outputs, const std::vector<Node*>& nodes, OutputMap replaced,
                const Rule& rule = {});

/// Copies what lies downstream of the keys.
Outputs replace(const Outputs& outputs, const OutputMap& replacements);

/// `stem`, with primes added until none of `nodes` has an axis of that name.
std::string fresh_name(std::string stem, const std::vector<Node*>& nodes);

}  // namespace gna
