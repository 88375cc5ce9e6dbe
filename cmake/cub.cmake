# cugna_cub: the few kernels that come from CUB, and so need nvcc. A plain command compiles them,
# which keeps CUDA out of the project's languages and its flags away from clang-tidy.

set(GNA_CUDA_CODE "sm_80;sm_90;compute_75" CACHE STRING
    "Machine code (sm_) for CUB's kernels, and PTX (compute_) that the driver translates for other GPUs")

set(architectures)
foreach(code IN LISTS GNA_CUDA_CODE)
    string(REPLACE sm_ compute_ virtual ${code})
    # ccache would take the short form, -gencode, for debug information that names the build folder.
    list(APPEND architectures --generate-code=arch=${virtual},code=${code})
    string(REGEX MATCH "^(sm|compute)_([0-9]+)" parts ${code})
    string(APPEND ${CMAKE_MATCH_1}_codes "${CMAKE_MATCH_2},")
endforeach()

# nvcc would take the first g++ on the path.
set(host_compiler ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX} ${CMAKE_CXX_COMPILER})
list(GET host_compiler 0 host_compiler)

set(source ${PROJECT_SOURCE_DIR}/cugna/cuda/cub.cu)
set(object ${PROJECT_BINARY_DIR}/cub.o)
add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2
        -ccbin ${host_compiler} ${architectures}
        -DCCCL_DISABLE_NVTX -Xcompiler -fPIC,-fvisibility=hidden
        -I${PROJECT_SOURCE_DIR} -c ${source} -o ${object}
    DEPENDS ${source} ${PROJECT_SOURCE_DIR}/cugna/cuda/cub.hpp
    VERBATIM)

add_library(cugna_cub STATIC ${object})
set_target_properties(cugna_cub PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(cugna_cub PRIVATE CUDA::cudart_static)
