#pragma once

#include <typeinfo>
#include <vector>

#include "core/shapes/columns/items.device.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/kernel.hpp"

namespace gna {

/// What it takes to make a kernel of a functor.
struct FunctorCode {
    const std::type_info* type;
    std::size_t bytes;
    int block_size;
    const char* header;

    std::string name() const;

    /// The kernel's arguments are the functor and the number of items, an int.
    std::string source() const;
};

using DeviceCode = std::vector<FunctorCode>;

/// `header` is the text that defines the functors, and lives for ever. A functor may choose the
/// threads of a GPU block with `static constexpr int block_size`.
template <class... Functors>
DeviceCode device_code(const char* header) {
    [[maybe_unused]] const auto describe = [&]<class Functor>(const Functor*) {
        static_assert(std::is_trivially_copyable_v<Functor>);
        FunctorCode code{&typeid(Functor), sizeof(Functor), machine::columns::block_threads,
                         header};
        if constexpr (requires { Functor::block_size; }) code.block_size = Functor::block_size;
        return code;
    };
    return {describe(static_cast<const Functors*>(nullptr))...};
}

/// For a step with functors from several headers.
inline DeviceCode operator+(DeviceCode code, const DeviceCode& more) {
    code.insert(code.end(), more.begin(), more.end());
    return code;
}

}  // namespace gna
