#include "transformations/tpc_tracking/automaton.device.hpp"
#include "transformations/tpc_tracking/ports.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/automaton.device.hpp.inc"
    ;

constexpr Column<Links> links{"links", DType::int32, "cluster", "up down"};
constexpr auto bounded = integers("bounded", "event");

void find_neighbours(Work& work, const Cuts& cuts) {
    const Span<const Point> points = port::points.in(work);
    const int events = port::cluster_offsets.in(work).size - 1;
    work.each(points.size, FindNeighbours{chamber_of(work), points, port::places.in(work),
                                          row_index_of(work), cuts.search, cuts.kink,
                                          links.out(work, points.size), bounded.zeros(work, events)});
}

void evolve(Work& work, int shortest) {
    const int size = links.in(work).size;
    const KeepMutual mutual{links.in(work), port::next.out(work, size), work.scratch<int>(size)};
    work.each(size, mutual);
    const Span<int> starts = work.compact(mutual.starts);
    const Span<int> lengths = work.scratch<int>(starts.size);
    work.each(starts.size, MeasureChains{starts, mutual.next, shortest, lengths});
    const Span<int> kept = work.compact(lengths);
    work.each(kept.size, tracking::LookUp{starts, kept, port::chain_starts.out(work, kept.size)});
    work.each(kept.size, tracking::LookUp{lengths, kept, port::chain_lengths.out(work, kept.size)});
}

const Registration neighbours(
    "TpcNeighbours", "Links each cluster to its straightest pair, two rows up and down.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcNeighbours",
            {port::cluster_offsets, port::chamber(), port::points, port::places, port::row_index()},
            {links, bounded}, device_code<FindNeighbours>(header),
            [cuts = Settings(attributes).cuts](Work& work) { find_neighbours(work, cuts); });
    },
    {});

const Registration evolution(
    "TpcEvolution", "Keeps the links that both ends chose, and finds their chains.",
    Settings::names(),
    [](const Attributes& attributes) {
        const int shortest = Settings(attributes).cuts.chain_clusters;
        return stage("TpcEvolution", {links}, {port::next, port::chain_starts, port::chain_lengths},
                     device_code<KeepMutual, MeasureChains, tracking::LookUp>(header),
                     [shortest](Work& work) { evolve(work, shortest); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
