#include "core/drivers/streams/stream.hpp"

#include "cugna/device.hpp"
#include "cugna/gpus.hpp"
#include "cugna/memory.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

void submit(Stream& stream, const std::vector<py::array>& arrays) {
    const auto& inputs = stream.program().inputs;
    std::vector<ChunkInput> chunk;
    for (std::size_t k = 0; k < arrays.size(); ++k) {
        checked_rows(arrays[k], inputs.at(k).type);
        chunk.push_back({arrays[k].data(), arrays[k].size()});
    }
    stream.submit(std::move(chunk), hold(py::cast(arrays)));
}

py::list next(Stream& stream) {
    std::vector<ChunkResult> results;
    {
        const py::gil_scoped_release released;
        results = stream.next();
    }
    py::list arrays;
    for (auto& [type, memory] : results) arrays.append(as_array(type, std::move(memory)));
    return arrays;
}

}  // namespace

void bind_stream(py::module_& module) {
    py::class_<Stream>(module, "Stream")
        .def(py::init<const Outputs&, const Outputs&, std::optional<Device>>())
        .def_property_readonly("uses_gpu",
                               [](const Stream& stream) { return stream.program().uses_gpu; })
        .def_property_readonly("current", &Stream::current)
        .def("start", &Stream::start, WithoutGil())
        .def("submit", submit)
        .def("next", next)
        .def("stop", &Stream::stop);
    module.def("pinned_bytes", [](Index bytes) {
        const auto memory = [&] {
            const py::gil_scoped_release released;  // pinning is slow, and waits for the driver
            return device_info().usable ? allocate_pinned(bytes) : allocate(Device::cpu, bytes);
        }();
        py::array array = as_array(Type(DType::uint8, {{"byte", bytes}}), memory);
        return py::array(array.dtype(), {bytes}, memory.get(), array.base());
    });
    module.def("gpu_count", gpu_count);
    module.def("device_bytes", [] { return device_info().memory; });
}

}  // namespace gna::python
