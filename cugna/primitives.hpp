#pragma once

#include <functional>

#include "cugna/types.hpp"

/// Scan, select and sort on device memory, in the order of this thread's stream. None waits, and
/// each needs at least one entry.
namespace gna::primitive {

/// Gives so many bytes of device memory, which stay untouched until the stream has got past them.
using Borrow = std::function<void*(Index bytes)>;

/// Each entry becomes the sum of those before it; a negative one where that exceeds an int.
void scan(int* counts, int size, const Borrow& borrow);

/// The positions of the entries that are not 0, and how many there are.
void select(const int* keep, int size, int* positions, int* count, const Borrow& borrow);

/// Stable, by the lowest `bits` bits of the keys.
void sort(unsigned long long* keys, int* values, int size, int bits, const Borrow& borrow);

}  // namespace gna::primitive
