#include "core/graph/specialisation.hpp"

#include <algorithm>

namespace gna {

bool Assumptions::can_cover(const Output& fixed) const {
    return std::ranges::none_of(batch_,
                                [&](const std::string& axis) { return fixed.type().has(axis); });
}

const Outputs& Assumptions::derived_from(const Output& fixed,
                                         const std::function<Outputs()>& derive) {
    const auto known = derived_.find(fixed);
    return known != derived_.end() ? known->second : derived_[fixed] = derive();
}

void Assumptions::add(const Output& violations) {
    if (std::ranges::count(violations_, violations) == 0) violations_.push_back(violations);
}

bool Assumptions::hold() const {
    return std::ranges::all_of(violations_, [](const Output& x) { return x.values()[0] == 0; });
}

}  // namespace gna
