#include "transformations/tables/groups.hpp"
#include "transformations/tables/masks.device.hpp"

namespace gna::tables {
namespace {

constexpr const char* masks_header =
#include "transformations/tables/masks.device.hpp.inc"
    ;

template <class T>
void keep_rows(Work& work, bool grouped) {
    const int rows = work.rows("mask");
    const Span<int> before = work.zeros<int>(Index{rows} + 1);
    const FlagRows<T> flag{work.input<T>("mask"), before, {work.zeros<int>(1)}};
    work.each(rows, flag);
    if (const int row = std::is_floating_point_v<T> ? flag.fault.fetch(work) : -1; row >= 0)
        throw RowError("#row", row, "the mask is NaN.");
    const int kept = work.scan(before);
    work.each(rows, PlaceRows{before, work.output<int>("positions", kept)});
    if (!grouped) return;
    const Span<const int> offsets = groups_of(work, true, rows);
    work.each(offsets.size,
              ShrinkGroups{before, offsets, work.output<int>("shrunk", offsets.size)});
}

TransformationPtr keeping(const Attributes& attributes) {
    const bool grouped = attributes.flag("grouped");
    std::vector<Port> outputs = {{"positions", DType::int32, attributes.get<std::string>("to")}};
    if (grouped) outputs.push_back({"shrunk", DType::int32, "#edge"});
    const auto make = [=](const Outputs& in) {
        return with_element(in[0].type().dtype, [&]<class T>(T) {
            return StepDefinition{
                "",
                {column_port("mask", in[0], true), column_port("rows", in[1])},
                outputs,
                device_code<FlagRows<T>, PlaceRows, ShrinkGroups>(masks_header) + group_code(),
                [grouped](Work& work) { keep_rows<T>(work, grouped); }};
        });
    };
    return typed_step("KeepRows", {"mask", "rows"},
                      grouped ? Names{"positions", "offsets"} : Names{"positions"}, attributes,
                      make);
}

const Registration keep("KeepRows", "The positions where a mask is not 0, and their offsets",
                        {"to", "grouped"}, keeping, {{{}, {{"to", "kept"}}}});

}  // namespace
}  // namespace gna::tables
