#include "core/shapes/matrices/team.hpp"

namespace gna {

std::string team_kernel(std::string algorithm, const std::string& kernel) {
    const char* team =
#include "core/shapes/matrices/team.cuh.inc"
        ;
    return team + std::move(algorithm) + kernel;
}

}  // namespace gna
