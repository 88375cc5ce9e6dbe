// Sums, extremes, counts and running sums, for each event or for a whole column.

#include "core/shapes/columns/cast.hpp"
#include "transformations/tables/groups.hpp"

namespace gna::tables {
namespace {

struct Task {
    Reduction reduction;
    bool grouped;
    bool running;
    int width;
};

template <class T>
void run(Work& work, const Task& task) {
    const int rows = work.rows("x");
    const Span<const int> offsets = groups_of(work, task.grouped, rows);
    const Index groups = offsets.size - 1;
    const Span<T> result = work.output<T>("result", task.running ? rows : groups);
    reduce_groups<T>(work, task.reduction, work.input<T>("x"), task.width, offsets,
                     task.running ? work.scratch<T>(groups * task.width) : result,
                     task.running ? result : Span<T>());
}

Outputs widened(Outputs inputs) {
    column_port("x", inputs[0]);
    const bool whole = is_integer(inputs[0].type().dtype);
    inputs[0] = cast_column(inputs[0], whole ? DType::int64 : DType::float64);
    return inputs;
}

TransformationPtr reduction(const std::string& kind, const Attributes& attributes, bool running) {
    const std::string name = attributes.choice("by", {"sum", "min", "max"});
    const Reduction by = name == "sum"   ? Reduction::sum
                         : name == "min" ? Reduction::min
                                         : Reduction::max;
    const bool grouped = attributes.flag("grouped");
    const auto make = [=](const Outputs& inputs) {
        const Type& type = inputs[0].type();
        const Task task{by, grouped, running, static_cast<int>(type.row_size())};
        const auto chosen = is_integer(type.dtype) ? run<long long> : run<double>;
        return StepDefinition{kind,
                              {column_port("x", inputs[0])},
                              {Port::like("result", type,
                                          running   ? "#row"
                                          : grouped ? "event"
                                                    : "")},
                              group_code(),
                              [=](Work& work) { chosen(work, task); }};
    };
    return typed_step(kind, {"x"}, {"result"}, attributes, make, widened);
}

const Registration reduce(
    "ReduceRows", "The sum, the least or the greatest of a column, or of each event's rows",
    {"by", "grouped"},
    [](const Attributes& attributes) { return reduction("ReduceRows", attributes, false); }, {});

const Registration scan(
    "ScanRows", "The sum up to and with each row, from the start of its event", {"grouped"},
    [](const Attributes& attributes) { return reduction("ScanRows", attributes, true); }, {});

void count_rows(Work& work) {
    const Span<const int> offsets = groups_of(work, true, work.rows("x"));
    const Span<int> counts = work.output<int>("result", offsets.size - 1);
    work.each(counts.size, CountPieces{offsets, counts, 1});
}

const Registration count("CountRows", "How many rows each event has", {},
                         [](const Attributes& /*none*/) {
                             return typed_step("CountRows", {"x"}, {"result"}, {{"grouped", true}},
                                               [](const Outputs& in) {
                                                   return StepDefinition{
                                                       "",
                                                       {column_port("x", in[0])},
                                                       {{"result", DType::int32, "event"}},
                                                       group_code(),
                                                       count_rows};
                                               });
                         },
                         {});

}  // namespace
}  // namespace gna::tables
