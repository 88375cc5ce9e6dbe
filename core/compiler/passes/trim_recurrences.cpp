#include "core/compiler/passes/trim_recurrences.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/compiler/derivatives/alternatives.hpp"
#include "core/compiler/derivatives/derivative_marks.hpp"
#include "core/compiler/recurrences/iterate.hpp"
#include "core/compiler/recurrences/recurrence.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/source.hpp"

namespace gna {
namespace {

const Recurrence* as_recurrence(const Node& node) {
    return node.frozen() ? nullptr : dynamic_cast<const Recurrence*>(node.transformation().get());
}

/// A body in which no array counts as read for its axes alone.
Body without_false_reads(const Body& body, bool careful) {
    const Outputs chosen = choose_alternatives(body.results(), body.arguments(), careful);
    const auto rule = [&](const Node& node, Outputs inputs) {
        const Transformation& transformation = *node.transformation();
        if (!careful && dynamic_cast<const DerivativeMark*>(&transformation))
            return Outputs{inputs[0]};
        if (transformation.kind() != "Broadcast") return Outputs();
        for (Output& like : inputs | std::views::drop(1)) {
            if (as_number(like)) continue;
            like = placeholder(like.type(), like.name());
        }
        return reapply(node, inputs);
    };
    return {body.arguments(), rewrite(chosen, upstream(chosen), {}, rule), body.precision()};
}

/// The nodes that run one loop.
class SharedLoop {
   public:
    void add(Node& node) { members_.push_back(&node); }
    const Node& first() const { return *members_[0]; }

    /// Gives the inputs that are still needed.
    Outputs trim(const OutputSet& read, bool careful) {
        const Recurrence& recurrence = *as_recurrence(first());
        const std::size_t states = recurrence.body()->states();
        Body::Marks wanted(states);
        for (Node* member : members_) {
            for (int k = 0; k < std::ssize(member->signature().outputs); ++k) {
                if (!read.contains(member->output(k))) continue;
                const bool last = k < static_cast<int>(states);
                const History own = last ? History{static_cast<std::size_t>(k)}
                                         : as_recurrence(*member)->histories()[k - states];
                wanted[own.state] = true;
                if (!last && !std::ranges::count(histories_, own)) histories_.push_back(own);
            }
        }
        const PlacementScope scope(derived_placement(first()));
        const Body whole =
            without_false_reads(*recurrence.body_for(members_[0]->signature()), careful);
        kept_ = whole.with_sources(wanted);
        arguments_ = chosen(whole.arguments());
        next_ = chosen(whole.results());
        return chosen(first().inputs());
    }

    /// In the place of a member's outputs. One that nothing reads stays as it is.
    Outputs outputs_of(Node& member, const Outputs& inputs, const DependentSubgraph& subgraph) {
        if (made_.empty()) wire(member, chosen(inputs), subgraph);
        Outputs outputs = member.outputs();
        const std::vector<History>& own = as_recurrence(member)->histories();
        const std::size_t states = outputs.size() - own.size();
        for (std::size_t k = 0; k < states; ++k) {
            if (kept_[k]) outputs[k] = made_[position(k)];
        }
        for (std::size_t h = 0; h < own.size(); ++h) {
            const auto found = std::ranges::find(histories_, own[h]);
            if (found != histories_.end())
                outputs[states + h] = *(made_.end() - (histories_.end() - found));
        }
        return outputs;
    }

   private:
    /// Now that the sizes are known and what varies, the step is closed anew.
    void wire(const Node& member, Outputs inputs, const DependentSubgraph& subgraph) {
        const Outputs before = chosen(member.inputs());
        OpenStep step{{arguments_.begin(), arguments_.begin() + std::ssize(next_)}, next_};
        OutputSet& fixed = step.fixed.emplace();
        for (std::size_t k = next_.size(); k < inputs.size(); ++k) {
            step.outside[arguments_[k]] = inputs[k];
            if (!subgraph.varies(before[k])) fixed.insert(arguments_[k]);
        }
        inputs.resize(next_.size());
        for (std::size_t k = 0; k < inputs.size(); ++k)
            inputs[k] = repeated_along(inputs[k], arguments_[k].axes());
        std::vector<History> histories = histories_;
        for (History& history : histories) history.state = position(history.state);
        made_ = wire_recurrence(step, inputs, as_recurrence(member)->steps(), histories);
        made_[0].named(member.name());
    }

    Outputs chosen(const Outputs& all) const {
        Outputs some;
        for (std::size_t k = 0; k < all.size(); ++k) {
            if (kept_[k]) some.push_back(all[k]);
        }
        return some;
    }

    std::size_t position(std::size_t state) const {
        return std::ranges::count(kept_ | std::views::take(state), true);
    }

    std::vector<Node*> members_;
    std::vector<History> histories_;
    Body::Marks kept_;
    Outputs arguments_;
    Outputs next_;
    Outputs made_;
};

}  // namespace

Outputs trim_recurrences(const Outputs& outputs, const Outputs& vary, bool careful) {
    const DependentSubgraph subgraph(outputs, vary);
    std::vector<Node*> nodes = upstream(outputs, [&](const Output& x) {
        return subgraph.is_source(x) || (!subgraph.varies(x) && !x.node().derived());
    });
    using Key = std::tuple<const Body*, DType, std::vector<std::pair<Index, int>>>;
    std::map<Key, SharedLoop> loops;
    std::unordered_map<const Node*, SharedLoop*> loop_of;
    for (Node* node : nodes) {
        if (!as_recurrence(*node)) continue;
        Key key{as_recurrence(*node)->body().get(), node->precision(), {}};
        for (const Output& x : node->inputs())
            std::get<2>(key).emplace_back(x.node().id(), x.index());
        (loop_of[node] = &loops[key])->add(*node);
    }
    if (loops.empty()) return outputs;

    // All readers of a loop come after its first node, and all its inputs before.
    OutputSet read(outputs.begin(), outputs.end());
    const auto is_read = [&](Node* node) {
        return std::ranges::any_of(node->outputs(), [&](const Output& x) {
            return read.contains(x) && !subgraph.is_source(x);
        });
    };
    for (Node* node : nodes | std::views::reverse) {
        Outputs inputs;
        if (const auto found = loop_of.find(node); found != loop_of.end()) {
            if (node == &found->second->first()) inputs = found->second->trim(read, careful);
        } else if (is_read(node)) {
            inputs = operands(*node);
            // The alias of a node with parts reads each result only for its own readers.
            if (dynamic_cast<const Alias*>(operation(*node).get())) {
                for (int k = 0; k < std::ssize(inputs); ++k) {
                    if (!read.contains(node->output(k))) inputs[k] = {};
                }
                std::erase(inputs, Output());
            }
        }
        read.insert(inputs.begin(), inputs.end());
    }
    std::erase_if(nodes, [&](Node* node) { return !is_read(node); });
    OutputMap replaced;
    for (const Output& x : vary) replaced[x] = x;
    return rewrite(outputs, nodes, replaced, [&](Node& node, const Outputs& inputs) {
        if (const auto found = loop_of.find(&node); found != loop_of.end())
            return found->second->outputs_of(node, inputs, subgraph);
        const bool joins = dynamic_cast<const Alias*>(node.transformation().get()) &&
                           !node.frozen() && inputs.size() > 1;
        return joins ? inputs : Outputs();
    });
}

}  // namespace gna
