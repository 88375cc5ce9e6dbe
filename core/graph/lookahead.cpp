#include "core/graph/lookahead.hpp"

#include <algorithm>
#include <unordered_set>

namespace gna {
namespace {

// A call may hold working memory like its arrays, and the node will prepare a call of its own.
constexpr Index most_lookahead_bytes = 32 << 20;

/// The ids of the nodes that this thread's living lookaheads have visited.
thread_local std::unordered_set<Index> looked_at;

bool awaits_first_run(const Node& node) { return node.tainted() && node.calls() == 0; }

bool is_worth_preparing(Node& node) {
    const auto large = [](const Type& type) {
        return type.is_open() || type.bytes() > most_lookahead_bytes;
    };
    const Signature& signature = node.signature();
    return node.device() == Device::cuda && !node.transformation()->is_view() &&
           !node.transformation()->window(signature) &&
           std::ranges::none_of(signature.inputs, large) &&
           std::ranges::none_of(signature.outputs, large);
}

}  // namespace

Lookahead::Lookahead(std::vector<Node*> open) {
    std::vector<Node*> nodes;
    while (!open.empty()) {
        Node& node = *open.back();
        open.pop_back();
        if (!awaits_first_run(node) || !looked_at.insert(node.id()).second) continue;
        visited_.push_back(node.id());
        if (is_worth_preparing(node)) nodes.push_back(&node);
        for (const Output& input : node.inputs()) open.push_back(&input.node());
    }
    if (nodes.size() < 2) return;
    for (Node* node : nodes) {
        try {
            calls_.push_back(node->transformation()->prepare(node->signature(), node->function()));
        } catch (const Interrupted&) {
            for (const Index id : visited_) looked_at.erase(id);
            throw;
        } catch (const std::exception&) {
            break;  // The node reports it, with its name, if it ever runs.
        }
    }
}

Lookahead::~Lookahead() {
    for (const Index id : visited_) looked_at.erase(id);
}

std::vector<Node*> never_run(const Outputs& outputs) {
    std::vector<Node*> nodes;
    for (const Output& output : outputs) {
        if (awaits_first_run(output.node())) nodes.push_back(&output.node());
    }
    return nodes;
}

}  // namespace gna
