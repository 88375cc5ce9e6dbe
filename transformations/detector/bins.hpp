#pragma once

#include "core/graph/registry.hpp"
#include "core/graph/source.hpp"

/// The rows of a response matrix are the bins that events end in. If it is square, its columns,
/// primed, are those that they come from.
namespace gna {

/// An attribute that is an axis with edges.
inline const Axis& bins_of(const Attributes& attributes, const std::string& name = "bins") {
    const Axis& bins = attributes.get<Axis>(name);
    if (!bins.edges) throw WiringError(text("axis ", quote(bins.name), " has no bin edges."));
    return bins;
}

inline Output lower_edges(const Axis& bins) {
    return constant(std::span(*bins.edges).first(bins.size), {bins});
}

inline Output upper_edges(const Axis& bins) {
    return constant(std::span(*bins.edges).last(bins.size), {bins});
}

}  // namespace gna
