// Rows by position, and fields of a row.

#include <cmath>

#include "transformations/tables/gathering.device.hpp"
#include "transformations/tables/groups.hpp"

namespace gna::tables {
namespace {

constexpr const char* gathering_header =
#include "transformations/tables/gathering.device.hpp.inc"
    ;

/// For an array whose first axis is open or fixed: the same rows along `axis`.
Port rows_of(const std::string& name, const Type& type, const std::string& axis) {
    if (type.axes.empty()) throw WiringError("x must have an axis, but is a single number.");
    return {name, type.dtype, axis, {}, Axes(type.axes.begin() + 1, type.axes.end())};
}

template <class T>
GatherRows<T> gathered(Work& work, Span<const int> positions) {
    const Span<T> result = work.output<T>("result", positions.size);
    const GatherRows<T> gather{work.input<T>("x"),
                               positions,
                               result,
                               positions.size ? result.size / positions.size : 1,
                               work.rows("x"),
                               {work.zeros<int>(1)}};
    work.each(result.size, gather);
    return gather;
}

template <class T>
void take_rows(Work& work) {
    const GatherRows<T> gather = gathered<T>(work, work.input<int>("index"));
    if (const int row = gather.fault.fetch(work); row >= 0) {
        throw RowError("#row", row,
                       text("the position is ", work.fetch(gather.positions, row),
                            ", but must be from -1 to ", gather.rows - 1, "."));
    }
}

StepDefinition taking(const Outputs& in) {
    return with_element(in[0].type().dtype, [&]<class T>(T) {
        return StepDefinition{
            "",
            {rows_of("x", in[0].type(), "#from"), {"index", DType::int32, "#row"}},
            {rows_of("result", in[0].type(), "#row")},
            device_code<GatherRows<T>>(gathering_header),
            take_rows<T>};
    });
}

template <class T>
void spread_rows(Work& work) {
    const Span<const int> offsets = groups_of(work, true, work.rows("rows"));
    if (work.rows("x") != offsets.size - 1) {
        throw EvaluationError(text("it has values for ", work.rows("x"),
                                   " events, but the table has ", offsets.size - 1, "."));
    }
    const Span<int> events = work.scratch<int>(work.rows("rows"));
    work.expand(offsets, events);
    gathered<T>(work, events);
}

StepDefinition spreading(const Outputs& in) {
    return with_element(in[0].type().dtype, [&]<class T>(T) {
        return StepDefinition{"",
                              {rows_of("x", in[0].type(), "#from"), column_port("rows", in[1])},
                              {rows_of("result", in[0].type(), "#row")},
                              device_code<GatherRows<T>>(gathering_header) + group_code(),
                              spread_rows<T>};
    });
}

StepDefinition picking(const Output& x, const std::string& over, double position) {
    const Port given = column_port("x", x);
    const Axis& axis = x.type().axis(over);
    if (axis.open) throw WiringError("an open axis has no fixed entries. Use gna.take.");
    if (!(position >= 0 && position < static_cast<double>(axis.size)) ||
        position != std::floor(position))
        throw WiringError(text("axis ", quote(over), " has no entry ", position, "."));
    const auto entry = static_cast<int>(position);
    const auto size = static_cast<int>(axis.size);
    const auto inner = static_cast<int>(x.type().stride(over));
    return with_element(given.dtype, [&]<class T>(T) {
        const auto run = [=](Work& work) {
            const Span<T> result = work.output<T>("result", work.rows("x"));
            work.each(result.size, PickField<T>{work.input<T>("x"), result, entry, size, inner});
        };
        return StepDefinition{"",
                              {given},
                              {{"result", given.dtype, "#row", {}, without(given.row, {over})}},
                              device_code<PickField<T>>(gathering_header),
                              run};
    });
}

StepDefinition numbering(const Outputs& in) {
    const auto run = [](Work& work) { work.enumerate(work.output<int>("result", work.rows("x"))); };
    return {"", {column_port("x", in[0])}, {{"result", DType::int32, "#row"}}, {}, run};
}

const Registration take("TakeRows", "The rows of x at the positions that a column holds", {},
                        [](const Attributes& none) {
                            return typed_step("TakeRows", {"x", "index"}, {"result"}, none, taking);
                        },
                        {});

const Registration spread(
    "SpreadRows", "Each event's value, in each of its rows", {},
    [](const Attributes& /*none*/) {
        return typed_step("SpreadRows", {"x", "rows"}, {"result"}, {{"grouped", true}}, spreading);
    },
    {});

const Registration field("Field", "One entry of each row of a column", {"over", "entry"},
                         [](const Attributes& attributes) {
                             return typed_step(
                                 "Field", {"x"}, {"result"}, attributes,
                                 [over = attributes.get<std::string>("over"),
                                  entry = attributes.get<double>("entry")](const Outputs& in) {
                                     return picking(in[0], over, entry);
                                 });
                         },
                         {{{}, {{"over", "field"}, {"entry", 0.0}}}});

const Registration positions("NumberRows", "0, 1, 2, ... along a column", {},
                             [](const Attributes& none) {
                                 return typed_step("NumberRows", {"x"}, {"result"}, none,
                                                   numbering);
                             },
                             {});

}  // namespace
}  // namespace gna::tables
