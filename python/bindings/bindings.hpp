#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/graph/source.hpp"

namespace gna::python {

namespace py = pybind11;

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Floats = py::array_t<float, py::array::c_style>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

inline std::span<const double> span_of(const Doubles& values) {
    return {values.data(), static_cast<std::size_t>(values.size())};
}

/// A read-only array that keeps the memory alive.
py::array as_array(const Type& type, std::shared_ptr<const void> memory);

py::dtype numpy_dtype(DType dtype);

/// The length of the first axis. Throws unless the array lies in memory as a column of `type` does.
Index checked_rows(const py::array& values, const Type& type);

/// Keeps an object for code that may let go of it without the GIL.
std::shared_ptr<void> hold(py::object object);

/// Notes the call that made a node, for pickling.
void remember(Node& node, py::tuple recipe, Outputs arguments);

void bind_dlpack(py::module_& module);
void bind_function(py::module_& module);
void bind_runtime(py::module_& module);
void bind_graph(py::module_& module);
void bind_drivers(py::module_& module);
void bind_recurrences(py::module_& module);
void bind_stream(py::module_& module);
void bind_tables(py::module_& module);

}  // namespace gna::python
