// Histograms of columns. Weights are sorted by cell and summed in order, where adding them
// atomically would give other bits in each run.

#include <bit>

#include "core/graph/source.hpp"
#include "core/shapes/columns/cast.hpp"
#include "transformations/tables/binning.device.hpp"
#include "transformations/tables/groups.hpp"

namespace gna::tables {
namespace {

constexpr const char* binning_header =
#include "transformations/tables/binning.device.hpp.inc"
    ;

constexpr std::size_t max_dimensions = 8;
constexpr double max_bins = 1e9;

Span<int> find_cells(Work& work, const Axes& bins) {
    const Span<int> cells = work.zeros<int>(work.rows("x0"));
    for (std::size_t k = 0; k < bins.size(); ++k) {
        const Axis& axis = bins[k];
        const FindCells find{
            work.input<double>(text("x", k)),
            axis.edges ? work.input<double>(text("edges", k)) : Span<const double>(),
            static_cast<int>(axis.size),
            cells,
            {work.zeros<int>(1)}};
        work.each(cells.size, find);
        if (const int row = find.fault.fetch(work); row >= 0) {
            throw RowError("#row", row,
                           text("the coordinate along ", quote(axis.name),
                                axis.edges ? " is NaN."
                                           : text(" must be a whole number from -1 to ",
                                                  axis.size - 1, ", as the axis has no edges.")));
        }
    }
    return cells;
}

void fill(Work& work, const Axes& bins, bool weighted) {
    const Span<const int> cells = find_cells(work, bins);
    const Span<const double> weights = work.input<double>("weights");
    const Span<double> sums = work.output<double>("sum", 1);
    const Span<double> squares = work.output<double>("squares", 1);
    const Span<int> counts = work.zeros<int>(sums.size + 1);
    const auto keys = work.scratch<unsigned long long>(weighted ? cells.size : 0);
    work.each(cells.size, CountCells{cells, sums.size, counts, keys});
    if (!weighted) return work.each(sums.size, ScaleCounts{counts, weights, sums, squares});

    const Span<int> positions = work.scratch<int>(cells.size);
    work.enumerate(positions);
    work.sort(keys, positions, static_cast<int>(std::bit_width(static_cast<unsigned>(sums.size))));
    work.scan_only(counts);
    const OrderWeights ordered{weights, positions, work.scratch<double>(cells.size),
                               work.scratch<double>(cells.size)};
    work.each(cells.size, ordered);
    reduce_groups<double>(work, Reduction::sum, ordered.plain, 1, counts, sums);
    reduce_groups<double>(work, Reduction::sum, ordered.squared, 1, counts, squares);
}

Outputs histogram(const Outputs& in, const Axes& bins) {
    const bool weighted = in.back().type().is_open();
    StepDefinition definition{
        "HistogramRows",
        {},
        {{"sum", DType::float64, "", {}, bins}, {"squares", DType::float64, "", {}, bins}},
        device_code<FindCells, CountCells, ScaleCounts, OrderWeights>(binning_header) +
            group_code(),
        [bins, weighted](Work& work) { fill(work, bins, weighted); }};
    Outputs operands;
    const auto add = [&](const std::string& port, const Output& x, const std::string& axis) {
        definition.inputs.push_back({port, DType::float64, axis});
        operands.push_back(x.type().is_column() ? cast_column(x, DType::float64) : x);
    };
    for (std::size_t k = 0; k < bins.size(); ++k) {
        column_port(text("x", k), in[k], true);
        add(text("x", k), in[k], "#row");
        if (!bins[k].edges) continue;
        add(text("edges", k), constant(*bins[k].edges, {{"#edge", bins[k].size + 1}}),
            text("#edge", k));
    }
    add("weights", in.back(), weighted ? "#row" : "");
    return apply_all(step(std::move(definition)), operands);
}

TransformationPtr make_binning(const Attributes& attributes) {
    Axes bins;
    double cells = 1;
    for (std::size_t k = 0; k == 0 || attributes.has(text("bins", k)); ++k) {
        bins.push_back(attributes.get<Axis>(text("bins", k)));
        if (bins[k].size == 0)
            throw WiringError(text("axis ", quote(bins[k].name), " has no bins."));
        cells *= static_cast<double>(bins[k].size);
    }
    if (cells > max_bins) throw WiringError(text(cells, " bins are more than ", max_bins, "."));
    Names inputs = numbered("x", bins.size());
    inputs.emplace_back("weights");
    return composite_on_columns("HistogramRows", inputs, {"sum", "squares"},
                                [bins](const Outputs& in) { return histogram(in, bins); });
}

const Registration filling("HistogramRows",
                           "The sums of the rows' weights and of their squares, in bins",
                           numbered("bins", max_dimensions), make_binning,
                           {{{}, {{"bins0", Axis::binned("x", {0, 1})}}}});

}  // namespace
}  // namespace gna::tables
