#include "transformations/tables/components.device.hpp"
#include "transformations/tables/groups.hpp"

namespace gna::tables {
namespace {

constexpr const char* components_header =
#include "transformations/tables/components.device.hpp.inc"
    ;

void label_vertices(Work& work) {
    const CheckEdges edges{work.input<int>("first"),
                           work.input<int>("second"),
                           work.rows("rows"),
                           {work.zeros<int>(1)}};
    work.each(edges.first.size, edges);
    if (const int edge = edges.fault.fetch(work); edge >= 0) {
        throw RowError(
            "#link", edge,
            text("it links the rows ", work.fetch(edges.first, edge), " and ",
                 work.fetch(edges.second, edge), ", but there are ", edges.vertices, "."));
    }
    work.components(edges.first, edges.second, work.output<int>("labels", edges.vertices));
}

StepDefinition labelling(const Outputs& in) {
    return {"",
            {column_port("rows", in[0]),
             {"first", DType::int32, "#link"},
             {"second", DType::int32, "#link"}},
            {{"labels", DType::int32, "#row"}},
            device_code<CheckEdges>(components_header),
            label_vertices};
}

const Registration components(
    "Components", "For each row, the first one that links connect it to", {},
    [](const Attributes& none) {
        return typed_step("Components", {"rows", "first", "second"}, {"labels"}, none, labelling);
    },
    {});

}  // namespace
}  // namespace gna::tables
