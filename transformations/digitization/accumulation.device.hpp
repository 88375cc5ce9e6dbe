#pragma once

// Filling the tiles, and listing their charges by event, cell and track.

#include "transformations/digitization/sharing.device.hpp"

namespace gna::tpc {

/// A particle is a track of an event. They are numbered in the order of both.
struct KeySteps {
    Span<const Deposit> deposits;
    Span<Wide> keys, weight;
    Span<int> order;

    void operator()(int i, Atomics atomics) const {
        const Deposit& of = deposits[i];
        keys[i] = static_cast<Wide>(of.event) << 32 | (static_cast<unsigned>(of.track) ^ 1U << 31);
        order[i] = i;
        // More electrons than these fall into the same tiles.
        const float length = abs(of.change[0]) + abs(of.change[1]) + abs(of.change[2]);
        const int spread = static_cast<int>(min(fma(length, 128.F, 512.F), 1e8F));
        atomics.add(weight[0], static_cast<Wide>(min(of.electrons, spread)));
    }
};

struct MarkParticles {
    Span<const Wide> keys, weight;
    Span<int> before, slots;

    void operator()(int i) const {
        before[i] = i + 1 == keys.size || keys[i + 1] != keys[i];
        if (i == 0) slots[0] = static_cast<int>(min(weight[0] / 8, Wide{1} << 26));
    }
};

struct Particle {
    int event, track;
    int first, count;  ///< of the particles of its event
};

struct NumberParticles {
    Span<const Deposit> deposits;
    Span<const int> step_offsets, order, before;
    Span<int> particle_of;
    Span<Particle> particles;

    void operator()(int i) const {
        particle_of[order[i]] = before[i];
        if (before[i + 1] == before[i]) return;
        const Deposit& of = deposits[order[i]];
        const int first = before[step_offsets[of.event]];
        particles[before[i]] = {of.event, of.track, first,
                                before[step_offsets[of.event + 1]] - first};
    }
};

struct Collect {
    static constexpr int grain = 64;
    static constexpr int block_size = 128;

    Transport transport;
    PadPlane plane;
    Span<const int> particle_of;
    Tiles tiles;
    Span<Tally> tallies;

    void operator()(int item, Atomics atomics) const {
        if (intrinsic::load(tiles.full[0])) return;
        if constexpr (lanes > 1) {
            collect<Buffered>(transport.bunches[item], atomics);
        } else {
            collect<Direct>(transport.bunches[item], atomics);
        }
    }

    template <class Sums>
    void collect(Bunch bunch, Atomics atomics) const {
        const Deposit deposit = transport.deposits[bunch.deposit];
        Sums sums(tiles, particle_of[bunch.deposit], atomics);
        Sharing<Sums> shared(plane, sums);
        transport.run(bunch, deposit, [&](const Electrons& e) { shared.add(e); });
        sums.flush();
        Tally& tally = tallies[deposit.event];
        if (bunch.first == 0) atomics.add(tally.created, static_cast<Wide>(deposit.electrons));
        if (shared.outside) atomics.add(tally.outside, static_cast<Wide>(shared.outside));
        if (shared.attached) atomics.add(tally.attached, static_cast<Wide>(shared.attached));
        if (shared.late) atomics.add(tally.late, static_cast<Wide>(shared.late));
        if (shared.missed) atomics.add(tally.missed, shared.missed);
    }
};

struct CountCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<int> counts;
    Span<Tally> tallies;

    void operator()(int slot, Atomics atomics) const {
        int count = 0;
        if (const Tile tile{tiles.keys[slot]}; tile.key) {
            Wide sum = 0;
            for (int k = 0; k < Tile::cells; ++k) {
                count += tiles.charges[slot * Tile::cells + k] != 0;
                sum += tiles.charges[slot * Tile::cells + k];
            }
            atomics.add(tallies[particles[tile.particle()].event].collected, sum);
        }
        counts[slot] = count;
    }
};

/// The keys sort by event, cell and track, in as few bits as will do.
struct KeyCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<const int> offsets;
    int sectors, rows, pads, bins;
    Span<Wide> keys;
    Span<int> places;

    void operator()(int slot) const {
        int next = offsets[slot];
        if (next == offsets[slot + 1]) return;
        const Tile tile{tiles.keys[slot]};
        const Particle of = particles[tile.particle()];
        const Wide start = static_cast<Wide>(of.first) * sectors * rows * pads * bins +
                           (tile.particle() - of.first);
        const Wide pad_row = static_cast<Wide>(tile.sector()) * rows + tile.row();
        for (int k = 0; k < Tile::cells; ++k) {
            if (tiles.charges[slot * Tile::cells + k] == 0) continue;
            keys[next] = start + ((pad_row * pads + tile.pad(k)) * bins + tile.bin(k)) * of.count;
            places[next++] = slot * Tile::cells + k;
        }
    }
};

struct ListCharges {
    Tiles tiles;
    Span<const Particle> particles;
    Span<const int> places;
    Span<long long> cells, units;
    Span<int> tracks;

    void operator()(int i) const {
        const int later = places[min(i + 32, places.size - 1)];
        gna::lanes::prefetch(&tiles.keys[later / Tile::cells]);
        gna::lanes::prefetch(&tiles.charges[later]);
        const Tile tile{tiles.keys[places[i] / Tile::cells]};
        const Particle of = particles[tile.particle()];
        const int k = places[i] % Tile::cells;
        cells[i] = Cell::at(of.event, tile.sector(), tile.row(), tile.pad(k), tile.bin(k)).bits;
        units[i] = static_cast<long long>(tiles.charges[places[i]]);
        tracks[i] = of.track;
    }
};

struct ChargesOfEvents {
    Span<const long long> cells;
    Span<int> offsets;

    void operator()(int event) const {
        offsets[event] = first_from(cells, Cell::at(event, 0, 0, 0, 0).bits);
    }
};

struct WidestRow {
    Span<const PadRow> rows;
    Span<int> pads;

    void operator()(int row, Atomics atomics) const {
        atomics.max(pads[0], static_cast<int>(clamp(rows[row].pads, 1, 1025)));
    }
};

}  // namespace gna::tpc
