#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/lines/line_program.hpp"

namespace gna {
namespace {

std::size_t table_count(const std::vector<LineStage>& stages) {
    std::size_t count = 0;
    for (const LineStage& stage : stages) count += stage.tables.size();
    return count;
}

Names ports(std::size_t tables) {
    Names names = numbered("table", tables);
    names.insert(names.begin(), "x");
    return names;
}

Axis axis_after(const LineStage& stage, const Axis& before) {
    if (stage.to.name.empty()) return before;
    return {stage.to.name, stage.is_fourier() ? before.size : stage.to.size, stage.to.labels,
            stage.to.edges};
}

struct Nothing : Call {
    void run(const void* const* /*inputs*/, void* const* /*outputs*/) override {}
};

}  // namespace

Outputs parts_of(const Output& z) {
    if (!is_complex(z.type())) return {z, number(0)};
    return {gather(z, complex_axis, number(0)), gather(z, complex_axis, number(1))};
}

Output complex_map(std::string kind, Outputs inputs,
                   const std::function<Complex(const Exprs&)>& definition) {
    const PartsScope on_parts;
    inputs.push_back(positions({complex_axis, 2}));
    return map(std::move(kind), inputs, [&](const Exprs& x) {
        const Complex z = definition(x);
        return Exprs{where(x.back(), z.im, z.re)};
    });
}

LineStage resampling(const Output& first, const Output& weights, const std::string& taps) {
    if (first.axes().size() != 1) throw WiringError("the positions must lie along one axis.");
    const Axis to = first.axes()[0];
    const auto count = static_cast<int>(weights.type().axis(taps).size);
    return {.kind = LineStage::Kind::gather,
            .to = to,
            .tables = {first, transpose(weights, {to.name, taps, complex_axis})},
            .count = count,
            .functor = text("gna::WeightedNeighbours<", count, ">")};
}

LineStage resized(Axis to, Index lead) {
    if (to.size < 1 || to.size > longest_line || std::abs(lead) > longest_line)
        throw WiringError(text("a line must have 1 to ", longest_line, " samples."));
    return {.kind = LineStage::Kind::gather,
            .to = std::move(to),
            .functor = text("gna::Resized<", lead, ">"),
            .resizes = true,
            .lead = static_cast<int>(lead)};
}

Index fast_length(Index samples) {
    Index best = std::numeric_limits<Index>::max();
    for (Index length : {1, 3, 5, 7, 9, 15}) {
        while (length < samples || (length >= 1024 && length % 256)) length *= 2;
        best = std::min(best, length);
    }
    return best;
}

Lines::Lines(std::string kind, std::size_t tables)
    : Transformation(std::move(kind), ports(tables)) {}

Lines::Lines(std::string kind, std::string over, std::vector<LineStage> stages,
             std::string unless_finite)
    : Lines(std::move(kind), table_count(stages)) {
    over_ = std::move(over);
    stages_ = std::move(stages);
    unless_finite_ = std::move(unless_finite);
    for (std::size_t k = 1; k < stages_.size(); ++k)
        stages_[k].repeats_tables = stages_[k].tables == stages_[k - 1].tables;
    for (LineStage& stage : stages_) {
        if (stage.tables.size() > Tables::most) throw WiringError("a stage has too many tables.");
        for (Output& table : stage.tables) table_axes_.push_back(std::exchange(table, {}).axes());
    }
}

std::shared_ptr<Lines> Lines::then(const Lines& next) const {
    if (result_axis({over_}).name != next.over_ || !unless_finite_.empty()) return nullptr;
    std::shared_ptr<Lines> both(new Lines("Lines", table_axes_.size() + next.table_axes_.size()));
    both->over_ = over_;
    both->unless_finite_ = next.unless_finite_;
    for (const Lines* part : {this, &next}) {
        std::ranges::copy(part->stages_, std::back_inserter(both->stages_));
        std::ranges::copy(part->table_axes_, std::back_inserter(both->table_axes_));
    }
    return both;
}

Axis Lines::result_axis(Axis given) const {
    for (const LineStage& stage : stages_) given = axis_after(stage, given);
    return given;
}

Signature Lines::infer(const std::vector<Type>& inputs, DType precision) const {
    if (!is_complex(inputs[0])) throw WiringError("it takes complex samples.");
    const Type given = interleaved(inputs[0]).as(precision);
    Signature signature{{given}, {}};
    for (std::size_t k = 1; k < inputs.size(); ++k) {
        const Axes& wanted = table_axes_[k - 1];
        if (const Axes extra = without(inputs[k].axes, names_of(wanted)); !extra.empty()) {
            throw WiringError(text("only its samples can have the further axis ",
                                   quote(extra[0].name), ". Set one value after another instead."));
        }
        signature.inputs.push_back(inputs[k]
                                       .with_inner(names_of(wanted))
                                       .as(is_complex(inputs[k]) ? precision : DType::float64));
    }
    const Axis& over = given.axis(over_);
    const Axis result = result_axis(over);
    if (over.size < 1 || std::max(over.size, result.size) > longest_line) {
        throw WiringError(
            text("a line along ", quote(over_), " must have 1 to ", longest_line, " samples."));
    }
    Axes axes = given.axes;
    axes[&over - given.axes.data()] = result;
    Names order = given.memory_order();
    std::ranges::replace(order, over_, result.name);
    // An axis of one entry has no place of its own in memory, and may end up behind the parts.
    signature.outputs.push_back(interleaved(Type(precision, axes).with_inner(order)));
    return signature;
}

std::unique_ptr<Call> Lines::prepare(const Signature& signature, const Function& function) const {
    const Type& given = signature.inputs[0];
    const Type& result = signature.outputs[0];
    if (result.size() == 0) return std::make_unique<Nothing>();
    Axis axis = given.axis(over_);
    const Axis last = result_axis(axis);
    LineProgram program{
        .precision = given.dtype,
        .lines = given.size() / 2 / axis.size,
        .inner = (last.size > 1 ? result.stride(last.name) : given.stride(over_)) / 2,
        .unless_finite = unless_finite_};
    const Axes others = without(given.axes, {over_, complex_axis});
    int table = 1;
    for (const LineStage& stage : stages_) {
        LineProgram::Stage ready{stage, static_cast<int>(axis.size)};
        axis = axis_after(stage, axis);
        ready.length = static_cast<int>(axis.size);
        ready.first_table = std::exchange(table, table + static_cast<int>(stage.tables.size()));
        if (!stage.across.empty()) ready.across_size = given.axis(stage.across).size;
        for (const Axis& other : others) {
            if (given.stride(other.name) < given.stride(stage.across))
                ready.across_stride *= other.size;
        }
        if (stage.kind == LineStage::Kind::inverse_fourier) program.scale /= ready.length;
        program.stages.push_back(std::move(ready));
    }
    program.inner = std::max<Index>(program.inner, 1);
    return (function.device == Device::cpu ? lines_on_cpu : lines_on_gpu)(std::move(program));
}

bool Lines::works_in_place(const Signature& signature) const {
    return signature.inputs[0].size() == signature.outputs[0].size();
}

bool Lines::passes(const std::string& axis) const {
    return axis != over_ && axis != complex_axis &&
           std::ranges::none_of(stages_,
                                [&](const LineStage& stage) {
                                    return axis == stage.to.name || axis == stage.across;
                                }) &&
           std::ranges::none_of(table_axes_, [&](const Axes& axes) { return find(axes, axis); });
}

double Lines::flops(const Signature& signature) const {
    Axis axis = signature.inputs[0].axis(over_);
    const Index lines = signature.inputs[0].size() / 2 / axis.size;
    double total = 0;
    for (const LineStage& stage : stages_) {
        axis = axis_after(stage, axis);
        const auto length = static_cast<double>(axis.size);
        total += length * (stage.is_fourier() ? 5 * std::log2(length) : 32);
    }
    return total * static_cast<double>(lines);
}

std::optional<Outputs> Lines::tangent(const Linearization& node) const {
    if (std::any_of(node.seeds.begin() + 1, node.seeds.end(), [](const Output& x) { return !!x; }))
        return {};
    Outputs inputs = node.inputs;
    inputs[0] = node.seeds[0];
    return Outputs{apply<Lines>(inputs, *this)};
}

// On pairs of reals, the transpose of a transform is its conjugate transpose.
std::optional<Outputs> Lines::adjoint(const Linearization& node) const {
    if (stages_.size() != 1 || !stages_[0].is_fourier()) return {};
    const Axis& given = node.inputs[0].type().axis(over_);
    const bool forward = stages_[0].kind == LineStage::Kind::fourier;
    const auto length = static_cast<double>(given.size);
    return Outputs{(forward ? length : 1 / length) *
                   along_lines(kind(), node.seeds[0], result_axis(given).name,
                               {forward ? inverse_fourier(given) : fourier(given)})};
}

Output along_lines(std::string kind, const Output& x, const std::string& over,
                   const std::vector<LineStage>& stages, std::string unless_finite) {
    Outputs inputs = {x};
    for (const LineStage& stage : stages)
        std::ranges::copy(stage.tables, std::back_inserter(inputs));
    return apply<Lines>(inputs, std::move(kind), over, stages, std::move(unless_finite));
}

}  // namespace gna
