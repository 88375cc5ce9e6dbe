#pragma once

#include "core/graph/source.hpp"

namespace gna {

/// The variables and parameters behind an output, but for some.
Outputs settable_behind(const Output& output, const Outputs& left_out);

/// The values that some sources have now.
class Snapshot {
   public:
    explicit Snapshot(const Outputs& sources);

    /// Those that have been set since, with the values that they had.
    std::vector<std::pair<Output, std::vector<double>>> changed() const;

    /// While it lives, sources have other values; then they get theirs back.
    class Visit {
       public:
        Visit() = default;
        explicit Visit(const Snapshot& snapshot);
        ~Visit();
        Visit(const Visit&) = delete;
        Visit& operator=(const Visit&) = delete;

        void set(const Output& source, std::span<const double> values);

       private:
        std::vector<std::pair<Output, std::vector<double>>> present_;
    };

   private:
    std::vector<std::pair<Output, std::shared_ptr<const void>>> values_;
};

}  // namespace gna
