#include <bit>

#include "transformations/tracking/straws/seeding/automaton.device.hpp"
#include "transformations/tracking/straws/straw_ports.hpp"

namespace gna::stt {
namespace {

constexpr const char* automaton_header =
#include "transformations/tracking/straws/seeding/automaton.device.hpp.inc"
    ;

constexpr auto blob = integers("blob", "cell");
using port::blob_roots;
constexpr auto state_events = integers("state_events", "event_edge");

DeviceCode numbering_code() { return device_code<MarkRoots, NumberGroups>(automaton_header); }

struct Groups {
    Span<int> label, roots;
    Span<int> before;  ///< how many have their root before each cell
};

Groups number(Work& work, Span<const int> root, bool ambiguous, const Column<int>& label,
              const Column<int>& roots) {
    const Numbering numbering{cells_of(work), root, ambiguous, work.scratch<int>(root.size + 1)};
    work.each(root.size, MarkRoots{numbering});
    const NumberGroups write{numbering, label.out(work, root.size),
                             roots.out(work, work.scan(numbering.before))};
    work.each(root.size, write);
    return {write.label, write.roots, numbering.before};
}

/// The blobs' cells are united in the same loops.
void find_tracklets(Work& work) {
    const Cells cells = cells_of(work);
    const HookCells hook{cells, work.scratch<int>(cells.size()), work.scratch<int>(cells.size())};
    const Span<int> root = port::root.out(work, cells.size());
    work.each(cells.size(), hook);
    work.each(cells.size(), UniteCells{cells, hook.more, hook.parent});
    work.each(cells.size(), FindRoots{hook.parent, root});
    number(work, root, false, port::tracklet, port::tracklet_roots);
}

const Registration tracklets(
    "StrawTracklets", "The connected sets of cells that have two active neighbours at most.", {},
    [](const Attributes&) {
        return stage(
            "StrawTracklets", port::all_cells(), {port::root, port::tracklet, port::tracklet_roots},
            numbering_code() + device_code<HookCells, UniteCells, FindRoots>(automaton_header),
            find_tracklets);
    },
    {});

void find_multi_states(Work& work) {
    const Cells cells = cells_of(work);
    const Groups blobs = number(work, port::root.in(work), true, blob, blob_roots);
    const int count = blobs.roots.size;
    const Span<Ends> ends = port::ends.zeros(work, port::tracklet_roots.in(work).size);
    work.each(cells.size(), TouchBlobs{cells, port::tracklet.in(work), blobs.label, count, ends});

    const PairEnds pairs{count, ends, work.scratch<Key>(2 * Index{ends.size}),
                         work.scratch<int>(2 * Index{ends.size}),
                         port::state_offsets.zeros(work, count + 1)};
    work.each(ends.size, pairs);
    work.sort(pairs.keys, pairs.values, static_cast<int>(std::bit_width(unsigned(count))));
    port::states.copy(work, pairs.values.part(0, work.scan(pairs.counts)));

    const Span<int> first_blob = work.scratch<int>(cells.offsets.size);
    work.each(first_blob.size, LookUp{blobs.before, cells.offsets, first_blob});
    work.each(first_blob.size,
              LookUp{pairs.counts, first_blob, state_events.out(work, first_blob.size)});
}

const Registration multi_states(
    "StrawMultiStates", "The blobs of ambiguous cells, and the tracklets that touch each.", {},
    [](const Attributes&) {
        return stage(
            "StrawMultiStates",
            {port::all_cells(), port::root, port::tracklet, port::tracklet_roots},
            {blob, blob_roots, port::ends, port::state_offsets, port::states, state_events},
            numbering_code() + device_code<TouchBlobs, PairEnds, LookUp>(automaton_header),
            find_multi_states);
    },
    {});

constexpr auto ids = integers("ids", "tube");
constexpr auto label = integers("label", "hit");
constexpr auto ambiguous = flags("ambiguous", "hit");
constexpr auto state_blob = integers("state_blob", "state");
constexpr auto state_tracklet = integers("state_tracklet", "state");

void write_labels(Work& work) {
    const Labels labels{ids.in(work), port::cell_tube.in(work), port::tracklet_roots.in(work),
                        blob_roots.in(work)};
    const Span<const int> cell = port::hit_cell.in(work);
    work.each(cell.size, LabelHits{labels, cell, port::tracklet.in(work), blob.in(work),
                                   label.out(work, cell.size), ambiguous.out(work, cell.size)});
    const Span<const int> states = port::states.in(work);
    work.each(labels.blob_roots.size, LabelMultiStates{labels, port::state_offsets.in(work), states,
                                                       state_blob.out(work, states.size),
                                                       state_tracklet.out(work, states.size)});
}

const Registration labels(
    "StrawLabels", "Names tracklets and blobs after the ids of their lowest tubes.", {},
    [](const Attributes&) {
        return stage("StrawLabels",
                     {ids, port::hit_cell, port::cell_tube, port::tracklet, port::tracklet_roots,
                      blob, blob_roots, port::state_offsets, port::states},
                     {label, ambiguous, state_blob, state_tracklet},
                     device_code<LabelHits, LabelMultiStates>(automaton_header), write_labels);
    },
    {});

}  // namespace
}  // namespace gna::stt
