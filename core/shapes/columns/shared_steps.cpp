// Scan, compact, sort and connected components, on each device.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "core/shapes/columns/shared_steps.device.hpp"
#include "core/shapes/columns/step_call.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/primitives.hpp"

namespace gna {
namespace {

using Key = unsigned long long;

[[noreturn]] void refuse_total() {
    throw EvaluationError(text("its counts add up to more than ", max_rows,
                               " rows. Stream the events, in smaller chunks."));
}

void scan_on_host(Span<int> counts) {
    Key total = 0;
    for (int& count : counts.part(0, counts.size - 1))
        total += static_cast<unsigned>(std::exchange(count, static_cast<int>(total)));
    if (total > max_rows) refuse_total();
    counts[counts.size - 1] = static_cast<int>(total);
}

struct Rows {
    Key* keys;
    int* values;
};

/// Least significant digit first, over only the bits in which the keys differ.
void sort_on_host(Rows rows, Rows other, int size, int bits) {
    constexpr int widest = machine::columns::wide_digit;
    Key differing = 0;
    for (int i = 0; i < size; ++i) differing |= rows.keys[i] ^ rows.keys[0];
    if (bits < 64) differing &= (Key{1} << bits) - 1;
    const Rows given = rows;
    std::array<int, 1 << widest> starts;
    while (differing != 0) {
        const int shift = std::countr_zero(differing);
        const int width = std::min(
            size < machine::columns::wide_digit_rows ? machine::columns::narrow_digit : widest,
            static_cast<int>(std::bit_width(differing)) - shift);
        const Key mask = (Key{1} << width) - 1;
        std::fill_n(starts.begin(), mask + 1, 0);
        for (int i = 0; i < size; ++i) ++starts[rows.keys[i] >> shift & mask];
        std::exclusive_scan(starts.begin(), starts.begin() + mask + 1, starts.begin(), 0);
        for (int i = 0; i < size; ++i) {
            const int to = starts[rows.keys[i] >> shift & mask]++;
            other.keys[to] = rows.keys[i];
            other.values[to] = rows.values[i];
        }
        std::swap(rows, other);
        differing &= ~(mask << shift);
    }
    if (rows.keys == given.keys) return;
    std::copy_n(rows.keys, size, given.keys);
    std::copy_n(rows.values, size, given.values);
}

}  // namespace

const DeviceCode& shared_code() {
    using namespace shared;
    static const DeviceCode code =
        device_code<CopyInteger, FindGroups, Enumerate, UniteEdges, LabelVertices>(
#include "core/shapes/columns/shared_steps.device.hpp.inc"
        );
    return code;
}

void Work::scan_only(Span<int> counts) {
    if (counts.size == 0) return;
    if (device_ == Device::cpu) return scan_on_host(counts);
    primitive::scan(counts.data, counts.size, [this](Index bytes) { return take(bytes); });
}

int Work::scan(Span<int> counts) {
    scan_only(counts);
    const int total = counts.size > 1 ? fetch(counts, counts.size - 1) : 0;
    if (total < 0) refuse_total();
    return total;
}

void Work::expand(Span<const int> offsets, Span<int> group) {
    if (device_ == Device::cuda) return each(group.size, shared::FindGroups{offsets, group});
    int row = 0;
    for (int k = 0; k + 1 < offsets.size; ++k) {
        const int end = std::clamp(offsets[k + 1], row, group.size);
        std::fill(group.data + row, group.data + end, k);
        row = end;
    }
    std::fill(group.data + row, group.end(), std::max(offsets.size - 2, 0));
}

void Work::enumerate(Span<int> positions) { each(positions.size, shared::Enumerate{positions}); }

Span<int> Work::compact(Span<const int> keep) {
    const Span<int> positions = scratch<int>(keep.size);
    if (keep.size == 0) return positions;
    if (device_ == Device::cuda) {
        const Span<int> count = scratch<int>(1);
        primitive::select(keep.data, keep.size, positions.data, count.data,
                          [this](Index bytes) { return take(bytes); });
        return positions.part(0, fetch(count, 0));
    }
    int count = 0;
    for (int i = 0; i < keep.size; ++i) {  // without a branch, which would be a guess
        positions[count] = i;
        count += keep[i] != 0;
    }
    return positions.part(0, count);
}

void Work::sort(Span<Key> keys, Span<int> values, int bits) {
    require_equal(keys.size, values.size);
    if (keys.size < 2 || bits <= 0) return;
    bits = std::min(bits, 64);
    if (device_ == Device::cuda) {
        return primitive::sort(keys.data, values.data, keys.size, bits,
                               [this](Index bytes) { return take(bytes); });
    }
    sort_on_host({keys.data, values.data},
                 {scratch<Key>(keys.size).data, scratch<int>(keys.size).data}, keys.size, bits);
}

void Work::components(Span<const int> first, Span<const int> second, Span<int> labels) {
    require_equal(first.size, second.size);
    const Span<int> parent = scratch<int>(labels.size);
    enumerate(parent);
    each(first.size, shared::UniteEdges{first, second, parent});
    each(labels.size, shared::LabelVertices{parent, labels});
}

}  // namespace gna
