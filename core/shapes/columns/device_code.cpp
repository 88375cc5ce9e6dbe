#include "core/shapes/columns/device_code.hpp"

#include <cxxabi.h>

#include <cstdlib>

#include "core/graph/errors.hpp"

namespace gna {

std::string FunctorCode::name() const {
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
    return readable ? readable.get() : type->name();
}

std::string FunctorCode::source() const {
    return text(unfused_arithmetic, header, "\nusing GnaFunctor = ", name(),
                ";\nstatic_assert(sizeof(GnaFunctor) == ", bytes,
                ", \"the functor has another size on the host\");\n",
                "extern \"C\" __global__ void __launch_bounds__(", block_size,
                R"() kernel(const GnaFunctor functor, const int count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < static_cast<unsigned>(count))
        gna::run_item(functor, static_cast<int>(i), gna::Atomics{true});
}
)");
}

}  // namespace gna
