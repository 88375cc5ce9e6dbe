#pragma once

// Each particle's charge in each pad and time bin, in a hash table of tiles.

#include "cugna/lanes.device.hpp"
#include "transformations/digitization/records.device.hpp"

namespace gna::tpc {

/// Four time bins of four pads, of one particle.
struct Tile {
    static constexpr int cells = 16;

    Wide key;  ///< never 0

    static Tile at(int particle, int sector, int row, int pad, int bin) {
        const Wide pad_row = ((static_cast<Wide>(particle) + 1) * 128 + sector) * 256 + row;
        return {(pad_row * 256 + (pad >> 2)) * 1024 + (bin >> 2)};
    }
    int particle() const { return static_cast<int>(key >> 33) - 1; }
    int sector() const { return static_cast<int>(key >> 26 & 127); }
    int row() const { return static_cast<int>(key >> 18 & 255); }
    int pad(int cell) const { return static_cast<int>(key >> 10 & 255) * 4 + cell % 4; }
    int bin(int cell) const { return static_cast<int>(key & 1023) * 4 + cell / 4; }
};

struct Tiles {
    Span<Wide> keys, charges;
    Span<int> full;

    int home(Tile tile) const {
        const Wide mixed = (tile.key ^ tile.key >> 23) * 0x9E3779B97F4A7C15ULL;
        return static_cast<int>((mixed >> 32) * static_cast<unsigned>(keys.size) >> 32);
    }

    /// The tile's charges, or null if there is no room for it.
    Wide* find(Tile tile, Atomics atomics) const {
        int slot = home(tile);
        for (int probe = 0; probe < 256; ++probe) {
            if (atomics.claim(keys[slot], tile.key) == tile.key)
                return &charges[slot * Tile::cells];
            if (++slot == keys.size) slot = 0;
        }
        atomics.max(full[0], 1);
        return nullptr;
    }
};

/// The charges on four pads, from this one on.
struct Shares {
    int sector, row, pad, bin;
    int units[4];
};

/// Adds one particle's shares to its tiles as they come.
class Direct {
   public:
    Direct(const Tiles& tiles, int particle, Atomics atomics)
        : tiles_(tiles), particle_(particle), atomics_(atomics) {}

    void add(const Shares& of) const {
        const int last = of.pad + (of.units[3] != 0) + ((of.units[3] | of.units[2]) != 0) +
                         ((of.units[3] | of.units[2] | of.units[1]) != 0);
        const auto find = [&](int pad) {
            return tiles_.find(Tile::at(particle_, of.sector, of.row, pad, of.bin), atomics_);
        };
        Wide* const first = find(of.pad);
        Wide* const second = last >> 2 == of.pad >> 2 ? first : find(last);
        if (!first || !second) return;
        for (int k = 0; k < 4; ++k) {
            if (of.units[k] == 0) continue;
            const int place = (of.pad & 3) + k;
            Wide* const cells = place < 4 ? first : second;
            atomics_.add(cells[(of.bin & 3) * 4 + (place & 3)], static_cast<Wide>(of.units[k]));
        }
    }

    void flush() {}

   protected:
    Tiles tiles_;
    int particle_;
    Atomics atomics_;
};

/// Sums what falls on the 4 x 4 x 4 tiles around the first share in the cache, which spares a CPU
/// most of its visits to the table.
class Buffered : Direct {
   public:
    using Direct::Direct;

    void add(const Shares& of) {
        if (!touched_) corner_ = {of.sector, of.row - 1, (of.pad - 4) & ~3, (of.bin - 6) & ~3, {}};
        const auto row = static_cast<unsigned>(of.row - corner_.row);
        const auto bin = static_cast<unsigned>(of.bin - corner_.bin);
        const auto pad = static_cast<unsigned>(of.pad - corner_.pad);
        if (of.sector != corner_.sector || row > 3 || bin > 15 || pad > 12) return Direct::add(of);
        for (int k = 0; k < 4; ++k)
            cells_[(row * 16 + bin) * 16 + pad + k] += static_cast<unsigned>(of.units[k]);
        const unsigned line = row * 16 + (bin & 12);
        touched_ |= Wide{1} << (line + pad / 4) | Wide{1} << (line + (pad + 3) / 4);
    }

    /// Once, at the end.
    void flush() {
        each_touched([&](Tile tile, const Wide* /*cells*/) {
            const int slot = tiles_.home(tile);
            gna::lanes::prefetch(&tiles_.keys[slot]);
            gna::lanes::prefetch(&tiles_.charges[slot * Tile::cells]);
            gna::lanes::prefetch(&tiles_.charges[slot * Tile::cells + 8]);
        });
        each_touched([&](Tile tile, const Wide* cells) {
            Wide own[Tile::cells];
            Wide any = 0;
            for (int k = 0; k < Tile::cells; ++k) any |= own[k] = cells[k / 4 * 16 + k % 4];
            Wide* const sums = any ? tiles_.find(tile, atomics_) : nullptr;
            for (int k = 0; sums && k < Tile::cells; ++k) {
                if (!atomics_.concurrent || own[k]) atomics_.add(sums[k], own[k]);
            }
        });
    }

   private:
    template <class Take>
    void each_touched(Take take) const {
        for (int row = 0; row < 4; ++row) {
            for (unsigned bits = touched_ >> 16 * row & 0xffff; bits; bits &= bits - 1) {
                const int bin = lowest_bit(bits) & 12;
                const int pad = lowest_bit(bits) % 4 * 4;
                take(Tile::at(particle_, corner_.sector, corner_.row + row, corner_.pad + pad,
                              corner_.bin + bin),
                     &cells_[(row * 16 + bin) * 16 + pad]);
            }
        }
    }

    Shares corner_{};
    Wide touched_ = 0;              ///< a bit for each tile
    Wide cells_[4 * 16 * 16] = {};  ///< by row, bin and pad
};

}  // namespace gna::tpc
