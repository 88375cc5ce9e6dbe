#include "core/graph/axes.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <set>

#include "core/graph/errors.hpp"

namespace gna {
namespace {

void assign_strides(Type& type, const Names& outer_to_inner) {
    type.strides.assign(type.axes.size(), 0);
    Index stride = 1;
    for (auto name = outer_to_inner.rbegin(); name != outer_to_inner.rend(); ++name) {
        const Axis& axis = type.axis(*name);
        type.strides[&axis - type.axes.data()] = stride;
        stride *= std::max<Index>(axis.size, 1);
    }
}

void require_agreement(const Axis& a, const Axis& b) {
    if (a.size != b.size) {
        throw WiringError(text("axis ", quote(a.name), " has ", a.size,
                               " entries in one place and ", b.size,
                               " in another. Rebin, select or rename one of them."));
    }
    if (a.labels && b.labels && a.labels != b.labels) {
        const auto [x, y] = std::ranges::mismatch(*a.labels, *b.labels);
        if (x != a.labels->end()) {
            throw WiringError(text("the labels of axis ", quote(a.name), " differ: ", quote(*x),
                                   " against ", quote(*y), ". Select them in one order."));
        }
    }
    if (a.edges && b.edges && a.edges != b.edges) {
        for (Index k = 0; k <= a.size; ++k) {
            if (is_edge(a, k, (*b.edges)[k])) continue;
            throw WiringError(text(std::setprecision(12), "the edges of axis ", quote(a.name),
                                   " differ: ", (*a.edges)[k], " against ", (*b.edges)[k],
                                   ". Rebin one of them."));
        }
    }
}

}  // namespace

bool is_edge(const Axis& axis, Index k, double value) {
    const std::vector<double>& edges = *axis.edges;
    double width = std::numeric_limits<double>::infinity();
    if (k > 0) width = edges[k] - edges[k - 1];
    if (k < axis.size) width = std::min(width, edges[k + 1] - edges[k]);
    // The rounding of the outermost edges reaches all of an even axis.
    const double greatest = std::max(std::abs(edges.front()), std::abs(edges.back()));
    const double rounding = 2 * std::numeric_limits<float>::epsilon() * greatest;
    return value == edges[k] || std::abs(value - edges[k]) <= std::min(rounding, 1e-3 * width);
}

Axis Axis::labelled(std::string name, Names labels) {
    std::set<std::string> seen;
    for (const auto& label : labels) {
        if (!seen.insert(label).second) {
            throw WiringError(
                text("Axis ", quote(name), " has the label ", quote(label), " twice."));
        }
    }
    const Index size = std::ssize(labels);
    return {std::move(name), size, std::make_shared<const Names>(std::move(labels))};
}

Axis Axis::binned(std::string name, std::vector<double> edges) {
    if (edges.empty()) throw WiringError(text("Axis ", quote(name), " needs at least one edge."));
    for (std::size_t i = 0; i < edges.size(); ++i) {
        if (!std::isfinite(edges[i]) || (i > 0 && edges[i] <= edges[i - 1])) {
            throw WiringError(text("The edges of axis ", quote(name),
                                   " must be finite and increase, but edge ", i, " is ", edges[i],
                                   "."));
        }
    }
    const Index size = std::ssize(edges) - 1;
    return {std::move(name), size, nullptr,
            std::make_shared<const std::vector<double>>(std::move(edges))};
}

std::string Axis::entry(Index position) const {
    return labels ? (*labels)[position] : std::to_string(position);
}

bool contains(const Names& names, const std::string& name) {
    return std::ranges::find(names, name) != names.end();
}

const Axis* find(const Axes& axes, const std::string& name) {
    const auto found = std::ranges::find(axes, name, &Axis::name);
    return found == axes.end() ? nullptr : &*found;
}

Names names_of(const Axes& axes) {
    Names names;
    for (const Axis& axis : axes) names.push_back(axis.name);
    return names;
}

Names primed(const Names& names) {
    Names result = names;
    for (auto& name : result) name += "'";
    return result;
}

Axes without(const Axes& axes, const Names& names) {
    Axes rest = axes;
    std::erase_if(rest, [&](const Axis& axis) { return contains(names, axis.name); });
    return rest;
}

Index element_count(const Axes& axes) {
    Index count = 1;
    for (const Axis& axis : axes) count *= axis.size;
    return count;
}

void align(Axes& axes, const Axes& more) {
    for (const Axis& axis : more) {
        const auto known = std::ranges::find(axes, axis.name, &Axis::name);
        if (known == axes.end()) {
            axes.push_back(axis);
            continue;
        }
        require_agreement(*known, axis);
        if (!known->labels) known->labels = axis.labels;
        if (!known->edges) known->edges = axis.edges;
        if (!known->caption) known->caption = axis.caption;
    }
}

std::string to_string(const Axes& axes) {
    std::string result = "(";
    for (const Axis& axis : axes) {
        result += (result.size() > 1 ? ", " : "") + axis.name + ": " +
                  (axis.open ? "open" : std::to_string(axis.size));
    }
    return result + ")";
}

Names element_names(const std::string& name, const Axes& axes) {
    Names names = {name};
    for (const Axis& axis : axes) {
        Names longer;
        for (const auto& stem : names) {
            for (Index k = 0; k < axis.size; ++k) {
                longer.push_back(stem + (&axis == axes.data() ? "[" : ",") + axis.entry(k) +
                                 (&axis == &axes.back() ? "]" : ""));
            }
        }
        names = std::move(longer);
    }
    return names;
}

Type::Type(DType precision, Axes given) : dtype(precision), axes(std::move(given)) {
    double count = 1;
    for (const Axis& axis : axes) {
        if (find(axes, axis.name) != &axis) {
            throw WiringError(text("axis ", quote(axis.name), " appears twice in ", to_string(axes),
                                   ". A square matrix has ", axis.name, " and ", axis.name, "'."));
        }
        if (&axis != axes.data() && (axis.open || (is_open() && axis.size == 0))) {
            throw WiringError(text("the axes ", to_string(axes), " are not those of a column: one ",
                                   "open axis first, and then rows that are not empty."));
        }
        if (axis.size < 0)
            throw WiringError(text("axis ", quote(axis.name), " has a negative size."));
        count *= static_cast<double>(std::max<Index>(axis.size, 1));
    }
    if (axes.size() > max_axes || count > 1e18) {
        throw WiringError(text("an array with axes ", to_string(axes), " is beyond the limits of ",
                               max_axes, " axes and 1e18 elements."));
    }
    Names order = names_of(axes);
    if (is_column()) {
        assign_strides(*this, order);
        return;
    }
    std::ranges::sort(order, [&](const std::string& a, const std::string& b) {
        return std::tie(axis(a).size, a) < std::tie(axis(b).size, b);
    });
    assign_strides(*this, order);
}

Type Type::with_inner(const Names& inner) const {
    Names order = memory_order();
    std::erase_if(order, [&](const std::string& name) { return contains(inner, name); });
    order.insert(order.end(), inner.begin(), inner.end());
    Type result = *this;
    assign_strides(result, order);
    return result;
}

Type Type::as(DType precision) const {
    Type result = *this;
    result.dtype = precision;
    return result;
}

Index Type::row_size() const { return is_open() ? strides[0] : size(); }

Type Type::closed(Index elements) const {
    Type result = *this;
    if (is_open()) result.axes[0] = {axes[0].name, elements / row_size()};
    return result;
}

const Axis& Type::axis(const std::string& name) const {
    const Axis* found = find(axes, name);
    if (!found)
        throw WiringError(text("there is no axis ", quote(name), " in ", to_string(axes), "."));
    return *found;
}

Index Type::stride(const std::string& name) const {
    const Axis* found = find(axes, name);
    return found ? strides[found - axes.data()] : 0;
}

Names Type::memory_order() const {
    Names order = names_of(axes);
    std::ranges::stable_sort(
        order, [&](const std::string& a, const std::string& b) { return stride(a) > stride(b); });
    return order;
}

bool Type::has_any(const Axes& others) const {
    return std::ranges::any_of(others, [&](const Axis& axis) { return has(axis.name); });
}

bool Type::same_layout(const Type& other) const {
    return dtype == other.dtype && std::ranges::all_of(axes, [&](const Axis& axis) {
               return axis.size <= 1 || stride(axis.name) == other.stride(axis.name);
           });
}

std::string Type::describe_element(Index offset) const {
    std::string result;
    for (std::size_t i = 0; i < axes.size(); ++i) {
        result += text(i ? ", " : "", axes[i].name, "=",
                       axes[i].entry(offset / strides[i] % axes[i].size));
    }
    return result;
}

}  // namespace gna
