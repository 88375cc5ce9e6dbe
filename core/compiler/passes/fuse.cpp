#include "core/compiler/passes/fuse.hpp"

#include <algorithm>
#include <set>

#include "core/compiler/passes/detached_checks.hpp"
#include "core/compiler/passes/fused.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/machine.hpp"

namespace gna {
namespace {

std::string key_of(Axes axes, const Node& node) {
    std::ranges::sort(axes, {}, &Axis::name);
    return text(to_string(axes), to_string(node.precision()), to_string(node.device()));
}

Names common(Names a, const Names& b) {
    std::erase_if(a, [&](const std::string& name) { return !contains(b, name); });
    return a;
}

/// Nodes are taken as they become ready, those with the smallest loops first, so that a large
/// loop is put off until all that can share it is ready.
class Fuser {
   public:
    Fuser(const Outputs& outputs, const Outputs& vary)
        : outputs_(outputs), subgraph_(outputs, vary), wanted_(outputs.begin(), outputs.end()) {
        for (Node* node : subgraph_.nodes()) {
            std::unordered_set<const Node*> read;
            for (const Output& input : operands(*node)) read.insert(&input.node());
            for (const Node* source : read) readers_[source]++;
        }
        for (Node* node : subgraph_.nodes()) add(node);
        for (int k = 0; k < std::ssize(items_); ++k) {
            if (items_[k].inputs.empty()) becomes_ready(k);
        }
    }

    Outputs run() {
        while (!ready_.empty()) take(ready_.begin()->second);
        return now(outputs_);
    }

   private:
    struct Item {
        Node* node;
        bool loop = false;
        bool scatters = false;
        bool asserts = false;
        Axes domain = {};  ///< without the unrolled axes
        Names summed = {};
        Names unrolled = {};
        std::string key = {};
        std::vector<int> inputs = {};
        std::vector<int> inlined = {};  ///< the inputs that can be computed in its own loop
        std::vector<int> users = {};
        double chain = 1;     ///< the nodes inlined behind it, a shared one counting in part
        bool shares = false;  ///< one of them has other readers
        std::size_t waiting = 0;
        bool stored = false;  ///< it must reach memory whatever is fused
        bool done = false;

        bool elementwise() const { return loop && !scatters && summed.empty(); }
    };

    using Likeness = std::tuple<std::string, double, double>;
    static Likeness likeness(const Item& item) {
        return {item.key, item.chain, item.node->transformation()->flops(item.node->signature())};
    }

    void add(Node* node) {
        const int position = static_cast<int>(items_.size());
        Item item{node};
        const Transformation* transformation = node->transformation().get();
        const auto* sum = dynamic_cast<const Contract*>(transformation);
        const auto* scatter = dynamic_cast<const Scatter*>(transformation);
        const bool looks_up = !scatter && dynamic_cast<const Lookup*>(transformation);
        item.scatters = scatter != nullptr;
        item.asserts = dynamic_cast<const Assertion*>(transformation) != nullptr;
        item.loop = dynamic_cast<const Map*>(transformation) || item.asserts || scatter ||
                    looks_up || (sum && !sum->is_gemm(node->signature()));
        if (looks_up) {
            item.domain = node->signature().outputs[0].axes;
        } else if (item.loop) {
            item.domain = aligned_axes(node->signature().inputs);
        }
        if (item.loop && sum) item.summed = sum->over();
        const Node* table = looks_up ? &node->inputs()[0].node() : nullptr;
        for (const Output& input : operands(*node)) {
            const auto found = positions_.find(&input.node());
            if (found != positions_.end() && !std::ranges::count(item.inputs, found->second))
                item.inputs.push_back(found->second);
        }
        if (item.loop && sum && sum->unrolled()) {
            item.unrolled = *sum->unrolled();
            item.domain = without(item.domain, item.unrolled);
        } else if (!item.summed.empty()) {
            unroll(item);
        }
        item.key = key_of(item.domain, *node);
        for (const int k : item.inputs) {
            Item& input = items_[k];
            input.users.push_back(position);
            if (input.node != table && can_inline(input, item)) {
                item.inlined.push_back(k);
                item.chain += input.chain / readers_[input.node];
                item.shares |= input.shares || readers_[input.node] > 1;
            } else {
                input.stored = true;
            }
        }
        item.waiting = item.inputs.size();
        item.stored =
            !item.elementwise() || std::ranges::any_of(node->outputs(), [&](const Output& output) {
                return wanted_.contains(output);
            });
        positions_[node] = position;
        items_.push_back(std::move(item));
    }

    bool can_inline(const Item& input, const Item& reader) {
        if (!reader.loop || !input.elementwise() || input.key != reader.key) return false;
        const int readers = readers_[input.node];
        if (readers > machine::fusion::readers ||
            reader.chain + input.chain / readers > machine::fusion::chain)
            return false;
        // Sums cannot all join one loop. Each would take its part of a shared chain away, and leave
        // the others to read many intermediate arrays.
        const bool shared = input.shares || readers > 1;
        return reader.elementwise() || !shared ||
               (!reader.scatters && input.chain < machine::fusion::short_chain);
    }

