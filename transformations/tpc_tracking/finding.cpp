// The stages that treat each sector on its own, from clusters to segments.

#include "transformations/tpc_tracking/automaton.device.hpp"
#include "transformations/tpc_tracking/ports.hpp"
#include "transformations/tpc_tracking/row_index.device.hpp"
#include "transformations/tpc_tracking/selection.device.hpp"
#include "transformations/tpc_tracking/tracklets.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* row_index_header =
#include "transformations/tpc_tracking/row_index.device.hpp.inc"
    ;

constexpr auto sector = integers("sector", "cluster");
constexpr auto row = integers("row", "cluster");
constexpr auto y = numbers("y", "cluster");
constexpr auto z = numbers("z", "cluster");
constexpr auto error_y = numbers("error_y", "cluster");
constexpr auto error_z = numbers("error_z", "cluster");

std::string cause(Work& work, const Input& input, const Chamber& chamber, int cluster) {
    const Span<int> found = work.scratch<int>(2);
    work.each(1, NameFault{input, chamber, cluster, found});
    const int fault = work.fetch(found, 0);
    if (fault == bad_position) return text("y and z must be finite, and within ", farthest, " cm.");
    if (fault == bad_error) return "error_y and error_z must be from 0.0001 to 100 cm.";
    const bool of_sector = fault == bad_sector;
    return text("there is no ", of_sector ? "sector " : "pad row ", work.fetch(found, 1),
                "; the geometry has 0 to ",
                (of_sector ? chamber.sectors.size : chamber.row_x.size) - 1, ".");
}

void index_rows(Work& work, bool with_errors) {
    const Chamber chamber = chamber_of(work);
    const Input input{port::cluster_offsets.in(work),
                      sector.in(work),
                      row.in(work),
                      y.in(work),
                      z.in(work),
                      with_errors ? error_y.in(work) : Span<const float>(),
                      with_errors ? error_z.in(work) : Span<const float>()};
    const int size = input.y.size;
    const Index count = Index{input.offsets.size - 1} * chamber.sectors.size * chamber.row_x.size;
    const CountRows rows{
        input, chamber, work.scratch<int>(size), work.zeros<Census>(count), {work.zeros<int>(1)}};
    work.each(size, rows);
    if (const int cluster = rows.fault.fetch(work); cluster >= 0)
        throw RowError("cluster", cluster, cause(work, input, chamber, cluster));

    const Span<Grid> grids = port::grids.out(work, count);
    const Span<int> firsts = work.scratch<int>(count + 1);
    work.each(count, ShapeGrids{chamber, rows.census, grids, firsts});
    const Span<int> cell_offsets = port::cell_offsets.zeros(work, Index{work.scan(firsts)} + 1);
    work.each(count, PlaceGrids{firsts, grids});

    const Span<int> cursors = work.scratch<int>(count + 1);
    const Span<int> places = port::places.out(work, size);
    const Span<Entry> entries = work.scratch<Entry>(size);
    work.each(count, CopyCounts{rows.census, cursors});
    work.scan_only(cursors);
    work.expand(cursors, places);
    work.each(size, SortIntoRows{input, rows.place, cursors, entries});

    const Span<int> cells = rows.place;
    const Span<int> turns = work.scratch<int>(size);
    const Span<Entry> by_cell = work.scratch<Entry>(size);
    work.each(size, CountCells{entries, places, grids, cells, turns, cell_offsets});
    work.scan_only(cell_offsets);
    work.each(size, SortIntoCells{entries, cells, turns, cell_offsets, by_cell});
    work.each(size,
              OrderCells{input, entries, by_cell, cells, cell_offsets, port::points.out(work, size),
                         port::variances.out(work, with_errors ? size : 0),
                         port::sources.out(work, size)});
}

const Registration row_index(
    "TpcRowIndex", "Sorts the clusters of each pad row into a grid.", Settings::names(),
    [](const Attributes& attributes) {
        const bool with_errors = Settings(attributes).with_errors;
        return stage(
            "TpcRowIndex",
            {port::cluster_offsets, sector, row, y, z, Ports{error_y, error_z}.only_if(with_errors),
             port::chamber()},
            {port::clusters(), port::sources, port::row_index()},
            device_code<CountRows, NameFault, ShapeGrids, PlaceGrids, CopyCounts, SortIntoRows,
                        CountCells, SortIntoCells, OrderCells>(row_index_header),
            [with_errors](Work& work) { index_rows(work, with_errors); });
    },
    {});

constexpr const char* automaton_header =
#include "transformations/tpc_tracking/automaton.device.hpp.inc"
    ;

constexpr Column<Links> links{"links", DType::int32, "cluster", "up down"};
constexpr auto bounded = integers("bounded", "event");

void find_neighbours(Work& work, const Cuts& cuts) {
    const Span<const Point> points = port::points.in(work);
    const int events = port::cluster_offsets.in(work).size - 1;
    work.each(points.size,
              FindNeighbours{chamber_of(work), points, port::places.in(work), row_index_of(work),
                             cuts.search, cuts.kink, links.out(work, points.size),
                             bounded.zeros(work, events)});
}

void evolve(Work& work, int shortest) {
    const int size = links.in(work).size;
    const KeepMutual mutual{links.in(work), port::next.out(work, size), work.scratch<int>(size)};
    work.each(size, mutual);
    const Span<int> starts = work.compact(mutual.starts);
    const Span<int> lengths = work.scratch<int>(starts.size);
    work.each(starts.size, MeasureChains{starts, mutual.next, shortest, lengths});
    const Span<int> kept = work.compact(lengths);
    const KeyChains order{chamber_of(work),
                          port::points.in(work),
                          port::places.in(work),
                          starts,
                          kept,
                          work.scratch<Key>(kept.size)};
    work.each(kept.size, order);
    work.sort(order.keys, kept, 31 + KeyChains::dip_bits);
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
            {links, bounded}, device_code<FindNeighbours>(automaton_header),
            [cuts = Settings(attributes).cuts](Work& work) { find_neighbours(work, cuts); });
    },
    {});

