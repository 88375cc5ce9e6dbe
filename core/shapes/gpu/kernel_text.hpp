#pragma once

#include "core/shapes/formula/loop.hpp"

namespace gna {

/// What the kernels of all loops have in common, as CUDA source. A kernel's own code becomes the
/// body of a function that sees its `block`, the arrays `in0`... and `out0`..., and `numbers`.
/// The sizes and strides that a batch can change are among those, so the code serves any batch.
class KernelText {
   public:
    explicit KernelText(const Loop& loop);

    template <class... Parts>
    void line(const Parts&... parts) {
        body_ += text(parts..., '\n');
    }

    /// A number that the kernel gets as an argument.
    std::string size(Index value);

    /// `flat` divided by such a number, without a division.
    std::string quotient(const std::string& flat, Index divisor);

    /// Declares `i0`... for the dimensions, given fastest first, from one counter over them all.
    void split_index(const char* flat, const std::vector<std::size_t>& dimensions);

    /// The offset of an access at the indices `i0`...
    std::string position(const Loop::Access& access);

    /// How far apart the entries lie that a lookup or a scatter chooses from.
    std::string index_stride(const Loop::Access& access) {
        return stride(loop_.sizes.size(), access.index_stride);
    }

    /// An input at the indices `i0`..., or from where `read_from` says that it lies.
    std::string load(int slot);
    void read_from(std::map<int, std::string> places) { places_ = std::move(places); }

    /// Loads the inputs of several items at once, which keeps more bytes on their way from memory.
    /// `place_item` declares the indices of `item`, and `compute_and_store` then needs an `item`
    /// too.
    void load_ahead(Index items, const std::function<void()>& place_item);

    /// Computes `v0`..., one for each instruction, and writes the stores that sum nothing. With
    /// `near`, sines assume moderate angles. That needs `watch_angles` before it, and the condition
    /// `met_large_angle` then tells a thread that its results are wrong.
    void compute_and_store(bool near = false);
    void watch_angles() { line("Order widest = 0;"); }
    static constexpr const char* met_large_angle =
        "(widest > order_of(gna::sine::Constants<T>::limit))";

    /// Everything up to the entry point.
    std::string function() const;

    /// The formula's numbers are arguments, so that one compiled kernel serves any values.
    const std::vector<double>& numbers() const { return numbers_; }
    const std::vector<std::uint32_t>& sizes() const { return sizes_; }

   private:
    std::string lookup(int id);
    std::string stride(std::size_t dimension, Index value);

    const Loop& loop_;
    bool wide_;  ///< whether positions need 64 bits. Sizes are then written into the code.
    std::string body_;
    std::vector<std::uint32_t> sizes_;
    std::map<std::pair<std::size_t, Index>, std::string> strides_;
    std::vector<double> numbers_;
    std::map<int, std::string> places_;
};

bool has_sines(const Loop& loop);

/// The dimensions of a loop in the order in which neighbouring threads should take them.
struct Dimensions {
    explicit Dimensions(const Loop& loop);

    std::vector<std::size_t> kept;  ///< fastest first
    std::vector<std::size_t> summed;
    Index units = 1;  ///< the entries along all of `kept`
    Index terms = 1;
    bool terms_adjacent = false;  ///< the terms, not the units, are contiguous in memory
};

}  // namespace gna
