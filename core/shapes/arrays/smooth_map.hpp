#pragma once

#include "core/graph/node.hpp"
#include "core/shapes/arrays/map.hpp"

namespace gna {

/// A map that chooses between formulas only where they meet with the same slopes. A fit then need
/// not look out for kinks.
class SmoothMap : public Map {
   public:
    using Map::Map;
};

inline Output smooth_map(std::string kind, const Outputs& inputs,
                         const Map::Definition& definition) {
    return apply<SmoothMap>(inputs, std::move(kind), numbered("x", inputs.size()), Names{"result"},
                            definition);
}

}  // namespace gna
