#pragma once

// The ledger, and histograms of electrons.

#include "transformations/digitization/electrons.device.hpp"

namespace gna::tpc {

struct WriteLedger {
    Span<const Tally> tallies;
    Span<const double> gain;
    Span<long long> created, outside, attached, late, arrived;
    Span<double> amplified, collected, missed;

    void operator()(int event) const {
        const Tally of = tallies[event];
        created[event] = static_cast<long long>(of.created);
        outside[event] = static_cast<long long>(of.outside);
        attached[event] = static_cast<long long>(of.attached);
        late[event] = static_cast<long long>(of.late);
        arrived[event] = static_cast<long long>(of.created - of.outside - of.attached - of.late);
        collected[event] = static_cast<double>(of.collected) / charge_unit * gain[0];
        missed[event] = static_cast<double>(of.missed) / charge_unit * gain[0];
        amplified[event] = collected[event] + missed[event];
    }
};

/// It makes the electrons again.
struct FillElectrons {
    static constexpr int grain = 64;

    /// The first three count all electrons, and the others those that reach a pad plane.
    enum Quantity : unsigned char { created_x, created_y, created_z, x, y, time, gain };

    Transport transport;
    Span<const double> mean_gain, edges;
    int quantity;
    Span<Wide> counts;

    void operator()(int item, Atomics atomics) const {
        const Bunch bunch = transport.bunches[item];
        const Deposit deposit = transport.deposits[bunch.deposit];
        transport.run(bunch, deposit, [&](const Electrons& e) {
            for (int i = 0; i < e.count(); ++i) {
                if (quantity > created_z && e.fate[i] != Electrons::arrives) continue;
                const double value = value_of(e, i, deposit);
                int bin = first_from(edges, value);
                if (bin == edges.size || edges[bin] > value) --bin;
                if (bin >= 0 && bin < counts.size) atomics.add(counts[bin], Wide{1});
            }
        });
    }

   private:
    double value_of(const Electrons& e, int i, const Deposit& deposit) const {
        if (quantity <= created_z)
            return fma(e.fraction[i], deposit.change[quantity], deposit.start[quantity]);
        if (quantity == gain) return e.gain[i] * mean_gain[0];
        return quantity == x ? e.x[i] : quantity == y ? e.y[i] : e.time[i];
    }
};

struct WriteCounts {
    Span<const Wide> counts;
    Span<double> result;

    void operator()(int bin) const { result[bin] = static_cast<double>(counts[bin]); }
};

}  // namespace gna::tpc
