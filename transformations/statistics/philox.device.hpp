#pragma once

namespace gna::random {

struct Words {
    unsigned a, b, c, d;
};

/// Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
constexpr Words philox(Words x, unsigned long long key) {
    auto low = static_cast<unsigned>(key);
    auto high = static_cast<unsigned>(key >> 32);
    for (int round = 0; round < 10; ++round) {
        const unsigned long long first = 0xD2511F53ULL * x.a;
        const unsigned long long second = 0xCD9E8D57ULL * x.c;
        x = {static_cast<unsigned>(second >> 32) ^ x.b ^ low, static_cast<unsigned>(second),
             static_cast<unsigned>(first >> 32) ^ x.d ^ high, static_cast<unsigned>(first)};
        low += 0x9E3779B9U;
        high += 0xBB67AE85U;
    }
    return x;
}

}  // namespace gna::random
