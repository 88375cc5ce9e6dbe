// Columns and constants of any dtype.

#include "core/compiler/passes/join_lines.hpp"
#include "core/graph/traversal.hpp"
#include "core/shapes/lines/lines.hpp"
#include "cugna/kernel.hpp"
#include "cugna/memory.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

/// Compiles the GPU function of each step and each run of `Lines` behind `outputs`, wherever it is
/// placed: for a compute capability, or with 0 for the GPU at hand.
Index compile_steps(const Outputs& outputs, int capability) {
    const GraphLock lock;
    std::vector<std::unique_ptr<Call>> calls;
    Outputs sources;
    for (Node* node : upstream(outputs)) {
        if (node->is_source()) sources.push_back(node->output());
    }
    const Outputs joined = join_lines(outputs, sources);
    for (Node* node : upstream(joined)) {
        const TransformationPtr transformation = operation(*node);
        if ((transformation->takes_columns() && !transformation->is_view()) ||
            dynamic_cast<const Lines*>(transformation.get()) ||
            transformation->kind() == "Recurrence")
            calls.push_back(transformation->prepare(node->signature(), {"gpu", Device::cuda}));
    }
    return capability ? compile_queued_kernels_for(capability) : compile_queued_kernels();
}

}  // namespace

py::dtype numpy_dtype(DType dtype) { return py::dtype(to_string(dtype)); }

Index checked_rows(const py::array& values, const Type& type) {
    bool fits = values.dtype().equal(numpy_dtype(type.dtype)) &&
                (values.flags() & py::array::c_style) && values.ndim() == std::ssize(type.axes);
    for (py::ssize_t k = 0; fits && k < values.ndim(); ++k)
        fits = type.axes[k].open || type.axes[k].size == values.shape(k);
    if (fits) return values.ndim() ? values.shape(0) : 1;
    throw WiringError(text("Expected a contiguous array of ", to_string(type.dtype), " ",
                           to_string(type.axes), "."));
}

void bind_tables(py::module_& module) {
    module.def("column", column);
    module.def("set_rows", [](Source& source, const py::array& values) {
        source.set_rows(values.data(), checked_rows(values, source.output().type()));
    });
    module.def("constant_of",
               [](const py::array& values, DType dtype, const Axes& axes, std::string name) {
                   checked_rows(values, Type(dtype, axes));
                   return constant_of(values.data(), dtype, axes, std::move(name));
               });
    module.def("source_of", [](const py::array& values, DType dtype, const Axes& axes,
                               std::string name, bool settable) {
        const Type type = Type(dtype, axes).row_major();
        checked_rows(values, type);
        const auto memory = allocate(Device::cpu, type.bytes());
        copy_bytes(Device::cpu, memory.get(), values.data(), type.bytes());
        const auto role = settable ? Source::Role::Variable : Source::Role::Constant;
        return std::make_shared<Source>(role, type, Device::cpu, memory, std::move(name))->output();
    });
    module.def("can_compile_kernels", can_compile_kernels);
    module.def("compile_steps", compile_steps, py::arg("outputs"), py::arg("capability") = 0,
               WithoutGil());
}

}  // namespace gna::python
