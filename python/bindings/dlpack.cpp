// Exchanges arrays with other libraries through DLPack's "dltensor" capsules.

#include <algorithm>
#include <mutex>

#include "core/shapes/arrays/complex.hpp"
#include "core/shapes/arrays/views.hpp"
#include "cugna/device.hpp"
#include "cugna/immortal.hpp"
#include "cugna/memory.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

/// The memory layout that the protocol lays down for DLManagedTensor.
struct Tensor {
    void* data;
    std::int32_t device_type;
    std::int32_t device_id;
    std::int32_t rank;
    std::uint8_t type_code;
    std::uint8_t bits;
    std::uint16_t lanes;
    std::int64_t* shape;
    std::int64_t* strides;  ///< in elements; null for row-major
    std::uint64_t byte_offset;
    void* owner;
    void (*release)(Tensor*);
};
constexpr std::int32_t on_host = 1;
constexpr std::int32_t on_cuda = 2;
constexpr std::uint8_t signed_integer = 0;
constexpr std::uint8_t unsigned_integer = 1;
constexpr std::uint8_t floating = 2;
constexpr std::uint8_t complex = 5;

struct Lent {
    Tensor tensor;
    std::shared_ptr<const void> memory;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;
};

/// GPU memory that a borrower has let go of, but that its streams may still be reading. We cannot
/// wait for them there and then: a borrower may let go within a CUDA callback.
struct Returned {
    std::mutex mutex;
    std::vector<std::shared_ptr<const void>> blocks;
};

void take_back(Tensor* tensor) {
    const std::unique_ptr<Lent> lent(static_cast<Lent*>(tensor->owner));
    if (tensor->device_type != on_cuda) return;
    auto& returned = immortal<Returned>();
    const std::lock_guard lock(returned.mutex);
    returned.blocks.push_back(std::move(lent->memory));
}

void reclaim() {
    auto& returned = immortal<Returned>();
    std::vector<std::shared_ptr<const void>> blocks;
    {
        const std::lock_guard lock(returned.mutex);
        blocks.swap(returned.blocks);
    }
    if (!blocks.empty()) synchronize_all_streams();
}

py::capsule lend(const Output& output, Device side, bool copy) {
    auto lent = std::make_unique<Lent>();
    Type type;
    {
        const py::gil_scoped_release released;
        reclaim();
        const GraphLock lock(output.node());
        const PlacementScope scope(Placement{side});
        const Output dense =
            is_complex(output.type()) ? arrange(output, interleaved(output.type())) : output;
        lent->memory = dense.share(side);
        type = dense.closed_type();
        if (copy) {
            const auto own = allocate(side, type.bytes());
            copy_bytes(side, own.get(), lent->memory.get(), type.bytes());
            lent->memory = own;
        }
        if (side == Device::cuda) synchronize();
    }
    const std::uint8_t whole = type.dtype == DType::uint8 ? unsigned_integer : signed_integer;
    const int parts = is_complex(type) ? 2 : 1;
    for (const Axis& axis : without(type.axes, {complex_axis})) {
        lent->shape.push_back(axis.size);
        lent->strides.push_back(type.stride(axis.name) / parts);
    }
    const std::uint8_t fractional = is_complex(type) ? complex : floating;
    lent->tensor = {const_cast<void*>(lent->memory.get()),
                    side == Device::cuda ? on_cuda : on_host,
                    side == Device::cuda ? first_gpu() : 0,
                    static_cast<std::int32_t>(lent->shape.size()),
                    is_integer(type.dtype) ? whole : fractional,
                    static_cast<std::uint8_t>(8 * size_of(type.dtype) * parts),
                    1,
                    lent->shape.data(),
                    lent->strides.data(),
                    0,
                    lent.get(),
                    take_back};
    // A borrower renames the capsule, and from then on answers for the tensor.
    return py::capsule(&lent.release()->tensor, "dltensor", [](PyObject* capsule) {
        if (PyCapsule_IsValid(capsule, "dltensor"))
            take_back(static_cast<Tensor*>(PyCapsule_GetPointer(capsule, "dltensor")));
    });
}

Type type_of(const Tensor& tensor, const Axes& axes) {
    if (tensor.device_type != on_cuda || tensor.device_id != first_gpu())
        throw WiringError("The array is not on the GPU that gna uses, the first visible one.");
    const int parts = tensor.type_code == complex ? 2 : 1;
    if ((tensor.type_code != floating && parts == 1) || tensor.lanes != 1 ||
        (tensor.bits != 32 * parts && tensor.bits != 64 * parts)) {
        throw WiringError(
            "An array on the GPU must hold float32 or float64, or complex numbers of those. Cast "
            "it first.");
    }
    if (!std::ranges::equal(axes, std::span(tensor.shape, tensor.rank), {}, &Axis::size))
        throw WiringError(text("The array's shape does not fit the axes ", to_string(axes), "."));
    Axes all = axes;
    if (parts == 2) all.push_back({complex_axis, 2});
    const Type plain(tensor.bits == 32 * parts ? DType::float32 : DType::float64, all);
    if (!tensor.strides || plain.size() == 0) return plain.row_major();
    Type given = plain.row_major();
    for (int k = 0; k < tensor.rank; ++k) given.strides[k] = tensor.strides[k] * parts;
    Type dense = plain.with_inner(given.memory_order());
    if (!dense.same_layout(given))
        throw WiringError("An array on the GPU must have no gaps or reversed axes. Copy it first.");
    return dense;
}

Output borrow(py::capsule capsule, const Axes& axes, std::string name, bool settable) {
    if (!PyCapsule_IsValid(capsule.ptr(), "dltensor"))
        throw WiringError("The array gave no unused DLPack capsule.");
    auto* tensor = capsule.get_pointer<Tensor>();
    const Type type = type_of(*tensor, axes);
    {
        const py::gil_scoped_release released;
        synchronize_all_streams();
    }
    capsule.set_name("used_dltensor");
    const std::shared_ptr<const void> memory(
        static_cast<char*>(tensor->data) + tensor->byte_offset, [tensor](const void* /*data*/) {
            if (!Py_IsInitialized()) return;
            try {
                synchronize();  // our kernels may still be reading
            } catch (const Error&) {
                return;  // the GPU has failed, which its next use reports
            }
            if (tensor->release) tensor->release(tensor);
        });
    const auto role = settable ? Source::Role::Variable : Source::Role::Constant;
    return std::make_shared<Source>(role, type, Device::cuda, memory, std::move(name))->output();
}

}  // namespace

void bind_dlpack(py::module_& module) {
    module.def("lend", lend);
    module.def("borrow", borrow);
    module.def("reclaim", reclaim, WithoutGil());
}

}  // namespace gna::python
