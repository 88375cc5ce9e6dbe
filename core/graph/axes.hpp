#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cugna/types.hpp"

namespace gna {

using Names = std::vector<std::string>;

/// Of any one array, those that derivatives and batches add included.
inline constexpr int max_axes = 24;

/// Along an open axis, in one evaluation.
inline constexpr Index max_rows = 0x7fffffff;

/// What plots write beside an axis. It has no effect on any value.
struct Caption {
    std::string label;
    std::string unit;
};

struct Axis {
    std::string name;
    Index size = 0;
    std::shared_ptr<const Names> labels = {};               ///< `size` of them, or null
    std::shared_ptr<const std::vector<double>> edges = {};  ///< `size + 1`, increasing, or null

    /// Its length is a result, and `size` is 0. An array has at most one, as its first axis, and
    /// then lies in memory row by row.
    bool open = false;

    std::shared_ptr<const Caption> caption = {};

    static Axis opened(std::string name) { return {std::move(name), 0, {}, {}, true}; }
    static Axis labelled(std::string name, Names labels);
    static Axis binned(std::string name, std::vector<double> edges);

    Axis renamed(std::string to) const {
        return {std::move(to), size, labels, edges, open, caption};
    }

    /// The columns of a square matrix whose rows are this axis.
    Axis primed() const { return renamed(name + "'"); }

    /// The label of an entry, or else its position.
    std::string entry(Index position) const;
};

/// Whether `value` stands for edge k, though either was rounded to float32, as in a ROOT file.
bool is_edge(const Axis& axis, Index k, double value);

using Axes = std::vector<Axis>;

bool contains(const Names& names, const std::string& name);
const Axis* find(const Axes& axes, const std::string& name);
Names names_of(const Axes& axes);
Names primed(const Names& names);
Axes without(const Axes& axes, const Names& names);
Index element_count(const Axes& axes);

/// Append those of `more` that are new. Axes of one name must agree on size, and on labels and
/// edges where both have them.
void align(Axes& axes, const Axes& more);

/// "(site: 8, energy: 240)"
std::string to_string(const Axes& axes);

/// "power[R1]" and so on, with the last axis running fastest.
Names element_names(const std::string& name, const Axes& axes);

/// A dense array's precision, axes and layout. The order of `axes` is the user's; that in memory
/// is given by `strides` alone.
struct Type {
    DType dtype = DType::float64;
    Axes axes;
    std::vector<Index> strides;

    Type() = default;

    /// The standard layout, with longer axes innermost: vector loops are long, and all arrays
    /// agree on the relative order of their axes.
    Type(DType dtype, Axes axes);

    /// With `inner` contiguous, in that order, and the other axes outside.
    Type with_inner(const Names& inner) const;
    Type row_major() const { return with_inner(names_of(axes)); }
    Type as(DType precision) const;

    Index size() const { return element_count(axes); }
    Index bytes() const { return size() * size_of(dtype); }
    bool has(const std::string& name) const { return find(axes, name) != nullptr; }
    bool has_any(const Axes& others) const;

    bool is_open() const { return !axes.empty() && axes[0].open; }

    /// Whether only transformations that take columns can read it.
    bool is_column() const { return is_open() || is_integer(dtype); }

    /// The elements for each entry of an open axis; without one, all of them.
    Index row_size() const;

    /// That of an array of so many elements, with an open axis closed at the length that gives.
    Type closed(Index elements) const;

    /// Throws WiringError if there is none.
    const Axis& axis(const std::string& name) const;

    /// 0 for an axis that the array lacks.
    Index stride(const std::string& name) const;

    /// The names from outermost to innermost in memory.
    Names memory_order() const;

    /// Whether arrays of the two types, which have the same axes, are the same bytes.
    bool same_layout(const Type& other) const;

    /// "site=far, energy=3" for the element at `offset` in memory.
    std::string describe_element(Index offset) const;
};

}  // namespace gna
