// The module, its errors, and the state of the process.

#include "core/graph/monitor.hpp"
#include "core/shapes/lines/lines.hpp"
#include "core/shapes/matrices/vectors.hpp"
#include "cugna/device.hpp"
#include "cugna/fourier.hpp"
#include "cugna/log.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

void raise_as(const char* kind, const char* message) {
    py::set_error(py::module_::import("gna.base.errors").attr(kind), message);
}

void raise_as(const char* kind, const std::exception& error) { raise_as(kind, error.what()); }

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
    try {
        std::rethrow_exception(thrown);
    } catch (const Interrupted&) {
        if (!PyErr_Occurred()) PyErr_SetNone(PyExc_KeyboardInterrupt);
    } catch (const RowError& error) {
        const py::object kind = py::module_::import("gna.base.errors").attr("RowError");
        py::set_error(kind, kind(error.axis, error.row, error.cause, error.where));
    } catch (const WiringError& error) {
        raise_as("WiringError", error);
    } catch (const OutOfMemory& error) {
        raise_as("OutOfMemoryError", error);
    } catch (const std::bad_alloc&) {
        raise_as("OutOfMemoryError", "The host has run out of memory.");
    } catch (const DeviceError& error) {
        raise_as("DeviceError", error);
    } catch (const Error& error) {
        raise_as("EvaluationError", error);
    }
}

HostHooks hooks() {
    return {
        .warn =
            [](const std::string& message) {
                const py::gil_scoped_acquire gil;
                py::module_::import("gna.base.errors").attr("warn")(message);
            },
        .interrupted =
            [] {
                const py::gil_scoped_acquire gil;
                return PyErr_CheckSignals() != 0;
            },
        .before_wait = []() -> void* { return PyGILState_Check() ? PyEval_SaveThread() : nullptr; },
        .after_wait =
            [](void* state) {
                if (state) PyEval_RestoreThread(static_cast<PyThreadState*>(state));
            }};
}

}  // namespace

void bind_runtime(py::module_& module) {
    host_hooks() = hooks();
    py::register_exception_translator(translate);

    py::enum_<Device>(module, "Device").value("cpu", Device::cpu).value("cuda", Device::cuda);
    py::enum_<DType>(module, "DType")
        .value("float32", DType::float32)
        .value("float64", DType::float64)
        .value("int32", DType::int32)
        .value("int64", DType::int64)
        .value("uint8", DType::uint8);
    module.attr("fourier_library") = host_fourier_library();
    module.def("fast_length", fast_length);
    module.def("placement",
               [] { return std::pair(current_placement().device, current_placement().precision); });
    module.def("set_placement", [](Device device, std::optional<DType> precision) {
        current_placement() = {device, precision, false, precision.has_value()};
    });

    module.def("set_package_folders",
               [](std::vector<std::string> folders) { package_folders() = std::move(folders); });
    module.def("gpus_of_started_cuda", [] {
        const std::vector<std::string> uuids = gpus_of_started_cuda();
        return std::vector<py::bytes>(uuids.begin(), uuids.end());
    });
    module.def("keep_to_gpu", keep_to_gpu);
    module.def("first_gpu", first_gpu);
    module.def("device_info", [] {
        const DeviceInfo& info = device_info();
        return std::tuple(info.built_with_cuda, info.usable, info.reason, info.name);
    });
    module.def("transfers", [] {
        const Transfers count = transfers();
        return std::tuple(count.to_device, count.to_host, count.bytes_to_device,
                          count.bytes_to_host);
    });
    module.def("pool_state", [] {
        const PoolState state = pool_state();
        return std::tuple(state.used, state.cached, state.limit);
    });
    module.def("available_bytes", available_bytes);
    module.def("set_pool_limit", set_pool_limit);
    module.def("release_pool", release_pool);
    using monitor::Record;
    py::class_<Record>(module, "Record")
        .def_readonly("node", &Record::node)
        .def_property_readonly("device",
                               [](const Record& record) { return to_string(record.device); })
        .def_readonly("calls", &Record::calls)
        .def_readonly("seconds", &Record::seconds)
        .def_readonly("bytes", &Record::bytes)
        .def_readonly("to_device", &Record::to_device)
        .def_readonly("to_host", &Record::to_host)
        .def_readonly("copy_bytes", &Record::copy_bytes)
        .def_readonly("copy_seconds", &Record::copy_seconds);
    module.def("start_profile", monitor::start_profile);
    module.def("stop_profile", monitor::stop_profile);
    module.def("logs_warnings", [] { return logs(LogLevel::warning); });

    module.def("thread_count", thread_count);
    module.def("set_thread_count", [](int count) {
        const GraphLock lock(GraphLock::Scope::everything);
        set_thread_count(count);
    });
#ifdef __AVX2__
    module.attr("instructions") = has_avx512() ? "x86-64-v3, and AVX-512" : "x86-64-v3";
#else
    module.attr("instructions") = "portable";
#endif
}

}  // namespace gna::python

PYBIND11_MODULE(_core, module) {
    gna::python::bind_runtime(module);
    gna::python::bind_graph(module);
    gna::python::bind_drivers(module);
    gna::python::bind_recurrences(module);
    gna::python::bind_tables(module);
    gna::python::bind_stream(module);
    gna::python::bind_function(module);
    gna::python::bind_dlpack(module);
}