const Registration evolution(
    "TpcEvolution", "Keeps the links that both ends chose, and finds their chains.",
    Settings::names(),
    [](const Attributes& attributes) {
        const int shortest = Settings(attributes).cuts.chain_clusters;
        return stage(
            "TpcEvolution", {port::chamber(), port::points, port::places, links},
            {port::next, port::chain_starts, port::chain_lengths},
            device_code<KeepMutual, MeasureChains, KeyChains, tracking::LookUp>(automaton_header),
            [shortest](Work& work) { evolve(work, shortest); });
    },
    {});

constexpr const char* tracklets_header =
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
    const int rows = chamber.row_x.size;
    // The second half is for each chain's remainder.
    const int given = work.rows(port::chain_starts.name);
    const int size = 2 * given;
    const Span<int> starts = work.zeros<int>(size);
    const Span<int> lengths = work.zeros<int>(size);
    work.copy(port::chain_starts.in(work), starts.part(0, given));
    work.copy(port::chain_lengths.in(work), lengths.part(0, given));
    const Chains chains{starts, lengths, port::next.in(work)};
    const Unheld unheld{work.zeros<int>(clusters.points.size), work.zeros<int>(size)};
    work.each(given, MarkChains{chains, unheld});
    const Span<int> done = work.zeros<int>(size);
    const Span<int> chosen = work.scratch<int>(size);
    const Span<int> counts = work.zeros<int>(size);
    const Span<Key> totals = lane_steps.zeros(work, 2);
    const bool on_cpu = work.device() == Device::cpu;
    const int together = on_cpu ? 1 : 32;

    std::vector<Wave> waves;
    const auto follow = [&](int shortest, bool even_only) {
        work.each(size, ChooseWave{chamber, chains, clusters.places, unheld.counts, shortest,
                                   even_only, done, chosen});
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
        work.each(count, Hold{wave, rows, unheld});
    };
    follow(rows / 4, true);
    follow(rows / 8, true);
    for (const int shortest : {rows / 13, rows / 22, 0}) {
        follow(shortest, true);
        follow(shortest, false);
    }
    work.each(given,
              FindRemainders{chains, unheld, cuts.chain_clusters + 1, starts.part(given, size),
                             lengths.part(given, size), unheld.counts.part(given, size)});
    follow(0, false);
    collect(work, waves, counts, rows);
}

template <class Real>
TransformationPtr tracklets_in(const Cuts& cuts) {
    return stage("TpcTracklets",
                 {port::chamber(), port::medium(), port::clusters(), port::row_index(), port::next,
                  port::chain_starts, port::chain_lengths},
                 {port::tracklet_offsets, port::tracklet_clusters, port::tracklet_states,
                  port::tracklet_chi2, lane_steps},
                 device_code<MarkChains, ChooseWave, FindRemainders, Follow<Real>, SumEfforts, Hold,
                             NumberTracklets, CollectWave>(tracklets_header),
                 [cuts](Work& work) { construct<Real>(work, cuts); });
}

const Registration tracklets("TpcTracklets",
                             "Follows each chain through its sector with a Kalman filter.",
                             Settings::names(),
                             [](const Attributes& attributes) {
                                 const Settings settings(attributes);
                                 return (settings.in_double ? tracklets_in<double>
                                                            : tracklets_in<float>)(settings.cuts);
                             },
                             {});

constexpr const char* selection_header =
#include "transformations/tpc_tracking/selection.device.hpp.inc"
    ;

void select_segments(Work& work, const Cuts& cuts) {
    const Tracklets tracklets{port::tracklet_offsets.in(work), port::tracklet_clusters.in(work),
                              port::tracklet_chi2.in(work)};
    const Span<const int> places = port::places.in(work);
    const int size = tracklets.chi2.size;
    const Span<Key> owners = work.zeros<Key>(places.size);
    work.each(size, Claim{tracklets, owners});
    const Span<Range> runs = work.scratch<Range>(size);
    const Span<int> counts = work.scratch<int>(size);
    work.each(size, LongestRun{tracklets, owners, places, cuts, runs, counts});

    const Span<int> kept = work.compact(counts);
    const Span<int> offsets = port::member_offsets.out(work, kept.size + 1);
    work.each(kept.size, tracking::LookUp{counts, kept, offsets});
    const Span<int> members = port::members.out(work, work.scan(offsets));
    work.each(kept.size,
              WriteSegments{chamber_of(work), tracklets, port::tracklet_states.in(work), owners,
                            runs, places, kept, offsets, members, port::seeds.out(work, kept.size),
                            port::seed_sectors.out(work, kept.size)});
}

const Registration selection(
    "TpcSelection", "Gives each cluster to the best tracklet that claims it.", Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcSelection",
            {port::chamber(), port::places, port::tracklet_offsets, port::tracklet_clusters,
             port::tracklet_states, port::tracklet_chi2},
            {port::member_offsets, port::members, port::seeds, port::seed_sectors},
            device_code<Claim, LongestRun, tracking::LookUp, WriteSegments>(selection_header),
            [cuts = Settings(attributes).cuts](Work& work) { select_segments(work, cuts); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
