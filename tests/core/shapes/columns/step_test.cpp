// What Work offers a step, and what it says to one that is written wrongly.

#include "core/shapes/columns/step.hpp"

#include "tests/core/graph/support.hpp"

namespace gna::tests {
namespace {

using Integers = std::vector<int>;

Integers through(const Integers& values, std::function<void(Work&)> run) {
    const auto source = column(DType::int32, {Axis::opened("hit")});
    source->set_rows(values.data(), std::ssize(values));
    const Output result = apply_all(step({"Trial",
                                          {{"x", DType::int32, "row"}},
                                          {{"result", DType::int32, "other"}},
                                          {},
                                          std::move(run)}),
                                    {source->output()})[0];
    const Doubles found = result.values();
    return {found.begin(), found.end()};
}

std::string error_of(const Integers& values, std::function<void(Work&)> run) {
    try {
        through(values, std::move(run));
    } catch (const EvaluationError& error) {
        return error.what();
    }
    return "";
}

void compact(Work& work) {
    const Span<int> kept = work.compact(work.input<int>("x"));
    work.copy(kept, work.output<int>("result", kept.size));
}

/// Each row's position, as often as it says.
void repeat(Work& work) {
    const int rows = work.rows("x");
    const Span<int> offsets = work.scratch<int>(rows + 1);
    work.copy(work.input<int>("x"), offsets.part(0, rows));
    work.expand(offsets, work.output<int>("result", work.scan(offsets)));
}

class Steps : public OnDevice {};
GNA_ON_BOTH_DEVICES(Steps);

TEST_P(Steps, CompactAndExpandAnyNumberOfRows) {
    for (const int rows : {0, 1, 5, 100'003}) {
        Integers counts, kept, repeated;
        for (const double drawn_count : drawn(rows, 1, 0, 3)) {
            const auto row = static_cast<int>(counts.size());
            counts.push_back(static_cast<int>(drawn_count));
            if (counts.back() != 0) kept.push_back(row);
            repeated.insert(repeated.end(), counts.back(), row);
        }
        EXPECT_EQ(through(counts, compact), kept) << rows;
        EXPECT_EQ(through(counts, repeat), repeated) << rows;
    }
}

TEST_P(Steps, RefuseMoreRowsThanAnIntCounts) {
    EXPECT_NE(error_of(Integers(5, 1 << 30), repeat).find("smaller chunks"), std::string::npos);
}

struct Unlisted {
    void operator()(int /*i*/) const {}
};

TEST(StepMistakes, AreNamed) {
    const auto says = [](const char* words, std::function<void(Work&)> run) {
        const std::string error = error_of({1}, std::move(run));
        EXPECT_NE(error.find(words), std::string::npos) << error;
    };
    says("did not write", [](Work&) {});
    says("no port", [](Work& work) { work.rows("y"); });
    says("another type", [](Work& work) { work.input<float>("x"); });
    says("Unlisted", [](Work& work) { work.each(1, Unlisted()); });
    says("row 7 of \"hit\": why", [](Work&) { throw RowError("row", 7, "why"); });
}

}  // namespace
}  // namespace gna::tests
