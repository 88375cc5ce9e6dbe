#include "transformations/tables/groups.hpp"

#include <limits>

#include "core/graph/node.hpp"

namespace gna::tables {
namespace {

constexpr const char* groups_header =
#include "transformations/tables/groups.device.hpp.inc"
    ;

template <class T>
T result_of_no_rows(Reduction reduction) {
    using Limits = std::numeric_limits<T>;
    if (reduction == Reduction::sum) return 0;
    if (reduction == Reduction::min)
        return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

}  // namespace

TransformationPtr typed_step(const std::string& kind, Names inputs, Names outputs,
                             const Attributes& attributes, StepMaker make,
                             std::function<Outputs(Outputs)> convert) {
    const bool grouped = attributes.flag("grouped");
    if (grouped) inputs.emplace_back("offsets");
    const auto expand = [kind, grouped, make = std::move(make),
                         convert = std::move(convert)](const Outputs& given) {
        const Outputs operands = convert ? convert(given) : given;
        StepDefinition definition = make(operands);
        definition.kind = kind;
        if (grouped) definition.inputs.push_back({"offsets", DType::int32, "#edge"});
        return apply_all(step(std::move(definition)), operands);
    };
    return composite_on_columns(kind, std::move(inputs), std::move(outputs), expand);
}

Port column_port(const std::string& name, const Output& column, bool flat) {
    if (!column.type().is_open() || (flat && column.axes().size() > 1)) {
        throw WiringError(text("input ", quote(name), " must be a column of a table",
                               flat ? ", with one number in each row." : "."));
    }
    return Port::like(name, column.type(), "#row");
}

DeviceCode group_code() {
    return device_code<CheckOffsets, OneGroup, CountPieces, ReducePieces<double>,
                       ReduceGroups<double>, ScanPieces<double>, ReducePieces<long long>,
                       ReduceGroups<long long>, ScanPieces<long long>>(groups_header);
}

Span<const int> groups_of(Work& work, bool grouped, int rows) {
    if (!grouped) {
        const Span<int> ends = work.scratch<int>(2);
        work.each(2, OneGroup{ends, rows});
        return ends;
    }
    const CheckOffsets check{work.input<int>("offsets"), rows, {work.zeros<int>(1)}};
    work.each(check.offsets.size, check);
    const int wrong = check.offsets.size == 0 ? 0 : check.fault.fetch(work);
    if (wrong < 0) return check.offsets;
    throw EvaluationError(text("the offsets must rise from 0 to the number of rows, ", rows,
                               ", but do not at entry ", wrong, "."));
}

template <class T>
void reduce_groups(Work& work, Reduction reduction, Span<const T> values, int width,
                   Span<const int> offsets, Span<T> result, Span<T> running) {
    const int groups = offsets.size - 1;
    const Span<int> first_piece = work.zeros<int>(offsets.size);
    work.each(groups, CountPieces{offsets, first_piece, piece_rows});
    work.scan_only(first_piece);
    const int rows = values.size / width;
    const Index most = Index{min(groups, rows)} + rows / piece_rows;
    const Pieces<T> pieces{values,
                           width,
                           offsets,
                           first_piece,
                           work.scratch<T>(most * width),
                           reduction,
                           result_of_no_rows<T>(reduction),
                           {work.zeros<int>(1)}};
    work.each(pieces.partial.size, ReducePieces<T>{pieces});
    work.each(result.size, ReduceGroups<T>{pieces, result});
    if (running.size > 0) work.each(pieces.partial.size, ScanPieces<T>{pieces, running});
    if (const int row = Pieces<T>::whole ? pieces.overflow.fetch(work) : -1; row >= 0)
        throw RowError("#row", row, "the sum up to here overflows int64.");
}

template void reduce_groups(Work&, Reduction, Span<const double>, int, Span<const int>,
                            Span<double>, Span<double>);
template void reduce_groups(Work&, Reduction, Span<const long long>, int, Span<const int>,
                            Span<long long>, Span<long long>);

}  // namespace gna::tables
