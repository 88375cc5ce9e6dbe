#include "transformations/tracking/straws/seeding/chains.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* chains_header =
#include "transformations/tracking/straws/seeding/chains.device.hpp.inc"
    ;

constexpr Column<Chain> chains{"chains", DType::int32, "seed", "t0 t1 t2 t3 t4 t5 t6 t7"};
constexpr Column<Moments> sums{"chain_moments", DType::float64, "seed", "w x y xx xy yy xz yz zz"};

Ports tracklet_ports() {
    return {port::all_cells(), port::all_readings(), port::touches, port::tracklet,
            port::tracklet_roots};
}
Tracklets tracklets_of(Work& work) {
    return {cells_of(work), port::tracklet.in(work), port::tracklet_roots.in(work)};
}
Points points_of(Work& work) { return {readings_of(work), port::touches.in(work)}; }

void find_chains(Work& work, Scales scales) {
    const Tracklets tracklets = tracklets_of(work);
    const int count = tracklets.roots.size;
    const SumTracklets sum{tracklets, points_of(work), work.scratch<Moments>(count),
                           work.scratch<int>(count)};
    work.each(count, sum);
    const SearchChains search{tracklets,
                              port::ends.in(work),
                              port::state_offsets.in(work),
                              port::states.in(work),
                              sum.axial,
                              sum.moments,
                              scales,
                              work.scratch<Chain>(count),
                              work.scratch<Key>(count),
                              work.zeros<Key>(count),
                              port::bounded.copy(work, port::bounded.in(work))};
    work.each(count, search);
    const Span<int> keep = work.scratch<int>(count);
    work.each(count, ChooseChains{search.keys, search.leading, keep});
    const Span<int> chosen = work.compact(keep);
    work.each(chosen.size,
              GatherChains{chosen, search.chains, sum.moments, chains.out(work, chosen.size),
                           sums.out(work, chosen.size)});
}

const Registration chain_search(
    "StrawChains", "Chains of tracklets across blobs that lie on a circle.", scales_and(),
    [](const Attributes& attributes) {
        return stage(
            "StrawChains",
            {tracklet_ports(), port::ends, port::state_offsets, port::states, port::bounded},
            {chains, sums, port::bounded},
            device_code<SumTracklets, SearchChains, ChooseChains, GatherChains>(chains_header),
            [scales = scales_from(attributes)](Work& work) { find_chains(work, scales); });
    },
    {});

void fit_chains(Work& work, Scales scales) {
    const int count = chains.in(work).size;
    work.each(count, FitChains{tracklets_of(work), points_of(work), chains.in(work), sums.in(work),
                               scales, port::seed_cell.out(work, count),
                               port::starts.out(work, count), port::seeds.out(work, count)});
}

const Registration circle_fit("StrawCircleFit", "The Riemann fit of each chain, as a seed.",
                              scales_and(),
                              [](const Attributes& attributes) {
                                  return stage("StrawCircleFit", {tracklet_ports(), chains, sums},
                                               {port::seed_cell, port::starts, port::seeds},
                                               device_code<FitChains>(chains_header),
                                               [scales = scales_from(attributes)](Work& work) {
                                                   fit_chains(work, scales);
                                               });
                              },
                              {});

}  // namespace
}  // namespace gna::stt
