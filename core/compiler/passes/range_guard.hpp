#pragma once

#include <functional>
#include <unordered_map>

#include "core/graph/output.hpp"

namespace gna {

/// Folding regroups a product if no partial product can leave the range of numbers, which it judges
/// by the values of that moment. This tells whether later values keep within the room that was
/// left.
///
/// Magnitudes are in powers of ten, and a span is the distance of one from 0. Values are known by
/// the ids that folding gives them, which ascend from the parts to the whole.
class RangeGuard {
   public:
    using Factors = std::vector<int>;

    /// A placeholder for a piece of an array has no values, and is judged by the whole.
    void add_piece(const Output& piece, const Output& whole) { wholes_[piece] = whole; }
    const Output& whole_of(const Output& x) const {
        return wholes_.contains(x) ? wholes_.at(x) : x;
    }

    void add_leaf(int id, const Output& output, double magnitude);

    /// A value that is as large as the largest of some products. One that `follows_any`
    /// may also be as small as the smallest, or its inverse.
    void add_value(int id, std::vector<Factors> terms, bool follows_any);

    /// The spans of these factors may together grow by `room`.
    void add_limit(Factors factors, double room);

    /// Drops what no limit depends on. It comes between the functions above and those below.
    void finish();

    const Outputs& leaves() const { return leaves_; }

    /// `magnitude` gives the present one of each of `leaves()`.
    bool holds(const std::function<double(std::size_t leaf)>& magnitude);

   private:
    struct Entry {
        Output leaf = {};
        double magnitude = 0;
        std::vector<Factors> terms = {};
        bool follows_any = false;
        double up = 0;    ///< how much its span has grown, above 1
        double down = 0;  ///< and below
    };

    Entry& entry(int id);
    double total(const Factors& factors, double Entry::*side) const;
    double growth_of(const Factors& factors) const;
    void propagate();

    std::unordered_map<Output, Output> wholes_;
    std::vector<Entry> entries_;
    std::vector<std::pair<Factors, double>> limits_;
    Outputs leaves_;
    std::vector<int> leaf_ids_;
    double harmless_ = 0;  ///< a growth that all leaves may have at once
};

}  // namespace gna
