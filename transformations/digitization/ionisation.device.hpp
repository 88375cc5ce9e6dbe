#pragma once

#include "transformations/digitization/functions.device.hpp"
#include "transformations/digitization/records.device.hpp"
#include "transformations/statistics/philox.device.hpp"

namespace gna::tpc {

/// Stored digits depend on these numbers, and on which word serves what.
enum Purpose : unsigned char { for_count, for_cluster, for_drift, for_gain };

inline random::Words counter_of(const Deposit& of, int electron, unsigned purpose) {
    return {static_cast<unsigned>(electron), of.step, of.event_low, of.event_high << 8 | purpose};
}

/// A function of the seed, event, step, electron and purpose alone.
inline random::Words draw(Wide seed, const Deposit& of, int electron, unsigned purpose) {
    return random::philox(counter_of(of, electron, purpose), seed);
}

inline int cluster_size(Span<const ClusterSize> sizes, unsigned bits) {
    const Wide place = Wide{bits} * static_cast<unsigned>(sizes.size);
    const int column = static_cast<int>(place >> 32);
    const ClusterSize entry = sizes[column];
    const int rest = static_cast<int>(static_cast<unsigned>(place) >> 1);
    return rest < entry.threshold ? column + 1 : entry.otherwise;
}

struct CountElectrons {
    static constexpr float farthest = 1e30F;
    static constexpr double most = 1e8;

    Span<const float> start[4], end[4], energy;
    Span<const int> track, step, event;
    Span<const long long> event_number;
    Span<const double> energy_per_electron;
    Wide seed;
    int bunch;
    Span<Deposit> deposits;
    Span<int> bunches, causes;
    FirstFault fault;

    enum Cause : unsigned char { fine, bad_point, bad_energy, too_many, bad_number };

    void operator()(int i, Atomics atomics) const {
        const auto number = static_cast<Wide>(event_number[i]);
        Deposit made{{},
                     {},
                     0,
                     track[i],
                     event[i],
                     static_cast<unsigned>(step[i]),
                     static_cast<unsigned>(number),
                     static_cast<unsigned>(number >> 32)};
        const double mean = energy[i] / energy_per_electron[0];
        Cause cause = !(energy[i] >= 0 && energy[i] * 0 == 0) ? bad_energy
                      : mean > most                           ? too_many
                      : (number + (Wide{1} << 55)) >> 56      ? bad_number
                                                              : fine;
        for (int k = 0; k < 4; ++k) {
            made.start[k] = start[k][i];
            made.change[k] = end[k][i] - start[k][i];
            if (!(abs(start[k][i]) <= farthest && abs(end[k][i]) <= farthest)) cause = bad_point;
        }
        if (cause == fine) {
            made.electrons = static_cast<int>(mean + draw(seed, made, 0, for_count).a * 0x1p-32);
        } else {
            causes[i] = cause;
            fault.report(i, atomics);
        }
        deposits[i] = made;
        bunches[i] = (made.electrons + bunch - 1) / bunch;
    }
};

/// A cluster's size and place are those that its first electron draws, so a bunch can go on from
/// any cluster's head.
struct ListBunches {
    static constexpr int block_size = 64;

    Span<const Deposit> deposits;
    Span<const int> offsets;
    Span<const ClusterSize> sizes;
    Wide seed;
    Span<Bunch> bunches;

    void operator()(int i) const {
        const Deposit deposit = deposits[i];
        const int count = offsets[i + 1] - offsets[i];
        int head = 0;
        int next = 0;
        for (int k = 0, first = 0; k < count; ++k) {
            while (first > 0 && next <= first) {
                head = next;
                next += cluster_size(sizes, draw(seed, deposit, head, for_cluster).a);
            }
            const int size = deposit.electrons / count + (k < deposit.electrons % count);
            bunches[offsets[i] + k] = {i, first, size, head};
            first += size;
        }
    }
};

}  // namespace gna::tpc
