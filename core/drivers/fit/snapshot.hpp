#pragma once

#include "core/graph/source.hpp"

namespace gna {

/// The values that the sources behind an output have now.
class Snapshot {
   public:
    explicit Snapshot(const Output& output);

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

    /// For a source that the snapshot's user sets anyway.
    void forget(const Output& source);

   private:
    std::vector<std::pair<Output, std::shared_ptr<const void>>> values_;
};

}  // namespace gna
