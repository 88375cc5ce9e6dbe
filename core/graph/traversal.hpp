#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "core/graph/node.hpp"

namespace gna {

using OutputSet = std::unordered_set<Output>;
using OutputMap = std::unordered_map<Output, Output>;

/// What a rewrite takes a node to be computed from. A frozen node is a constant, and one that is
/// read through a plan is an alias of its definition.
Outputs operands(const Node& node);
TransformationPtr operation(const Node& node);

/// The nodes behind `outputs`, each after its operands. Outputs for which `stop` holds are left
/// out, with whatever only they lead to.
std::vector<Node*> upstream(const Outputs& outputs,
                            const std::function<bool(const Output&)>& stop = {});

/// The part of a graph that lies between some outputs and some of their ancestors.
class DependentSubgraph {
   public:
    DependentSubgraph(const Outputs& outputs, const Outputs& sources);

    /// The nodes that depend on the sources, each after its operands.
    const std::vector<Node*>& nodes() const { return nodes_; }

    /// Whether it is one of the sources or depends on them.
    bool varies(const Output& output) const {
        return sources_.contains(output) || members_.contains(&output.node());
    }

    bool is_source(const Output& output) const { return sources_.contains(output); }

    /// Whether every node treats the entries along `axis` one by one.
    bool passes(const std::string& axis) const;

    bool has_float32() const;

    /// Whether these axes pass through, and come from elsewhere than the sources.
    bool is_batch(const Axes& axes) const;

    /// The operands of `nodes()` that are not among them, the sources included.
    Outputs boundary() const;

   private:
    OutputSet sources_;
    std::vector<Node*> nodes_;
    std::unordered_set<const Node*> members_;
};

/// Notices when a node behind some outputs is frozen, thawed or switched.
class Revision {
   public:
    explicit Revision(const Outputs& outputs);
    bool current() const;

    /// Whether the same sources still give the same values, to rounding.
    bool same_values() const;

   private:
    struct Watched;

    std::shared_ptr<Watched> watched_;
};

/// As few of `outputs` as a `GraphLock` needs to claim all their graphs.
Outputs one_of_each_graph(const Outputs& outputs);

}  // namespace gna
