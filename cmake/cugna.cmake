# cugna, with one of its two backends. This is the only place that chooses CUDA.

if(GNA_CUDA STREQUAL "AUTO")
    find_package(CUDAToolkit 12 QUIET)
elseif(GNA_CUDA)
    find_package(CUDAToolkit 12 REQUIRED)
endif()
find_package(Threads REQUIRED)

file(GLOB cugna_sources CONFIGURE_DEPENDS cugna/*.cpp)
gna_unite(cugna_sources 1 ${cugna_sources})
add_library(cugna OBJECT ${cugna_sources})
target_link_libraries(cugna PRIVATE gna_options Threads::Threads ${CMAKE_DL_LIBS})

if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    message(STATUS "gna: CUDA ${CUDAToolkit_VERSION} from ${CUDAToolkit_LIBRARY_DIR}")
    file(GLOB_RECURSE backend_sources CONFIGURE_DEPENDS cugna/cuda/*.cpp)
    # The other libraries are opened at run time, so that the build also runs without them.
    include(${CMAKE_CURRENT_LIST_DIR}/cub.cmake)
    target_link_libraries(cugna PRIVATE cugna_cub CUDA::cudart_static)
    # The runtime may have been found through a link, away from the other libraries.
    get_target_property(runtime CUDA::cudart_static IMPORTED_LOCATION)
    file(REAL_PATH ${runtime} runtime)
    cmake_path(GET runtime PARENT_PATH toolkit_libraries)
    target_compile_definitions(cugna PRIVATE GNA_TOOLKIT_LIBRARIES="${toolkit_libraries}"
        GNA_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR} GNA_MACHINE_CODE=${sm_codes} GNA_PTX=${compute_codes})
else()
    message(STATUS "gna: building without CUDA")
    file(GLOB_RECURSE backend_sources CONFIGURE_DEPENDS cugna/no_cuda/*.cpp)
endif()
gna_unite(backend_sources 2 ${backend_sources})
target_sources(cugna PRIVATE ${backend_sources})

# The check for missing instructions must itself run without them, so it has no gna_options.
add_library(cugna_baseline OBJECT cugna/baseline/instructions.cpp cugna/baseline/guard.cpp)
target_include_directories(cugna_baseline PRIVATE ${PROJECT_SOURCE_DIR})
set_source_files_properties(cugna/baseline/instructions.cpp PROPERTIES
    COMPILE_DEFINITIONS GNA_NEEDS_AVX2=$<BOOL:${GNA_NEEDS_AVX2}>)
