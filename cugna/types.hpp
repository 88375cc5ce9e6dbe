#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace gna {

using Index = std::int64_t;

enum class Device : std::uint8_t { cpu, cuda };
enum class DType : std::uint8_t { float32, float64, int32, int64, uint8 };

constexpr bool is_integer(DType dtype) { return dtype > DType::float64; }
constexpr Index size_of(DType dtype) {
    return dtype == DType::uint8 ? 1 : dtype == DType::float32 || dtype == DType::int32 ? 4 : 8;
}
constexpr const char* to_string(DType dtype) {
    constexpr const char* names[] = {"float32", "float64", "int32", "int64", "uint8"};
    return names[static_cast<int>(dtype)];
}
constexpr const char* to_string(Device device) { return device == Device::cpu ? "cpu" : "cuda"; }

/// `action(T())`, with the C++ type T of an element.
template <class Action>
auto with_element(DType dtype, Action action) {
    if (dtype == DType::float32) return action(0.0F);
    if (dtype == DType::float64) return action(0.0);
    if (dtype == DType::int32) return action(0);
    if (dtype == DType::int64) return action(0LL);
    return action(static_cast<unsigned char>(0));
}

/// "1.5 GB", for messages.
std::string format_bytes(double bytes);

/// Base of everything that gna throws. The library stays usable afterwards.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A CUDA call failed, or the GPU or a CUDA library is missing.
struct DeviceError : Error {
    using Error::Error;
};

/// An allocation was refused. The message gives the size and the memory concerned.
struct OutOfMemory : Error {
    using Error::Error;
};

}  // namespace gna
