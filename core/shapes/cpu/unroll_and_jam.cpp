#include "core/shapes/cpu/unroll_and_jam.hpp"

#include <algorithm>
#include <numeric>

#include "core/shapes/machine.hpp"

namespace gna {
namespace {

/// What each further entry of a dimension spares, in arrays that are read or written along the
/// tile.
int shared_accesses(const Loop& loop, int inner, int dimension) {
    const auto shares = [&](const Loop::Access& access) {
        return access.strides[inner] != 0 && access.strides[dimension] == 0;
    };
    int count = static_cast<int>(std::ranges::count_if(loop.loads, shares));
    for (const Loop::Store& store : loop.stores) {
        if (shares(store.to)) count += 2;
        if (store.to.strides[inner] == 0 && store.to.strides[dimension] == 0) ++count;
    }
    return count;
}

/// The entries of a dimension from `first` on, in `passes` of `copies` each.
Loop jammed(const Loop& loop, int dimension, Index first, Index passes, Index copies) {
    Loop result{loop.dtype, loop.sizes, {}, {}, {}};
    result.sizes[dimension] = passes;
    const auto moved = [&](Loop::Access access, Index copy) {
        access.offset += (first + copy) * access.strides[dimension];
        access.strides[dimension] *= copies;
        return access;
    };
    std::vector<int> slots(loop.loads.size());
    std::vector<std::size_t> places(loop.stores.size());
    for (Index copy = 0; copy < copies; ++copy) {
        for (std::size_t k = 0; k < slots.size(); ++k) {
            if (copy > 0 && loop.loads[k].strides[dimension] == 0) continue;
            slots[k] = static_cast<int>(result.loads.size());
            result.loads.push_back(moved(loop.loads[k], copy));
        }
        const Exprs values = result.formula.import(loop.formula, loop.roots(), [&](int id) {
            const int slot = loop.formula[id].slot;
            return slot < 0 ? Expr{} : result.formula.input(slots[slot]);
        });
        for (std::size_t k = 0; k < places.size(); ++k) {
            const Loop::Store& store = loop.stores[k];
            const bool summed = store.to.strides[dimension] == 0;
            if (copy > 0 && summed) {
                int& sum = result.stores[places[k]].value;
                sum = (Expr{&result.formula, sum} + values[k]).id;
                continue;
            }
            places[k] = result.stores.size();
            result.stores.push_back(
                {moved(store.to, copy), values[k].id, -1, store.add || (summed && first > 0)});
        }
    }
    return result;
}

/// Whether all is arithmetic on elements that lie side by side, and so becomes machine code.
bool is_plain(const Loop& loop, int inner) {
    const auto adjacent = [&](const Loop::Access* access) {
        return access->strides[inner] <= 1 && access->extent == 0 && access->dtype == loop.dtype;
    };
    for (int id = 0; id < loop.formula.size(); ++id) {
        if (loop.formula[id].op == Op::table) return false;
    }
    return loop.fault < 0 && !loop.scatters() && std::ranges::all_of(loop.accesses(), adjacent);
}

}  // namespace

std::vector<Loop> unroll_and_jam(Loop loop, int inner) {
    const double cost = std::max(loop.formula.cost(loop.roots()), 1.0);
    const auto most = std::min({machine::tiles::most_jammed,
                                static_cast<Index>(machine::tiles::jammed_cost / cost),
                                machine::tiles::jammed_accesses / std::ssize(loop.accesses())});
    const double work =
        std::accumulate(loop.sizes.begin(), loop.sizes.end(), 1.0, std::multiplies());
    int best = -1;
    const auto merit = [&](int d) {
        return std::pair(shared_accesses(loop, inner, d) * (std::min(loop.sizes[d], most) - 1),
                         loop.sizes[d]);
    };
    for (int d = 0; d < std::ssize(loop.sizes); ++d) {
        if (d != inner && (best < 0 || merit(d) > merit(best))) best = d;
    }
    std::vector<Loop> parts;
    if (best < 0 || most < 2 || merit(best).first == 0 ||
        work < machine::tiles::native_operations || !is_plain(loop, inner)) {
        parts.push_back(std::move(loop));
        return parts;
    }
    // Each sum along the tile takes two registers.
    const auto own_sum = [&](const Loop::Store& store) {
        return store.to.strides[inner] == 0 && store.to.strides[best] != 0;
    };
    const Index size = loop.sizes[best];
    Index copies = std::min(size, std::ranges::any_of(loop.stores, own_sum)
                                      ? std::min(most, machine::tiles::most_jammed / 2)
                                      : most);
    for (Index divisor = copies; 2 * divisor > copies; --divisor) {
        if (size % divisor != 0) continue;
        copies = divisor;
        break;
    }
    parts.push_back(jammed(loop, best, 0, size / copies, copies));
    if (size % copies > 0)
        parts.push_back(jammed(loop, best, size - size % copies, 1, size % copies));
    return parts;
}

}  // namespace gna
