#include "core/shapes/matrices/vectors.hpp"

#include <cstdlib>
#include <string_view>

namespace gna {

bool has_avx512() {
#ifdef __AVX2__
    static const bool usable = [] {
        const char* given = std::getenv("GNA_AVX512");
        return !(given && std::string_view(given) == "0") && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    }();
    return usable;
#else
    return false;
#endif
}

}  // namespace gna
