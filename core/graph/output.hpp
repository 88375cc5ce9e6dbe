#pragma once

#include <memory>
#include <span>

#include "core/graph/axes.hpp"

namespace gna {

class Node;

/// A handle on one output of a node. It keeps the node and its ancestors alive.
class Output {
   public:
    Output() = default;
    Output(std::shared_ptr<Node> node, int index) : node_(std::move(node)), index_(index) {}

    explicit operator bool() const { return node_ != nullptr; }
    bool operator==(const Output&) const = default;

    Node& node() const { return *node_; }
    const std::shared_ptr<Node>& shared_node() const { return node_; }
    int index() const { return index_; }

    const Type& type() const;
    const Axes& axes() const { return type().axes; }

    /// The type, with an open axis closed at its present length, for which it evaluates.
    Type closed_type() const;

    /// The node's name, and the output's where it has several.
    std::string name() const;
    const Output& named(std::string name) const;

    /// Evaluate, and give the memory on `side`, laid out as `type()` says. It is valid until the
    /// node runs again.
    const void* read(Device side) const;

    /// The same, but the memory never changes while it is held.
    std::shared_ptr<const void> share(Device side = Device::cpu) const;

    /// Evaluate, and say on which side the values were written.
    Device side() const;

    /// Evaluate, and copy the values out with the last of `axes()` running fastest.
    std::vector<double> values() const;

   private:
    std::shared_ptr<Node> node_;
    int index_ = 0;
};

using Outputs = std::vector<Output>;

}  // namespace gna

template <>
struct std::hash<gna::Output> {
    std::size_t operator()(const gna::Output& output) const noexcept {
        return std::hash<const void*>()(output.shared_node().get()) + output.index();
    }
};
