// The stages that treat each sector on its own, from clusters to segments.

#include "transformations/tracking/tpc/automaton.device.hpp"
#include "transformations/tracking/tpc/ports.hpp"
#include "transformations/tracking/tpc/row_index.device.hpp"
#include "transformations/tracking/tpc/selection.device.hpp"
#include "transformations/tracking/tpc/tracklets.device.hpp"

namespace gna::tpc_tracking {
namespace {

constexpr const char* row_index_header =
#include "transformations/tracking/tpc/row_index.device.hpp.inc"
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
#include "transformations/tracking/tpc/automaton.device.hpp.inc"
    ;

constexpr Column<Links> links{"links", DType::int32, "cluster", "up down"};
constexpr auto bounded = integers("bounded", "event");

void find_neighbours(Work& work, const Cuts& cuts) {
    const Span<const Point> points = port::points.in(work);
    const int events = port::cluster_offsets.in(work).size - 1;
    work.each(points.size, FindNeighbours<FromOrigin>{chamber_of(work),
                                                      points,
                                                      port::places.in(work),
                                                      row_index_of(work),
                                                      {cuts.search},
                                                      cuts.kink,
                                                      links.out(work, points.size),
                                                      bounded.zeros(work, events)});
}

/// Fills `next`, and gives the chains.
Chains chains_of(Work& work, const Clusters& clusters, Span<const Links> chosen, Span<int> next,
                 int shortest) {
    const KeepMutual mutual{chosen, next, work.scratch<int>(next.size)};
    work.each(next.size, mutual);
    const Span<int> starts = work.compact(mutual.starts);
    const Span<int> lengths = work.scratch<int>(starts.size);
    work.each(starts.size, MeasureChains{starts, next, shortest, lengths});
    const Span<int> kept = work.compact(lengths);
    const KeyChains order{chamber_of(work),
                          clusters.points,
                          clusters.places,
                          starts,
                          kept,
                          work.scratch<Key>(kept.size)};
    work.each(kept.size, order);
    work.sort(order.keys, kept, 31 + KeyChains::dip_bits);
    const auto of_kept = [&](Span<const int> values) {
        const Span<int> result = work.scratch<int>(kept.size);
        work.each(kept.size, tracking::LookUp{values, kept, result});
        return result;
    };
    return {of_kept(starts), of_kept(lengths), next};
}

void evolve(Work& work, int shortest) {
    const Clusters clusters{port::points.in(work), {}, port::places.in(work)};
    const Chains chains = chains_of(work, clusters, links.in(work),
                                    port::next.out(work, clusters.points.size), shortest);
    port::chain_starts.copy(work, chains.starts);
    port::chain_lengths.copy(work, chains.lengths);
}

void search_widely(Work& work, const Cuts& cuts) {
    const Clusters all = clusters_of(work);
    const int size = all.points.size;
    const Span<const int> held = port::tracklet_clusters.in(work);
    const Span<int> numbers = work.scratch<int>(Index{size} + 1);
    if (cuts.wide_slope > 0) {
        work.each(size, MarkAll{numbers});
        work.each(held.size, MarkHeld{held, numbers});
    } else {
        work.clear(numbers);
    }
    const int count = work.scan(numbers);
    const GatherSpare spare{all,
                            numbers,
                            work.scratch<Point>(count),
                            work.scratch<int>(count),
                            work.scratch<int>(count),
                            port::next.out(work, size)};
    work.each(size, spare);
    const RowIndex index = row_index_of(work);
    const Span<int> cell_offsets = work.scratch<int>(index.cell_offsets.size);
    work.each(cell_offsets.size, tracking::LookUp{numbers, index.cell_offsets, cell_offsets});

    const Span<Links> chosen = work.scratch<Links>(count);
    work.each(count, FindNeighbours<FromAnywhere>{chamber_of(work),
                                                  spare.points,
                                                  spare.places,
                                                  {index.grids, cell_offsets},
                                                  {cuts.wide_slope},
                                                  cuts.wide_kink,
                                                  chosen,
                                                  bounded.copy(work, bounded.in(work))});
    const Chains chains = chains_of(work, {spare.points, {}, spare.places}, chosen,
                                    work.scratch<int>(count), cuts.chain_clusters);
    work.each(count, RenumberLinks{chains.next, spare.sources, spare.next});
    work.each(chains.starts.size,
              tracking::LookUp{spare.sources, chains.starts,
                               port::chain_starts.out(work, chains.starts.size)});
    port::chain_lengths.copy(work, chains.lengths);
}

const Registration neighbours(
    "TpcNeighbours", "Links each cluster to its straightest pair, two rows up and down.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcNeighbours",
            {port::cluster_offsets, port::chamber(), port::points, port::places, port::row_index()},
            {links, bounded}, device_code<FindNeighbours<FromOrigin>>(automaton_header),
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

const Registration wide_search(
    "TpcWideSearch", "Finds chains of any direction among the clusters that no tracklet holds.",
    Settings::names(),
    [](const Attributes& attributes) {
        return stage(
            "TpcWideSearch",
            {port::chamber(), port::clusters(), port::row_index(), port::tracklet_clusters,
             bounded},
            {port::next, port::chain_starts, port::chain_lengths, bounded},
            device_code<MarkAll, MarkHeld, GatherSpare, FindNeighbours<FromAnywhere>, KeepMutual,
                        MeasureChains, KeyChains, RenumberLinks, tracking::LookUp>(
                automaton_header),
            [cuts = Settings(attributes).cuts](Work& work) { search_widely(work, cuts); });
    },
    {});

constexpr const char* tracklets_header =
#include "transformations/tracking/tpc/tracklets.device.hpp.inc"
    ;

/// Two rows: the steps that lanes made, and those that they had time for.
constexpr Column<Key> lane_steps{"lane_steps", DType::int64, "lane_count"};

// What the second pass gives: the tracklets of both.
constexpr auto all_offsets = integers("tracklet_offsets", "all_tracklet_edge");
constexpr auto all_clusters = integers("tracklet_clusters", "all_claim");
constexpr auto all_states = port::states("tracklet_states", "all_tracklet");
constexpr auto all_chi2 = numbers("tracklet_chi2", "all_tracklet");

/// Those of an earlier pass stay in front.
void collect(Work& work, const std::vector<Wave>& waves, Span<const int> counts, bool second) {
    const int earlier = second ? work.rows(port::tracklet_chi2.name) : 0;
    const Span<int> kept = work.compact(counts);
    const int size = earlier + kept.size;
    const Span<int> numbers = work.scratch<int>(counts.size);
    const Span<int> offsets = port::tracklet_offsets.out(work, size + 1);
    if (second) work.each(earlier, CountEarlier{port::tracklet_offsets.in(work), offsets});
    work.each(kept.size, NumberTracklets{kept, counts, earlier, numbers, offsets});
    const auto extended = [&](const auto& column, int rows) {
        const auto result = column.out(work, rows);
        if (second) work.copy(column.in(work), result.part(0, work.rows(column.name)));
        return result;
    };
    const Span<int> clusters = extended(port::tracklet_clusters, work.scan(offsets));
    const Span<State<float>> states = extended(port::tracklet_states, size);
    const Span<float> chi2 = extended(port::tracklet_chi2, size);
    const int rows = chamber_of(work).row_x.size;
    for (const Wave& wave : waves) {
        work.each(wave.chains.size,
                  CollectWave{wave, rows, counts, numbers, offsets, clusters, states, chi2});
    }
}

template <class Real>
void construct(Work& work, const Cuts& cuts, bool second) {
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
    const Span<Key> totals =
        second ? lane_steps.copy(work, lane_steps.in(work)) : lane_steps.zeros(work, 2);
    const bool on_cpu = work.device() == Device::cpu;
    const int together = on_cpu ? 1 : 32;

    std::vector<Wave> waves;
    const auto follow = [&](int shortest) {
        work.each(size, ChooseWave{lengths, unheld.counts, shortest, done, chosen});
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
    // A wave keeps a GPU for as long as its longest tracklet takes, so few chains go in few waves.
    for (const int parts : {4, 8, 13, 22}) {
        if (!second || parts == 13) follow(rows / parts);
    }
    follow(0);
    work.each(given,
              FindRemainders{chains, unheld, cuts.chain_clusters + 1, starts.part(given, size),
                             lengths.part(given, size), unheld.counts.part(given, size)});
    follow(0);
    collect(work, waves, counts, second);
}

template <class Real>
TransformationPtr tracklets_in(const char* kind, const Cuts& cuts, bool second) {
    const Ports first{port::tracklet_offsets, port::tracklet_clusters, port::tracklet_states,
                      port::tracklet_chi2, lane_steps};
    return stage(
        kind,
        {port::chamber(), port::medium(), port::clusters(), port::row_index(), port::next,
         port::chain_starts, port::chain_lengths, first.only_if(second)},
        second ? Ports{all_offsets, all_clusters, all_states, all_chi2, lane_steps} : first,
        device_code<MarkChains, ChooseWave, FindRemainders, Follow<Real>, SumEfforts, Hold,
                    CountEarlier, NumberTracklets, CollectWave>(tracklets_header),
        [=](Work& work) { construct<Real>(work, cuts, second); });
}

TransformationPtr tracklets_stage(const char* kind, const Settings& settings, bool second) {
    return (settings.in_double ? tracklets_in<double> : tracklets_in<float>)(kind, settings.cuts,
                                                                             second);
}

const Registration tracklets("TpcTracklets",
                             "Follows each chain through its sector with a Kalman filter.",
                             Settings::names(),
                             [](const Attributes& attributes) {
                                 return tracklets_stage("TpcTracklets", Settings(attributes),
                                                        false);
                             },
                             {});

const Registration wide_tracklets(
    "TpcWideTracklets", "Follows the chains of the wide search, and adds them to the tracklets.",
    Settings::names(),
    [](const Attributes& attributes) {
        return tracklets_stage("TpcWideTracklets", Settings(attributes), true);
    },
    {});

constexpr const char* selection_header =
#include "transformations/tracking/tpc/selection.device.hpp.inc"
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
    const KeySegments order{chamber_of(work), tracklets, places, kept,
                            work.scratch<Key>(kept.size)};
    work.each(kept.size, order);
    work.sort(order.keys, kept, 31);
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
            device_code<Claim, LongestRun, KeySegments, tracking::LookUp, WriteSegments>(
                selection_header),
            [cuts = Settings(attributes).cuts](Work& work) { select_segments(work, cuts); });
    },
    {});

}  // namespace
}  // namespace gna::tpc_tracking
