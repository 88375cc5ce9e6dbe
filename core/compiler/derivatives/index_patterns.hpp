#pragma once

#include <deque>

#include "core/graph/context.hpp"
#include "core/graph/output.hpp"

/// The constants that say where the values of a sparse derivative belong.
namespace gna {

inline const Placement for_patterns{Device::cpu, DType::float64};

/// Whether an index is the same in every run and for every problem.
bool is_structure(const Output& index, const Names& batch);

/// Equal ones are kept once, so that their values are added.
class IndexPatterns {
   public:
    struct Pattern {
        Output indices;  ///< each a position plus 1, or 0
        Axes slots;
        std::vector<double> values;
    };

    const Pattern& operator[](int number) const { return all_[number]; }
    int add(const Output& indices, const Axes& slots = {});

   private:
    std::deque<Pattern> all_;
};

}  // namespace gna
