#pragma once

#include <optional>
#include <vector>

#include "cugna/convert.hpp"
#include "cugna/device.hpp"
#include "cugna/kernel.hpp"

/// The two sides of a Conversion. Both take dimensions from the outermost to the innermost of the
/// destination: at least one, and none empty.
namespace gna::strided {

using Dimensions = std::vector<Conversion::Dimension>;

/// What narrowing has seen, as bits.
enum Seen : std::uint8_t { overflow = 1, tiny = 2, significant = 4 };

constexpr double overflow_from = 0x1.ffffffp127;  ///< the least value that rounds to infinity
constexpr double tiny_below = 0x1p-126;
constexpr double significant_from = 1e-31;

constexpr bool narrows(DType from, DType to) { return size_of(to) < size_of(from); }

class HostCopy {
   public:
    HostCopy(DType from, DType to, Dimensions dimensions);

    /// Returns what was seen.
    int run(const void* from, void* to) const;

   private:
    template <class From, class To>
    int copy_tiles(const void* from, void* to, Index begin, Index end) const;

    int (HostCopy::*copy_tiles_)(const void*, void*, Index, Index) const;
    Conversion::Dimension rows_{1, 0, 0}, columns_{1, 0, 0};
    Index tile_rows_, tile_columns_;
    Dimensions loops_;  ///< the outer dimensions, then the tiles along rows and along columns
    Index tiles_ = 1;
};

class DeviceCopy {
   public:
    DeviceCopy(DType from, DType to, const Dimensions& dimensions);

    void run(const void* from, void* to);

    /// What the last run saw. Waits for it, if it narrowed.
    int seen() const;

   private:
    bool narrows_;
    Index count_;
    Dimensions dimensions_;
    Index tiles_;  ///< of a transposition, or else 0
    Kernel kernel_;
    std::shared_ptr<void> tally_;
    std::optional<Flags> seen_;
};

}  // namespace gna::strided
