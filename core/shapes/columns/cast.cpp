#include "core/shapes/columns/cast.hpp"

#include "core/graph/node.hpp"
#include "core/shapes/columns/cast.device.hpp"
#include "core/shapes/columns/step.hpp"

namespace gna {
namespace {

constexpr const char* header =
#include "core/shapes/columns/cast.device.hpp.inc"
    ;

[[noreturn]] void refuse(const Type& type, int element) {
    const std::string cause = text("the value does not fit ", to_string(type.dtype), ".",
                                   is_integer(type.dtype) ? " It takes whole numbers only." : "");
    if (type.is_open()) throw RowError("row", element / type.row_size(), cause);
    throw EvaluationError(
        type.axes.empty() ? cause : text("at ", type.describe_element(element), ", ", cause));
}

template <class From, class To>
void run_cast(Work& work, const Type& type) {
    using Cast = CastItems<From, To>;
    const Cast cast{work.input<From>("x"),
                    work.output<To>("result", work.rows("x")),
                    {Cast::can_fail ? work.zeros<int>(1) : Span<int>()}};
    work.each(cast.from.size, cast);
    if (const int first = Cast::can_fail ? cast.fault.fetch(work) : -1; first >= 0)
        refuse(type, first);
}

}  // namespace

Output cast_column(const Output& x, DType dtype) {
    if (x.type().dtype == dtype) return x;
    const Type type = x.type().row_major().as(dtype);
    StepDefinition definition{
        "Cast", {Port::like("x", x.type(), "row")}, {Port::like("result", type, "row")}, {}, {}};
    void (*run)(Work&, const Type&) = nullptr;
    with_element(x.type().dtype, [&]<class From>(From) {
        with_element(dtype, [&]<class To>(To) {
            definition.code = device_code<CastItems<From, To>>(header);
            run = run_cast<From, To>;
        });
    });
    definition.run = [run, type](Work& work) { run(work, type); };
    return apply_all(step(std::move(definition)), {x})[0];
}

}  // namespace gna
