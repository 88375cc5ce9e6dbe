#include <bit>

#include "transformations/tables/groups.hpp"
#include "transformations/tables/sorting.device.hpp"

namespace gna::tables {
namespace {

constexpr const char* sorting_header =
#include "transformations/tables/sorting.device.hpp.inc"
    ;

/// By the key and then, stably, by the event.
template <class T>
void order_rows(Work& work, bool grouped, bool descending) {
    const int rows = work.rows("key");
    const Span<int> positions = work.output<int>("positions", rows);
    const auto keys = work.scratch<unsigned long long>(rows);
    work.enumerate(positions);
    work.each(rows, MakeKeys<T>{work.input<T>("key"), keys, descending});
    work.sort(keys, positions, MakeKeys<T>::bits);
    if (!grouped) return;
    const Span<const int> offsets = groups_of(work, true, rows);
    const Span<int> groups = work.scratch<int>(rows);
    work.expand(offsets, groups);
    work.each(rows, KeyByGroup{groups, positions, keys});
    work.sort(keys, positions,
              static_cast<int>(std::bit_width(static_cast<unsigned>(offsets.size))));
}

TransformationPtr ordering(const Attributes& attributes) {
    const auto make = [grouped = attributes.flag("grouped"),
                       descending = attributes.flag("descending"),
                       to = attributes.get<std::string>("to")](const Outputs& in) {
        return with_element(in[0].type().dtype, [&]<class T>(T) {
            return StepDefinition{
                "",
                {column_port("key", in[0], true), column_port("rows", in[1])},
                {{"positions", DType::int32, to}},
                device_code<MakeKeys<T>, KeyByGroup>(sorting_header) + group_code(),
                [=](Work& work) { order_rows<T>(work, grouped, descending); }};
        });
    };
    return typed_step("SortRows", {"key", "rows"}, {"positions"}, attributes, make);
}

const Registration order("SortRows", "The positions that sort each event's rows by a key",
                         {"to", "grouped", "descending"}, ordering, {{{}, {{"to", "sorted"}}}});

}  // namespace
}  // namespace gna::tables
