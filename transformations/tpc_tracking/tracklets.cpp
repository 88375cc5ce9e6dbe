#include "transformations/tpc_tracking/ports.hpp"
#include "transformations/tpc_tracking/tracklets.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* header =
#include "transformations/tpc_tracking/tracklets.device.hpp.inc"
    ;

/// Two rows: the steps that lanes made, and those that they had time for.
constexpr Column<Key> lane_steps{"lane_steps", DType::int64, "lane_count"};

void collect(Work& work, const std::vector<Wave>& waves, Span<const int> counts, int rows) {
    const Span<int> kept = work.compact(counts);
    const Span<int> numbers = work.scratch<int>(counts.size);
    const Span<int> offsets = port::tracklet_offsets.out(work, kept.size + 1);
    work.each(kept.size, NumberTracklets{kept, counts, numbers, offsets});
    const Span<int> clusters = port::tracklet_clusters.out(work, work.scan(offsets));
    const Span<State<float>> states = port::tracklet_states.out(work, kept.size);
    const Span<float> chi2 = port::tracklet_chi2.out(work, kept.size);
    for (const Wave& wave : waves) {
        work.each(wave.chains.size,
                  CollectWave{wave, rows, counts, numbers, offsets, clusters, states, chi2});
    }
}

template <class Real>
void construct(Work& work, const Cuts& cuts) {
    const Chamber chamber = chamber_of(work);
    const Clusters clusters = clusters_of(work);
    const Chains chains{port::chain_starts.in(work), port::chain_lengths.in(work),
                        port::next.in(work)};
    const int rows = chamber.row_x.size;
    const int size = chains.starts.size;
    const Span<int> held = work.zeros<int>(clusters.points.size);
    const Span<int> done = work.zeros<int>(size);
    const Span<int> chosen = work.scratch<int>(size);
    const Span<int> counts = work.zeros<int>(size);
    const Span<Key> totals = lane_steps.zeros(work, 2);
    const bool on_cpu = work.device() == Device::cpu;
    const int together = on_cpu ? 1 : 32;

    std::vector<Wave> waves;
    for (const int shortest : {rows / 6, rows / 16, 0}) {
        work.each(size, ChooseWave{chamber, chains, clusters.places, held, shortest, waves.empty(),
                                   done, chosen});
        const Span<int> members = work.compact(chosen);
        const int count = members.size;
        const Wave& wave = waves.emplace_back(
            Wave{members, work.scratch<int>(Index{count} * rows), work.scratch<Range>(count),
                 work.scratch<State<float>>(count), work.scratch<float>(count)});
        const Span<Effort> efforts = work.scratch<Effort>(workers_for(work, count));
        work.each(efforts.size,
                  Follow<Real>{chamber, medium_of(work, cuts), clusters, row_index_of(work), chains,
                               cuts, wave, counts, work.zeros<int>(1), efforts});
        work.each(efforts.size / together,
                  SumEfforts{efforts, together, on_cpu ? lanes::count<Real> : together, totals});
        if (waves.size() < 3) work.each(count, Hold{wave, rows, held});
    }
    collect(work, waves, counts, rows);
}

template <class Real>
TransformationPtr tracklets_in(const Cuts& cuts) {
    return stage("TpcTracklets",
                 {port::chamber(), port::medium(), port::clusters(), port::row_index(), port::next,
                  port::chain_starts, port::chain_lengths},
                 {port::tracklet_offsets, port::tracklet_clusters, port::tracklet_states,
                  port::tracklet_chi2, lane_steps},
                 device_code<ChooseWave, Follow<Real>, SumEfforts, Hold, NumberTracklets,
                             CollectWave>(header),
                 [cuts](Work& work) { construct<Real>(work, cuts); });
}

const Registration tracklets(
    "TpcTracklets", "Follows each chain through its sector with a Kalman filter.",
    Settings::names(),
    [](const Attributes& attributes) {
        const Settings settings(attributes);
        return (settings.in_double ? tracklets_in<double> : tracklets_in<float>)(settings.cuts);
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