    /// A sum with a few more axes than a map that feeds it joins that map's loop.
    void unroll(Item& item) const {
        for (const int k : item.inputs) {
            const Item& input = items_[k];
            const Axes extra = without(item.domain, names_of(input.domain));
            if (!input.elementwise() ||
                element_count(input.domain) < machine::fusion::unrolling_elements ||
                element_count(extra) > machine::fusion::unrolled || element_count(extra) == 0 ||
                !common(names_of(extra), item.summed).empty()) {
                continue;
            }
            item.unrolled = names_of(extra);
            item.domain = input.domain;
            return;
        }
    }

    std::pair<Index, int> priority(int k) const {
        return {items_[k].loop ? element_count(items_[k].domain) : -1, k};
    }

    void becomes_ready(int first) {
        for (std::vector<int> open = {first}; !open.empty();) {
            const int k = open.back();
            open.pop_back();
            if (items_[k].stored && ready_.insert(priority(k)).second)
                alike_[likeness(items_[k])]++;
            for (const int user : items_[k].users) {
                if (std::ranges::count(items_[user].inlined, k) && --items_[user].waiting == 0)
                    open.push_back(user);
            }
        }
    }

    void finish(int k) {
        items_[k].done = true;
        ready_.erase(priority(k));
        for (const int user : items_[k].users) {
            if (!std::ranges::count(items_[user].inlined, k) && --items_[user].waiting == 0)
                becomes_ready(user);
        }
    }

    std::set<int> chain_of(int root) const {
        std::set<int> members;
        for (std::vector<int> open = {root}; !open.empty();) {
            const int k = open.back();
            open.pop_back();
            if (items_[k].done || !members.insert(k).second) continue;
            open.insert(open.end(), items_[k].inlined.begin(), items_[k].inlined.end());
        }
        return members;
    }

    bool many_on_gpu(const Item& item) const {
        return item.node->device() == Device::cuda &&
               alike_.at(likeness(item)) > machine::fusion::many_loops;
    }

    /// Grows a group with the ready loops over the same axes that gain from joining it.
    void gather_siblings(int first, std::set<int>& members, Names& summed) const {
        const Index size = element_count(items_[first].domain);
        std::size_t roots = 1;
        const bool joins_unrelated = size <= machine::large_array && !many_on_gpu(items_[first]);
        for (bool grown = true; grown;) {
            grown = false;
            int looked_at = 0;
            for (auto entry = ready_.begin(); entry != ready_.end() && entry->first == size &&
                                              ++looked_at < machine::fusion::neighbours;
                 ++entry) {
                const Item& item = items_[entry->second];
                if (item.key != items_[first].key || item.scatters ||
                    members.contains(entry->second) || roots >= machine::fusion::results ||
                    members.size() >= machine::fusion::members)
                    continue;
                const std::set<int> chain = chain_of(entry->second);
                // An assertion most likely reads what the group reads.
                const bool shares = item.asserts || std::ranges::any_of(chain, [&](int k) {
                                        return members.contains(k);
                                    });
                const Names both = common(summed, item.summed);
                const bool either_stores = summed.empty() || item.summed.empty();
                const bool same_sum =
                    both.size() == summed.size() && both.size() == item.summed.size();
                if (shares ? !(either_stores || !both.empty())
                           : !(same_sum && joins_unrelated &&
                               (roots < machine::fusion::unrelated || size == 1)))
                    continue;
                if (!item.summed.empty()) summed = summed.empty() ? item.summed : both;
                members.insert(chain.begin(), chain.end());
                ++roots;
                grown = true;
            }
        }
    }

    Outputs now(Outputs outputs) const {
        for (Output& output : outputs)
            output = current_.contains(output) ? current_.at(output) : output;
        return outputs;
    }

    void take(int first) {
        std::set<int> members = chain_of(first);
        Group group{.summed = items_[first].summed};
        if (items_[first].loop && !items_[first].scatters)
            gather_siblings(first, members, group.summed);
        for (const int k : members) {
            const Item& item = items_[k];
            group.members.push_back(item.node);
            group.unrolled.insert(group.unrolled.end(), item.unrolled.begin(), item.unrolled.end());
            if (item.stored || std::ranges::any_of(
                                   item.users, [&](int user) { return !members.contains(user); })) {
                std::ranges::copy(item.node->outputs(), std::back_inserter(group.results));
            }
        }
        if (members.size() > 1) {
            wire_fused(group, subgraph_, current_);
        } else {
            Node& node = *items_[first].node;
            const PlacementScope scope(Placement{node.device(), node.precision()});
            const Outputs copies = reapply(node, now(operands(node)));
            for (std::size_t k = 0; k < copies.size(); ++k) current_[group.results[k]] = copies[k];
        }
        for (const int k : members) finish(k);
    }

    Outputs outputs_;
    DependentSubgraph subgraph_;
    OutputSet wanted_;
    std::vector<Item> items_;
    std::unordered_map<const Node*, int> positions_;
    std::unordered_map<const Node*, int> readers_;
    std::set<std::pair<Index, int>> ready_;
    std::map<Likeness, int> alike_;  ///< how many have become ready
    OutputMap current_;
};

}  // namespace

Outputs fuse(const Outputs& outputs, const Outputs& vary) { return Fuser(outputs, vary).run(); }

}  // namespace gna
