#pragma once

#include "cugna/lanes.device.hpp"

namespace gna::random {

struct Words {
    unsigned a, b, c, d;
};

/// Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
/// W is a 64-bit number or a pack of them, whose upper halves mean nothing.
template <class W>
constexpr void philox_rounds(W (&x)[4], unsigned long long key) {
    auto low = static_cast<unsigned>(key);
    auto high = static_cast<unsigned>(key >> 32);
    for (int round = 0; round < 10; ++round) {
        const W first = lanes::low_product(x[0], 0xD2511F53U);
        const W second = lanes::low_product(x[2], 0xCD9E8D57U);
        x[0] = second >> 32 ^ (x[1] ^ low);
        x[1] = second;
        x[2] = first >> 32 ^ (x[3] ^ high);
        x[3] = first;
        low += 0x9E3779B9U;
        high += 0xBB67AE85U;
    }
}

constexpr Words philox(Words counter, unsigned long long key) {
    unsigned long long x[4] = {counter.a, counter.b, counter.c, counter.d};
    philox_rounds(x, key);
    return {unsigned(x[0]), unsigned(x[1]), unsigned(x[2]), unsigned(x[3])};
}

/// For `count` counters whose first words follow one another. With more than one, it is a multiple
/// of 8.
template <int most>
void philox_many(Words first, unsigned long long key, int count, unsigned (&words)[4][most]) {
    if constexpr (most == 1) {
        const Words one = philox(first, key);
        words[0][0] = one.a;
        words[1][0] = one.b;
        words[2][0] = one.c;
        words[3][0] = one.d;
    } else {
        using W = lanes::Pack<unsigned long long>;
        constexpr int width = lanes::count<unsigned long long>;
        W start{};
        for (int k = 0; k < width; ++k) lanes::set(start, k, first.a + 2 * k);
        for (int i = 0; i < count; i += 2 * width, start += 2 * width) {
            W even[4] = {start, W{} + first.b, W{} + first.c, W{} + first.d};
            W odd[4] = {start + 1, even[1], even[2], even[3]};
            philox_rounds(even, key);
            philox_rounds(odd, key);
            for (int n = 0; n < 4; ++n) lanes::store_lows(&words[n][i], even[n], odd[n]);
        }
    }
}

}  // namespace gna::random
